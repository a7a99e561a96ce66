"""The errors that a user is meant to read."""


class KdriftError(Exception):
    """Base of every error that says what went wrong and what to do next."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        from kdrift_nb.render.safe import visible

        return visible(f"{type(self).__name__}: {self}").splitlines()


class DriftError(KdriftError):
    """Raised by `check()`: there is drift, or something could not be checked."""


class KdriftWarning(UserWarning):
    """Something that a user should know, where no frame of warnings can say it. The command prints these."""


class Unreadable(KdriftError):
    """One thing in the cluster could not be read. That makes its resources errors, and the audit goes on."""

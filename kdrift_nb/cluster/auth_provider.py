"""Gets the ID token of a kubeconfig's OpenID Connect auth-provider.

A refresh is left to kubectl. An issuer may accept each refresh token only once, so whoever spends it must save the next
one in the kubeconfig.
"""

import base64
import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from kdrift_nb.cluster.addresses import is_private_url
from kdrift_nb.cluster.kubeconfig import context_from_files
from kdrift_nb.cluster.plugin_secrets import PluginSecrets
from kdrift_nb.cluster.settings import AuthProvider, Context, Login
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.model.values import dig

_EARLY_SECONDS = 10  # kubectl takes a token for expired this long before it is.
_refresh_lock = threading.Lock()


def log_in_with_provider(provider: AuthProvider, context: Context, certificate: bytes) -> Login:
    if provider.name != "oidc":
        raise KdriftError(
            f"Context {context.name!r} uses the auth-provider {provider.name!r}. As in kubectl since 1.26, only oidc "
            "is supported. Use your provider's exec plugin, such as gke-gcloud-auth-plugin or kubelogin."
        )
    token = _setting(context, "id-token")
    if not _is_fresh(token):
        token = _refreshed_token(context)
    return Login(token, certificate, _expiry(token) - _EARLY_SECONDS)


def _setting(context: Context, key: str) -> str:
    provider = context.user.auth_provider
    return str(dig(provider.config, key) or "") if provider else ""


def _expiry(token: str) -> float:
    """The token's `exp` claim, or 0 if it has none or is not a JWT."""
    try:
        _, claims, _ = token.split(".")
        return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"])
    except (ValueError, KeyError, TypeError):
        return 0


def _is_fresh(token: str) -> bool:
    return _expiry(token) - _EARLY_SECONDS > time.time()


def _refreshed_token(context: Context) -> str:
    file = context.user.file
    if file is None or not all(path.is_file() or path.is_char_device() for path in context.files):
        raise _cannot_refresh(context, "its kubeconfig is not a file in which a new one can be saved")
    with _one_at_a_time(context.files):
        context = _read_again(context)  # Another audit or kubectl may have refreshed it by now.
        if _is_fresh(_setting(context, "id-token")):
            return _setting(context, "id-token")
        _check_refresh_is_safe(context, file)
        failure = _cannot_refresh(context, "kubectl saved no new one")
        try:
            _run_kubectl(context)
        except KdriftError as error:
            failure = error  # It also fails if the refresh worked and the cluster is down.
        token = _setting(_read_again(context), "id-token")
    if _expiry(token) <= time.time():
        raise failure
    return token


def _read_again(context: Context) -> Context:
    return context_from_files(context.files, context.name, os.pathsep.join(map(str, context.files)))


@contextlib.contextmanager
def _one_at_a_time(files: tuple[Path, ...]) -> Iterator[None]:
    """A fleet's contexts often share a user, and an issuer may end the session if a refresh token comes twice."""
    with _refresh_lock, contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                by_inode = {file.stat().st_ino: file for file in files if file.is_file()}
                for _, file in sorted(by_inode.items()):  # Each once and in one order, so there is no deadlock.
                    fcntl.flock(stack.enter_context(file.open("rb")), fcntl.LOCK_EX)
        yield


def _check_refresh_is_safe(context: Context, file: Path) -> None:
    if not _setting(context, "refresh-token"):
        raise _cannot_refresh(context, "it has no refresh-token")
    if not is_private_url(_setting(context, "idp-issuer-url")):
        raise _cannot_refresh(context, "its idp-issuer-url is not an https URL")
    # kubectl spends the refresh token first. Then it makes a lock file beside each kubeconfig, and saves.
    for path in (file, *(listed.parent for listed in context.files)):
        if not os.access(path, os.W_OK):
            raise _cannot_refresh(context, f"a new one could not be saved, since {path} is read-only")


def _run_kubectl(context: Context) -> None:
    """Any request makes kubectl refresh the token and save it. This one only reads the server's version."""
    command = ["kubectl", "version", f"--context={context.name}"]
    if len(context.files) == 1:
        command.append(f"--kubeconfig={context.files[0]}")  # KUBECONFIG cannot hold a path with a colon.
    secrets = PluginSecrets(_setting(context, key) for key in ("id-token", "refresh-token", "client-secret"))
    programs.run(
        command,
        what=f"Refreshing the expired OIDC token of context {context.name!r}",
        install="Put kubectl on PATH, or log in again.",
        env={"KUBECONFIG": os.pathsep.join(map(str, context.files))},
        scrub=secrets.hide,
    )


def _cannot_refresh(context: Context, reason: str) -> KdriftError:
    return KdriftError(f"Context {context.name!r} has no valid OIDC id-token, and {reason}. Log in again.")

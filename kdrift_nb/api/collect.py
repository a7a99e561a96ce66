"""`kd.collect`: checks its arguments, chooses the cluster, and has collection take a look at it."""

import math
import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from kdrift_nb.api.snapshot import NewestResult, Provenance, Snapshot, SnapshotLike, as_snapshot, with_provenance
from kdrift_nb.cluster.contexts import choose_context, context_of_client
from kdrift_nb.cluster.kubeconfig import Context
from kdrift_nb.collection.collect import Options, take_look
from kdrift_nb.errors import KdriftError, KdriftWarning
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.model.paths import parse_path
from kdrift_nb.snapshot.contents import Collected
from kdrift_nb.sources.base import Source, optional_text


def collect(
    *sources: Source,
    context: str | None = None,
    kubeconfig: FilePath | None = None,
    schema: Literal["auto", "v3", "legacy"] = "auto",
    compare: Literal["auto", "server", "local"] = "auto",
    timeout: float = 30,
    concurrency: int = 32,
    sensitive_fields: Iterable[str] = (),
    digest_key: str | bytes | None = None,
    progress: bool = True,
    client: Any = None,
    previous: "SnapshotLike | None" = None,
) -> Snapshot:
    """Reads the sources' objects from a cluster and dry-runs them. It never writes, and it keeps no secret.

    Parameters
    ----------
    context, kubeconfig : as for kubectl. The context's namespace is the default one.
    schema : "auto" falls back from OpenAPI v3 to CRDs and OpenAPI v2 on a 404; "v3" never does; "legacy" always.
    compare : with no dry-run to be had, "auto" compares locally and "server" gives an error. "local" sends none.
    timeout : seconds to wait for each whole reply.
    concurrency : requests in flight.
    sensitive_fields : paths whose values are secret, wherever else they appear.
    digest_key : makes secrets comparable between processes. Keep it as you keep the secrets.
    progress : whether to show a bar in a notebook or on a terminal.
    client : a `kubernetes.client.ApiClient` whose server and credentials to use, in place of a kubeconfig.
    previous : an earlier snapshot, its audit or its file. Those of its dry-runs that still hold are not sent again.
        If the file is absent, as on a first night, a warning says so and every dry-run is sent.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> snapshot = kd.collect(kd.helm("mailer", namespace="mail"), context="sandbox")
    >>> snapshot.audit().drift["live"].tolist()
    ['2Gi']
    """
    check_sources(sources)
    _check_options(schema, compare, timeout, concurrency, digest_key)
    patterns = tuple(map(parse_path, texts(sensitive_fields, "sensitive_fields")))
    if client is not None and (context or kubeconfig):
        raise KdriftError("Give a client, or a context and a kubeconfig, but not both.")
    options = Options(schema, compare, timeout, concurrency, patterns, digest_key, progress)
    earlier = _earlier(previous)

    def context_named(name: str | None) -> Context:
        return choose_context(kubeconfig, name) if client is None else context_of_client(client)

    chosen = context_named(optional_text(context, "context"))

    def again(last: Collected) -> Collected:
        """By the context's name, so that a later `kubectl config use-context` does not lead to another cluster."""
        return take_look(
            sources, context_named(chosen.name if chosen.files else None), replace(options, progress=False), last
        )

    provenance = Provenance(again, newest=earlier.provenance.newest if earlier else NewestResult())
    return with_provenance(take_look(sources, chosen, options, earlier), provenance)


def _earlier(previous: Any) -> Snapshot | None:
    if isinstance(previous, str | os.PathLike) and not as_path(previous).exists():
        warnings.warn(f"There is no {previous}, so every dry-run is sent.", KdriftWarning, stacklevel=3)
        return None
    return None if previous is None else as_snapshot(previous, "previous")


def check_sources(sources: tuple[Any, ...]) -> None:
    if not sources or not all(isinstance(source, Source) for source in sources):
        raise KdriftError(
            'Give one or more sources, each on its own: kd.manifests("deploy/"), kd.helm("shop") and so on.'
        )


def _check_options(schema: str, compare: str, timeout: float, concurrency: int, digest_key: object) -> None:
    if schema not in ("auto", "v3", "legacy"):
        raise KdriftError(f"schema is 'auto', 'v3' or 'legacy', not {schema!r}.")
    if compare not in ("auto", "server", "local"):
        raise KdriftError(f"compare is 'auto', 'server' or 'local', not {compare!r}.")
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise KdriftError(f"timeout is a number of seconds above 0, not {timeout!r}.")
    if not isinstance(concurrency, int) or concurrency < 1:
        raise KdriftError(f"concurrency is a whole number from 1 up, not {concurrency!r}.")
    if digest_key is not None and not (isinstance(digest_key, str | bytes) and digest_key):
        raise KdriftError("digest_key is text or bytes, and not empty. Leave it out for a random key.")

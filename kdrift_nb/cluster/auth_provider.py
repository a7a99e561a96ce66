"""Gets a token from a kubeconfig's auth-provider (OpenID Connect), which the `kubernetes` client can refresh."""

from kdrift_nb.cluster.settings import AuthProvider, Context
from kdrift_nb.errors import KdriftError


def token_from_provider(provider: AuthProvider, context: Context) -> str:
    from kubernetes import client, config  # It takes half a second to import.

    user = {"auth-provider": {"name": provider.name, "config": provider.config}}
    kubeconfig = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": context.cluster.server}}],
        "users": [{"name": "only", "user": user}],
    }
    settings = client.Configuration()
    try:
        config.load_kube_config_from_dict(kubeconfig, client_configuration=settings, persist_config=False)
        authorization = next(iter(settings.api_key.values()))
    except Exception:  # The client's errors have no common base class, and may quote the token.
        raise KdriftError(
            f"The auth-provider of context {context.name!r} gave no token. Log in again with kubectl."
        ) from None
    return str(authorization).removeprefix("Bearer ")

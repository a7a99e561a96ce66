"""What the provider does to attributes that the server's schema cannot tell. The rest follows from that schema.

The provider's side of each: https://github.com/hashicorp/terraform-provider-kubernetes/tree/main/kubernetes
"""

from kdrift_nb.model.values import Json

RENAMED = {
    "ceph_monitors": "monitors",
    "data_disk_uri": "diskURI",
    "endpoints_name": "endpoints",
    "rados_user": "user",
    "rbd_image": "image",
    "rbd_pool": "pool",
    "storage_provisioner": "provisioner",
    "strategy": "updateStrategy",  # A DaemonSet's.
    "binary_data": "data",  # A Secret's.
}
# Where the schema has no field of this name, the block's content goes straight into its parent.
FLATTENED = ("persistent_volume_source", "label_selector")
OCTAL = ("default_mode", "mode")
# The provider sends one source of a projected volume for each block, in this order.
PROJECTIONS = ("secret", "config_map", "downward_api", "service_account_token")
# The provider's default for these is not zero, so a zero was written.
DECLARED_ZEROS = (
    "allocate_load_balancer_node_ports",
    "allow_privilege_escalation",
    "allow_volume_expansion",
    "attach_required",
    "automount_service_account_token",
    "backoff_limit",
    "enable_service_links",
    "failed_jobs_history_limit",
    "lun",
    "parallelism",
    "replicas",
    "revision_history_limit",
    "successful_jobs_history_limit",
    "termination_grace_period_seconds",
)
# Where the configuration leaves these out, the provider takes the live value for the declared one.
KEEP_LIVE_VALUE = (
    "hostname",
    "ingress_class_name",
    "limits",
    "node_name",
    "node_selector",
    "requests",
    "service_account_name",
    "storage_class_name",
)

_NEVER_SENT = {  # By the block that they are in.
    "": ("id", "timeouts", "status", "target_state", "default_secret_name"),
    "metadata": ("uid", "generation", "resource_version", "self_link"),
}
_WITHOUT_FIELD = ("target_cpu_utilization_percentage", "local", "secret_namespace", "namespace")
_SETS = (
    "access_modes",
    "ceph_monitors",
    "external_ips",
    "load_balancer_source_ranges",
    "match_label_keys",
    "monitors",
    "mount_options",
    "namespaces",
    "scopes",
    "supplemental_groups",
    "target_ww_ns",
    "usages",
)
_SETS_OF_KIND = {
    "Role": ("verbs", "resources", "api_groups", "resource_names"),
    "ServiceAccount": ("secret", "image_pull_secret"),
    "Endpoints": ("subset", "address", "not_ready_address", "port"),
}


def is_never_sent(name: str, block: str) -> bool:
    is_setting = not block and (name.startswith("wait_") or name.endswith(("_wo", "_wo_revision")))
    return is_setting or name in _NEVER_SENT.get(block, ())


def has_no_field(name: str) -> bool:
    """The provider uses one block for several of the API's types, and some of those lack this attribute."""
    return name in _WITHOUT_FIELD


def is_set(name: str, block: str, kind: str) -> bool:
    """Terraform sorts a set in its files, and the provider sends it in another order."""
    return name in _SETS or name in _SETS_OF_KIND.get(kind, ()) or (name == "values" and block.startswith("match_"))


def as_sent(attributes: Json) -> Json:
    """The attributes of one block, less what the provider leaves out because of another of them."""
    if attributes.get("type") != "LoadBalancer" and "allocate_load_balancer_node_ports" in attributes:
        return attributes | {"allocate_load_balancer_node_ports": None}
    return attributes


def is_never_read(key: str) -> bool:
    """For a label or an annotation that the configuration does not have."""
    prefix = key.partition("/")[0]
    is_internal = prefix.endswith("kubernetes.io") and prefix not in ("app.kubernetes.io", "service.beta.kubernetes.io")
    return is_internal or key == "deprecated.daemonset.template.generation"

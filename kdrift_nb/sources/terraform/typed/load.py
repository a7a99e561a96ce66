"""Loads the typed resources of one file, with the schemas of their kinds."""

from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import shown
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import of_type
from kdrift_nb.schema.model import Node
from kdrift_nb.sources.base import Desired, Loaded, Reader
from kdrift_nb.sources.terraform.files import Instance, decoding
from kdrift_nb.sources.terraform.typed.kinds import Kinds
from kdrift_nb.sources.terraform.typed.parts import PART_TYPES, load_part
from kdrift_nb.sources.terraform.typed.resource import load_whole

_SIGNING_REQUEST = Gvk("certificates.k8s.io", "v1", "CertificateSigningRequest")
# These leave no object: the provider deletes a signing request once it has the certificate.
_REQUESTS = {
    "kubernetes_certificate_signing_request": _SIGNING_REQUEST,
    "kubernetes_certificate_signing_request_v1": _SIGNING_REQUEST,
    "kubernetes_token_request_v1": Gvk("authentication.k8s.io", "v1", "TokenRequest"),
}


def load_typed(instances: list[Instance], reader: Reader) -> Loaded:
    kinds, parts, described = Kinds(reader), [], []
    for instance in instances:
        with decoding(instance.file):
            gvk = _REQUESTS.get(instance.type) or PART_TYPES.get(instance.type)
            gvk = gvk or kinds.of(instance.type, instance.attributes)
        if gvk is None or not instance.attributes.get("metadata"):
            error = f"kdrift-nb cannot tell which object this {instance.type} is, or the server has no such kind."
            parts.append(Loaded.source_error(instance.address, error)._replace(secrets=instance.secret_data))
        elif instance.type in _REQUESTS:
            intent = Intent.PLANNED if instance.is_created else Intent.LISTED
            parts.append(Loaded([Desired(_ref_of(instance, gvk), instance.location, intent=intent)]))
        else:
            described.append((instance, gvk))
    if described:
        schemas = reader.schemas({gvk for _, gvk in described})
        parts += (_load(instance, gvk, schemas[gvk]) for instance, gvk in described)
    return Loaded.joined(parts)


def _load(instance: Instance, gvk: Gvk, schema: Node | str) -> Loaded:
    if isinstance(schema, Node):
        return load_part(instance, schema) if instance.type in PART_TYPES else load_whole(instance, gvk, schema)
    error = f"Its attributes cannot be read without the schema of {gvk}. {schema}"
    if instance.type in PART_TYPES:
        failed = Loaded.source_error(instance.address, error)
    else:
        failed = Loaded.error(_ref_of(instance, gvk), instance.location, error)
    return failed._replace(secrets=instance.secret_data)


def _ref_of(instance: Instance, gvk: Gvk) -> Ref:
    with decoding(instance.file):
        metadata = instance.attributes["metadata"]
        named = metadata[0] if isinstance(metadata, list) else metadata
        namespace, name = (shown(of_type(str, named.get(key) or "")) for key in ("namespace", "name"))
    return Ref(gvk, namespace, name or instance.address)

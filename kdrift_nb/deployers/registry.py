"""The deployers that kdrift-nb knows."""

from functools import lru_cache

from kdrift_nb.deployers.argocd import ArgoCd
from kdrift_nb.deployers.base import Deployer
from kdrift_nb.deployers.flux import Flux
from kdrift_nb.deployers.helm import Helm
from kdrift_nb.deployers.kapp import Kapp
from kdrift_nb.deployers.kubectl import Kubectl
from kdrift_nb.deployers.tanka import Tanka
from kdrift_nb.deployers.terraform import KustomizationProvider, Terraform

DEPLOYERS: tuple[Deployer, ...] = (
    Kubectl(),
    Helm(),
    Terraform(),
    KustomizationProvider(),
    ArgoCd(),
    Flux(),
    Kapp(),
    Tanka(),
)
UNKNOWN_DEPLOYER = Deployer()
COPY_ANNOTATIONS = tuple(dict.fromkeys(deployer.copy_annotation for deployer in DEPLOYERS if deployer.copy_annotation))
HOOK_ANNOTATIONS = tuple(key for deployer in DEPLOYERS for key in deployer.hook_annotations)
PASSING_FINALIZERS = tuple(name for deployer in DEPLOYERS for name in deployer.passing_finalizers)
BY_APPLICATION_KIND = {kind: deployer for deployer in DEPLOYERS for kind in deployer.application_kinds}
_BY_TOOL = {deployer.tool: deployer for deployer in DEPLOYERS}


def deployer_named(tool: str | None) -> Deployer:
    return _BY_TOOL.get(tool, UNKNOWN_DEPLOYER)


@lru_cache(maxsize=1024)
def deployer_writing_as(manager: str) -> Deployer | None:
    return next((deployer for deployer in DEPLOYERS if deployer.writes_as(manager)), None)

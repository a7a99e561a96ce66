"""The demo: a small shop that is deployed, gets a hotfix, and then drifts further.

What stands for a program's write goes through the `kubernetes` client. People and the pipeline use kubectl itself,
since its manager names and user agent are what the demo shows.
"""

import json
import secrets
import shlex
import shutil
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from kubernetes.client import CoreV1Api
from kubernetes.utils import create_from_dict

from kdrift_nb.api import starter
from kdrift_nb.api.collect import collect
from kdrift_nb.api.settings import PROJECT_VARIABLE, VARIABLES
from kdrift_nb.api.snapshot import Snapshot
from kdrift_nb.api.source_entries import source_of
from kdrift_nb.model.values import Json
from kdrift_nb.rules.ruleset import as_yaml
from kdrift_nb.sandbox.control_plane import Sandbox, wait_for
from kdrift_nb.sources.base import Source

_SOURCES: list[Json] = [
    {"manifests": "deploy"},
    {"helm": {"namespace": "mail", "sensitive": ["smtp.password"]}},
]
_CONFIG = "[basket]\nkeep_days = 14\n[delivery]\nfree_from = 35\ncarrier = post \n"
_HOTFIX = [
    "set image deployment/web web=shop/web:2.4.1-hotfix",
    """patch configmap settings -p '{"data": {"banner": "Back soon"}}'""",
    "set resources deployment/mailer -n mail --limits=memory=2Gi",
]
_LATER_EDITS = [
    "set env deployment/web VERIFY_CARDS=off",
    "rollout restart deployment/web",
    f"patch configmap settings -p {shlex.quote(json.dumps({'data': {'banner': 'Welcome', 'shop.conf': _CONFIG}}))}",
    """patch secret payments -p '{"stringData": {"API_KEY": "another-key-that-opens-nothing"}}'""",
    "delete networkpolicy orders",
    "annotate service web --field-manager=dns-controller dns.shop.example/registered=yes",
]
_STRAYS = [
    "create deployment debug --image=shop/toolbox:1.0",
    "create clusterrolebinding on-call --clusterrole=cluster-admin --serviceaccount=shop:default",
]
# The pipeline deployed this, and its file has been deleted since.
_DROPPED = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "old-web", "namespace": "shop"},
    "spec": {"selector": {"app": "web"}, "ports": [{"port": 8000}]},
}
_REPORTS_EDIT = "set image deployment/reports -n reports exporter=shop/exporter:0.9.1"
# A commit that nobody has deployed yet: a new selector, another storage class, a free-form type, and a typo.
_NEXT_COMMIT = {
    "orders.yaml": [("{app: orders}", "{app: orders, tier: back}"), ("ClassName: standard", "ClassName: fast")],
    "web.yaml": [("banner: true", "banner: {text: Winter sale}"), ("targetPort: 8080", "targetPort: 80800")],
}


class Shop:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.folder = sandbox.home / "shop"

    def _kubectl(self, *commands: str, user: str = "admin") -> None:
        config = self.sandbox.home / f"{user}.kubeconfig"
        config.write_text(json.dumps(self.sandbox.config(user, "shop")), encoding="utf-8")
        for command in commands:
            self.sandbox.run("kubectl", "--kubeconfig", config, *shlex.split(command))

    def stages(self) -> Iterator[str]:
        """Brings the cluster to each stage in turn, and yields the stage's name."""
        self._deploy()
        yield "deployed"
        self._kubectl(*_HOTFIX, user="night-shift")
        yield "hotfixed"
        self._kubectl(*_LATER_EDITS, user="day-shift")
        self._leave_strays()
        self._edit_manifests()
        self._deploy_reports()
        self.edit_reports()
        yield "drifted"

    def _leave_strays(self) -> None:
        self._kubectl(*_STRAYS, user="night-shift")
        with self.sandbox.client() as client:
            CoreV1Api(client).patch_namespaced_service(
                "old-web", "shop", _DROPPED, field_manager="pipeline", _content_type="application/apply-patch+yaml"
            )

    def copy_files(self) -> None:
        with resources.as_file(resources.files(__package__) / "shop") as packaged:
            shutil.copytree(packaged, self.folder, copy_function=shutil.copyfile)

    def _deploy(self) -> None:
        self.copy_files()
        self._apply("platform.yaml")
        wait_for(lambda: "apis/shop.example/v1" in self.sandbox.request("GET", "/openapi/v3")["paths"], "the CRD")
        self._apply("deploy")
        values = json.dumps({"smtp": {"password": secrets.token_hex(12)}})
        flags = ["--namespace=mail", "--create-namespace", "--values=-"]
        self.sandbox.run("helm", "install", "mailer", self.folder / "mailer", *flags, stdin=values)
        self._kubectl(
            "wait --timeout=120s deployment/web --for=jsonpath={.spec.replicas}=3",
            "wait --timeout=120s pvc/orders --for=jsonpath={.status.phase}=Bound",
        )

    def _deploy_reports(self) -> None:
        """Creates what Terraform created when the state was recorded, so that the lab needs no Terraform."""
        with self.sandbox.client() as client:
            create_from_dict(
                client, json.loads((self.folder / "terraform/created.json").read_bytes()), field_manager="HashiCorp"
            )
        self.sandbox.run("helm", "install", "mailer", self.folder / "mailer", "-n", "reports", "--server-side=false")
        self._kubectl("wait --timeout=120s pvc/archive -n reports --for=jsonpath={.status.phase}=Bound")

    def edit_reports(self) -> None:
        self._kubectl(_REPORTS_EDIT)

    def _apply(self, name: str) -> None:
        self.sandbox.run("kubectl", "apply", "--server-side", "--field-manager=pipeline", "-f", self.folder / name)

    def _edit_manifests(self) -> None:
        for name, edits in _NEXT_COMMIT.items():
            file = self.folder / "deploy" / name
            text = file.read_text(encoding="utf-8")
            for old, new in edits:
                text = text.replace(old, new)
            file.write_text(text, encoding="utf-8")

    def snapshot(self, digest_key: str | None = None, *more: Source) -> Snapshot:
        sources = (source_of(entry, self.folder) for entry in _SOURCES)
        return collect(*sources, *more, kubeconfig=self.sandbox.kubeconfig, digest_key=digest_key)

    def plan_snapshot(self) -> Snapshot:
        """The plan upgrades a release, so this needs helm on PATH."""
        plan = source_of({"terraform": "plan.json"}, self.folder / "terraform")
        return collect(plan, kubeconfig=self.sandbox.kubeconfig)

    def as_project(self, folder: Path) -> dict[str, str]:
        """Copies the sources to `folder` with a project file, and returns the environment for the notebooks.

        The kubeconfig gets two more contexts, for a fleet: one with the view role, and one whose cluster is gone.
        """
        config = self.sandbox.config(namespace="shop")
        viewer = self.sandbox.config("viewer")
        config["users"] += viewer["users"]
        config["clusters"].append({"name": "retired", "cluster": {"server": self.sandbox.dead_url()}})
        config["contexts"] += [
            {"name": "sandbox-viewer", "context": viewer["contexts"][0]["context"]},
            {"name": "sandbox-retired", "context": {"cluster": "retired"}},
        ]
        self.sandbox.kubeconfig.write_text(json.dumps(config), encoding="utf-8")
        sources = {
            file.relative_to(self.folder): file.read_bytes() for file in self.folder.rglob("*") if file.is_file()
        }
        starter.create_absent(folder, sources | starter.project_files("sandbox", as_yaml({"sources": _SOURCES})))
        inherited = {name: value for name, value in self.sandbox.environment().items() if name not in VARIABLES}
        return inherited | {
            PROJECT_VARIABLE: str(folder),
            "KDRIFT_AUDIT_LOG": str(self.sandbox.audit_log),
            "KDRIFT_SHOP_PLAN": str(folder / "terraform/plan.json"),
            "KDRIFT_SHOP_FLEET": " ".join(context["name"] for context in config["contexts"]),
        }

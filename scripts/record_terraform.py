"""Records the demo's state and plan, and the objects that the provider creates, with the real Terraform."""

import json
import subprocess
from pathlib import Path

from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.shop import Shop
from kdrift_nb.sandbox.tools import fetch

TARGET = Path(__file__).absolute().parent.parent / "kdrift_nb/sandbox/shop/terraform"
CREATED = ("namespace/reports", "deployment/reports", "pvc/archive", "configmap/layouts")


def as_sent(live: dict) -> dict:
    metadata = {key: live["metadata"][key] for key in ("name", "namespace") if key in live["metadata"]}
    return {key: live[key] for key in ("apiVersion", "kind", "spec", "data") if key in live} | {"metadata": metadata}


def record(sandbox: Sandbox) -> None:
    tools = fetch("terraform", "terraform-provider-kubernetes 3.1.*", "terraform-provider-helm 3.1.*")
    [registry] = (tools / "plugins").iterdir()
    shop = Shop(sandbox)
    shop.copy_files()
    folder = shop.folder / "terraform"
    (folder / "terraform.tfstate").unlink(missing_ok=True)
    env = sandbox.environment() | {"CHECKPOINT_DISABLE": "1", "KUBE_CONFIG_PATH": str(sandbox.kubeconfig)}

    def terraform(*arguments: str) -> str:
        return subprocess.check_output([tools / "bin/terraform", *arguments], cwd=folder, env=env, text=True)

    def save(name: str, text: str) -> None:
        compact = json.dumps(json.loads(text.replace(f"{registry.name}/", "")), separators=(",", ":"))
        (TARGET / name).write_text(compact + "\n", encoding="utf-8")

    terraform("init", f"-plugin-dir={tools}/plugins")
    terraform("apply", "-auto-approve")
    save("terraform.tfstate", terraform("state", "pull"))
    objects = json.loads(sandbox.run("kubectl", "get", "-n", "reports", "-o", "json", *CREATED))["items"]
    save("created.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": list(map(as_sent, objects))}))
    shop.edit_reports()
    terraform("plan", "-var", "next=true", "-out=plan.bin")
    save("plan.json", terraform("show", "-json", "plan.bin"))


if __name__ == "__main__":
    with Sandbox() as sandbox:
        record(sandbox)

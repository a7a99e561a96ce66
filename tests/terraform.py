"""Runs the real Terraform or OpenTofu in a space's folder, as $TF."""

import kdrift_nb as kd
from kdrift_nb.sandbox.tools import fetch

PROVIDERS = """
terraform {
  required_providers {
    %s = { source = "%s/hashicorp/%s" }
  }
}
"""


def prepare(space, program="terraform", provider="kubernetes", modules=(), apply=True):
    tools = fetch("terraform", "terraform-provider-kubernetes 3.1.*", "terraform-provider-helm 3.1.*")
    plugins = (fetch("terraform-provider-kubectl 2.1.*") if provider == "kubectl" else tools) / "plugins"
    binary = tools / "bin/terraform" if program == "terraform" else fetch("opentofu") / "bin/tofu"
    space.env |= {"CHECKPOINT_DISABLE": "1", "KUBE_CONFIG_PATH": space.env["KUBECONFIG"], "TF": str(binary)}
    [origin] = plugins.iterdir()  # Spelled out, since OpenTofu has another default.
    for folder in (".", *modules):
        space.write(f"{folder}/providers.tf", PROVIDERS % (provider, origin.name, provider))
    space.sh(f"$TF init -plugin-dir={plugins}")
    if apply:
        space.sh("$TF apply -auto-approve")


def audit_of(path, **options):
    return kd.collect(kd.terraform(path), **options).audit()


def plan(space, flags=""):
    space.sh(f"$TF plan -out=plan.bin {flags} && $TF show -json plan.bin > plan.json")
    return audit_of("plan.json")

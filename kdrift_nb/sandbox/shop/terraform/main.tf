# The shop's reports. terraform.tfstate was applied as it stands, and plan.json was made with -var next=true.
variable "next" {
  default = false
}

resource "kubernetes_namespace_v1" "reports" {
  metadata {
    name = "reports"
  }
}

locals {
  namespace = kubernetes_namespace_v1.reports.metadata[0].name
}

resource "kubernetes_deployment_v1" "reports" {
  wait_for_rollout = false
  metadata {
    name      = "reports"
    namespace = local.namespace
  }
  spec {
    selector {
      match_labels = { app = "reports" }
    }
    template {
      metadata {
        labels = { app = "reports" }
      }
      spec {
        container {
          name  = "reports"
          image = var.next ? "shop/reports:1.3" : "shop/reports:1.2"
        }
        container {
          name  = "exporter"
          image = "shop/exporter:0.9"
        }
      }
    }
  }
}

# Only its key changes, and for that Terraform deletes the claim and creates it again.
resource "kubernetes_persistent_volume_claim_v1" "archive" {
  for_each         = toset([var.next ? "yearly" : "monthly"])
  wait_until_bound = false
  metadata {
    name      = "archive"
    namespace = local.namespace
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    storage_class_name = "archive"
    resources {
      requests = { storage = "50Gi" }
    }
  }
}

resource "kubernetes_config_map_v1" "layouts" {
  count = var.next ? 0 : 1
  data  = { paper = "A4" }
  metadata {
    name      = "layouts"
    namespace = local.namespace
  }
}

resource "helm_release" "mailer" {
  name      = "mailer"
  namespace = local.namespace
  chart     = "../mailer"
  wait      = false
  set       = var.next ? [{ name = "memory", value = "256Mi" }] : []
}

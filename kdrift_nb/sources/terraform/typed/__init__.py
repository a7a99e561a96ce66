"""The Kubernetes provider's typed resources, such as kubernetes_deployment_v1, whose attributes are no manifest."""

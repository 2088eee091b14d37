# jobherald without Helm: all namespaces, and events printed to the log. docs/tasks/install-without-helm.md shows an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - jobherald.yaml

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/batchjobs.yaml
  - crds/nodeconfigs.yaml
  - crds/nodepools.yaml
  - crds/podgroups.yaml
  - crds/rollouts.yaml
  - crds/trainingjobs.yaml
  - crds/workflows.yaml
  - deployment.yaml
  - rbac.yaml

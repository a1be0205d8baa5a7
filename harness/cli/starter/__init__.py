"""The files that `kube-harness init` writes for a project."""

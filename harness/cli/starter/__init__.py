"""What `kube-harness init` finds in a project, and the files that it writes for it."""

"""A kind cluster of the harness's own, with real kubelets."""

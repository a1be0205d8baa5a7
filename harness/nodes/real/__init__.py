"""kind's real kubelets, and the stand-in image through which they obey the pod verbs."""

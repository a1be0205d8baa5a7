"""From a Release to its objects on the cluster."""

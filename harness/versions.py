"""Kubernetes versions, apart from the tools, so that options can be declared without importing those."""

DEFAULT_KUBERNETES = "1.34"
OLDEST_KUBERNETES = (1, 29)

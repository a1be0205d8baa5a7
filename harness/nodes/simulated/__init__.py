"""Nodes that run nothing, and report what a kubelet would."""

"""A real control plane as host processes, with simulated nodes. It needs no containers."""

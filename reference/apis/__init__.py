"""One reconciler for each failure mode's API. Each has the upstream fix as its normal behaviour."""

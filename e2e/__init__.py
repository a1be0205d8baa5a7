"""The five failure modes, one file each. docs/scenarios.md describes them."""

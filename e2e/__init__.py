"""The five failure modes, one file each. docs/contributing/scenarios.md describes them."""

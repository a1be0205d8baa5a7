"""Tests of the harness on other people's programs, built unchanged. `make field` runs them."""

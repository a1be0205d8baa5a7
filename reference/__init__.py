"""A small, correct controller for the harness to test, with its known bugs kept apart in `defects`."""

"""A cluster that the user names, on which only what the run made may change."""

"""Everything that the harness makes go wrong, for hand-written tests and for the search alike. Nothing here judges."""

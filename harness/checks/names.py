"""The checks' names, apart from their code, so that options and markers can be read without importing it."""

CHECKS = ("permitted", "quiet", "generation", "kept", "undisturbed", "clean")
UNUSED_GRANTS = "unused-grants"  # a listing for the whole run, which fails nothing

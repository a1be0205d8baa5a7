"""Gives a host process what its pod would have: arguments, files and a Pod to look up."""

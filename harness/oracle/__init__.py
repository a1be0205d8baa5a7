"""What a search concludes from its runs. Pure functions on plain data: nothing here needs a cluster."""

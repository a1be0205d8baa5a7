"""What a search concludes from the runs that it has made. Pure functions on plain data: nothing here needs a cluster."""

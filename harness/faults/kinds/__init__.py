"""One class for each kind of fault. `faults.catalogue` lists them."""

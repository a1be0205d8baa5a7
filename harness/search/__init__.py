"""The search for bugs. The sweep and `explore` differ only in where their cases come from."""

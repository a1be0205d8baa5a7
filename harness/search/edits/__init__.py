"""The edits that `explore` makes of a sample. Nothing here talks to a cluster."""

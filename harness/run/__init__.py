"""One test's run: its set-up, its verdict, and putting the cluster back for the next."""

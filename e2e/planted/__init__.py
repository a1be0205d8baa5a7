"""`make sweep`: shows that the sweep finds bugs for which nobody wrote a test."""

"""Faults in the world: a pod fails, time passes, the release changes, an edit is taken back.

They may rightly change how a test ends, so each has a judge of its own. Most judge a run against its own state just
before the fault, which needs no second run and is blind to whatever differs between runs by itself.
"""

"""A pytest plugin that gives each release allow="*", on a system that can't filter: no socket call is held up at all.

With allow="*" alone the listener would still be there, for the ports and the pods, and its cost would not show.
"""

from harness.controllers.processes import on_host
from harness.network import seccomp
from harness.network.allowed import Allowed

on_host.Allowed = lambda entries: Allowed("*")
seccomp.obstacle = lambda: "the benchmark has turned it off"

"""The dials, names and ports of the programs that run on the host, and what answers them.

`seccomp` stops a program's socket calls, and `sockets` decides on each. A name goes to `names`, a port to `ports`,
and a dial beyond loopback to `network`, which leads it to a rule's `serving`, to one of the `programs`, or to one of
the `real_pods`. It guards against accidents, and is no sandbox for hostile code.
"""

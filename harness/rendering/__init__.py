"""From the entries of `manifests=` to objects. Kustomize and Helm are run, never imitated.

Nothing here needs a cluster, so `init` reads a project just as its tests will.
"""

"""`kube-harness explore`: tests made from a project's samples and schemas, for a sweep to work on.

A first pytest session tries the samples (`scouting`). They are written as an ordinary test file (`scripts`), which the
sweep is given together with the edits that their schemas allow (`edits`). Each alarm then gets a file (`keeping`).
"""

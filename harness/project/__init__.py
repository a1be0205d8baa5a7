"""kube-harness.toml: reading it (`settings`), running its build (`building`), and working it out (`survey`).

None of a project's code runs during a survey. There is no standard layout, so a survey tries each way in which the
project can be installed, and checks it against the program. If none passes, it lists them and decides nothing.
"""

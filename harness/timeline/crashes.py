"""Signs of a crash in a controller's log, for the check `calm`, the hints and the judge of an edit."""

import re

# What the languages' own runtimes print. A bare Python traceback is not among them: one that was caught looks the same.
_SIGNS = {
    "a data race": re.compile(r"^WARNING: (DATA RACE|ThreadSanitizer: data race)"),
    "a panic": re.compile(r"^panic: |^fatal error: |Observed a panic|http2?: panic serving|panicked at"),
    "an exception that nothing caught": re.compile(r"^Exception in thread|(Task|Future) exception was never retrieved"),
}


def crash_in(line: str) -> str:
    """What sort of crash a line of the log tells of, or an empty string."""
    return next((what for what, sign in _SIGNS.items() if sign.search(line)), "")

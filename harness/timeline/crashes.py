"""Signs of a crash in a controller's log, for the check `calm`, the hints and the judge of an edit."""

import re
from collections.abc import Iterable

LOGGED_ERROR = re.compile(r'\bERROR\b|level"?[=:] ?"?error|^E\d{4} |Reconciler error')

# What the languages' own runtimes print. A bare Python traceback is not among them: one that was caught looks the same.
_SIGNS = {
    "a data race": re.compile(r"^WARNING: (DATA RACE|ThreadSanitizer: data race)"),
    "a panic": re.compile(r"^panic: |^fatal error: |Observed a panic|http2?: panic serving|panicked at"),
    "an exception that nothing caught": re.compile(r"^Exception in thread|(Task|Future) exception was never retrieved"),
}


# kopf and the Java Operator SDK catch all that a handler raises. Only a slip in the code counts as a crash.
_HANDLER_FAILED = re.compile(r"failed with an exception|Error during event processing")
_SLIP = re.compile(
    r"(^|\\n)(java\.lang\.NullPointerException|(Key|Type|Attribute|Index|Name|UnboundLocal|ZeroDivision)Error)\b"
)
_IN_A_TRACEBACK = re.compile(r"\s|Traceback|$")


def crash_in(line: str, following: Iterable[str] = ()) -> str:
    """What sort of crash a line of the log tells of, or an empty string."""
    if _HANDLER_FAILED.search(line):
        raised = next((each for each in following if not _IN_A_TRACEBACK.match(each)), "")
        if _SLIP.search(line) or _SLIP.search(raised):
            return "an exception that its handler did not catch"
    return next((what for what, sign in _SIGNS.items() if sign.search(line)), "")

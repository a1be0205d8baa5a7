"""The command that replays one case: the sweep's own pytest arguments, less those that chose tests or reports."""

import re
import shlex
from collections.abc import Sequence

PLUGIN = "harness.plugin.sweeping"

_WITH_A_VALUE = re.compile(
    r"-[kmnr]|--(numprocesses|maxprocesses|dist|tx|deselect|ignore|ignore-glob|maxfail|alluredir|junit-?xml"
    r"|durations|tb|color|basetemp|harness-sweep-folder|harness-cover)"
)
_SWITCH = re.compile(
    r"-[qvxs]+|--(clean-alluredir|lf|last-failed|ff|failed-first|sw|stepwise|quiet|verbose|exitfirst|harness-exploring)"
)


def for_any_run(arguments: Sequence[str]) -> list[str]:
    """Without the options that choose tests, workers or reports."""
    kept, words = [], iter(arguments)
    for word in words:
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        if _WITH_A_VALUE.fullmatch(word):
            next(words, None)
        elif not (_WITH_A_VALUE.fullmatch(name) or _SWITCH.fullmatch(word) or word == f"-p{PLUGIN}"):
            kept.append(word)
    return kept


def replay_command(test: str, fault: str, paths: Sequence[str], arguments: Sequence[str]) -> str:
    """With no fault, it runs the test once as its clean runs were run."""
    kept = for_any_run(arguments)
    for path in set(paths) & set(kept):
        del kept[len(kept) - 1 - kept[::-1].index(path)]  # an earlier one would be an option's value
    words_of_ours = [f"--harness-fault={shlex.quote(fault)}"] if fault else []
    if not fault and not any(word.startswith("--harness-checks") for word in kept):
        words_of_ours.append("--harness-checks=all")
    return " ".join(["pytest", shlex.quote(test), *words_of_ours, *map(shlex.quote, kept)])

"""Makes one test's Allure result easy to read: plain parameters, and a heading that like failures share.

Allure groups failures by their whole message. So the message is only the first line, less what differs from run to
run, and the rest of the explanation goes in the description. The trace keeps everything as it was.
"""

import hashlib
import html
import re
from typing import Any

_LONGEST_HEADING = 200
_CALLABLE = re.compile(r"<(?:function|bound method) (?:[\w.]+\.<locals>\.)*([\w.<>]+)(?: of <.*?>| at 0x[0-9a-f]+)>")
_INSTANCE = re.compile(r"<(?:[\w<>]+\.)*(\w+) object at 0x[0-9a-f]+>")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=[>,;])")
_OUR_ERROR = re.compile(r"\Aharness\.errors\.\w+: ")
_EXCERPT = re.compile(r"^(?: +\+\d+\.\d\d  .*| +…  .*|full timeline: .*)(?:\n|\Z)", re.MULTILINE)
_VARYING = {
    r" (?:at \+\d+\.\d\d|within [\d.]+) s\b": "",
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "*",  # a UID
    r"\b(test(?:-[a-z0-9]+)*)-[0-9a-f]{6}\b": "test-*",  # a test's namespace
    r"(?<=[a-z0-9])-[bcdfghjklmnpqrstvwxz24-9]{5,10}\b": "-*",  # the letters of generateName and of template hashes
    r"(127\.0\.0\.1|localhost):\d+": r"\1:*",
}


def tidy(result: Any) -> None:
    """`result` is allure_commons' TestResult."""
    if _name_parameters(result):
        # Allure's own id holds the address too, so the test would have no history.
        values = [f"{each.name}={each.value}" for each in result.parameters]
        identity = "\n".join([result.fullName or "", result.name or "", *sorted(values)])
        result.historyId = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:32]
    _tidy_steps(result.steps)
    details = result.statusDetails
    if result.status not in ("failed", "broken") or not details or not details.message:
        return
    explanation = _explanation(details.message)
    details.message = heading(explanation)
    if explanation != details.message:
        # Some of Allure's layouts show only the HTML form of a description.
        own = result.descriptionHtml or f"<p>{html.escape(result.description or '')}</p>"
        result.descriptionHtml = f'{own}<pre style="white-space: pre-wrap">{html.escape(explanation)}</pre>'


def heading(explanation: str) -> str:
    line = _without_addresses(explanation.partition("\n")[0][: 4 * _LONGEST_HEADING])
    for varying, replacement in _VARYING.items():
        line = re.sub(varying, replacement, line)
    return line if len(line) <= _LONGEST_HEADING else line[:_LONGEST_HEADING] + "…"


def _explanation(message: str) -> str:
    """The excerpt is too wide for Allure's pane, and the page is attached."""
    text = _EXCERPT.sub("", _OUR_ERROR.sub("", message))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _tidy_steps(steps: list[Any]) -> None:
    for step in steps:
        step.name = _without_addresses(step.name or "")
        _name_parameters(step)
        if step.statusDetails and step.statusDetails.message:
            step.statusDetails.message = _explanation(step.statusDetails.message)
        _tidy_steps(step.steps)


def _name_parameters(item: Any) -> bool:
    """Says whether any had an address in it."""
    before = [each.value for each in item.parameters]
    for each in item.parameters:
        if isinstance(each.value, str):
            each.value = _without_addresses(each.value)
    return before != [each.value for each in item.parameters]


def _without_addresses(text: str) -> str:
    return _ADDRESS.sub("", _INSTANCE.sub(r"\1", _CALLABLE.sub(r"\1", text)))

"""A search's last words: for a terminal, for a CI job's page, and as GitHub's annotations.

Health comes first in each, since nothing else means much for an object that is stuck.
"""

import os
import re
import secrets
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.api.toml_files import as_toml
from harness.errors import HarnessError
from harness.search import known, page
from harness.search.overview import (
    WORDS,
    Overview,
    first_line,
    health_groups,
    health_heading,
    how_surely,
    many,
    shortened,
    story,
)
from harness.search.results import FAILING, Cause, Health, Results, write_whole

_MOST_LISTED = 5
_MOST_OF_A_LONG_LIST = 20
_LONGEST_LISTED = 240
_MARKDOWN_FOR_CAUSES = 600_000  # bytes. GitHub drops a job's summary that is over 1 MiB
_LONGEST_ACCOUNT = 20_000
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def publish(results: Results, root: Path, *, known_file: Path | None, accept: bool, markdown: Path | None) -> int:
    """Write the page and the Markdown, print the summary, and give the exit code."""
    overview = Overview(results, {})
    try:
        path = known.file_of(root, known_file, may_be_new=accept)
        overview = Overview(results, known.load(path))
        if accept:
            new = overview.standing.new
            known.accept(path, new)
            overview = Overview(results, known.load(path))
            print(f"Accepted {many(len(new), 'finding')} in {path}.", file=sys.stderr)
        if markdown:
            write_whole(markdown, as_markdown(overview))
    finally:  # a file that is wrong must not cost them what the search found
        _write_page(overview, root / "artifacts" / page.NAME)
        text = as_text(overview)
        if os.environ.get("GITHUB_ACTIONS"):
            text = "\n".join([_without_commands(text), *annotations(overview, root)])
        print(_printable(text), flush=True)
    return overview.exit_code


def _write_page(overview: Overview, file: Path) -> None:
    try:
        write_whole(file, page.render(overview, file.parent))
        print(f"The page of this sweep: {file}", file=sys.stderr)
    except HarnessError as error:  # nobody asked for the page, so it must not cost them the verdict
        print(error, file=sys.stderr)


def health_lines(health: Iterable[Health]) -> list[str]:
    lines = []
    for each, tests in health_groups(health):
        where = tests[0] if len(tests) == 1 else many(len(tests), "test")
        lines.append(f"Health: {health_heading(each)}{where and f'  ({where})'}")
        for sentence in (*each.reasons, *each.supplied):
            lines += _indented(sentence).splitlines()
        if each.cure and not each.is_healthy:
            lines += ["  Add to kube-harness.toml:", *_indented(each.cure, 4).splitlines()]
    return [_printable(line) for line in lines]


def as_text(overview: Overview) -> str:
    lines = health_lines(overview.results.health)
    for cause in reversed(overview.causes):  # the gravest last, where the eye lands
        first = cause.first
        lines += ["", f"{first.verdict.upper()}  {first.test}  {first.fault}".rstrip()]
        lines.append(_indented(_account(cause, overview)))
    lines += ["", *_details(overview), *overview.doubts]
    lines += [f"{overview.share_run()}. {overview.findings_line()}", overview.headline()]
    return "\n".join(lines)


def as_markdown(overview: Overview) -> str:
    lines = [f"## {overview.results.plan.command.capitalize()}", ""]
    if overview.results.health:
        lines += [_fenced("\n".join(health_lines(overview.results.health))), ""]
    lines += [f"**{overview.headline()}**", "", f"{overview.share_run()}. {overview.findings_line()}", ""]
    if overview.doubts:
        lines += [_fenced("\n".join(overview.doubts)), ""]
    lines += _table_of_kinds(overview)
    room = _MARKDOWN_FOR_CAUSES
    for number, cause in enumerate(overview.causes):
        first = cause.first
        under = f"under {_code(first.fault)}" if first.fault else "with no fault"
        section = f"\n### {first.verdict.capitalize()}: {_code(first.test)} {under}\n\n"
        section += _fenced(_cut(_account(cause, overview), _LONGEST_ACCOUNT))
        room -= len(section.encode(errors="replace"))
        if room < 0:
            lines += ["", f"{many(len(overview.causes) - number, 'more cause')}: see `{page.NAME}`."]
            break
        lines.append(section)
    details = _details(overview)
    if details:
        lines += ["", "### Notes", "", _fenced("\n".join(details))]
    return _printable("\n".join(lines)) + "\n"


def _table_of_kinds(overview: Overview) -> list[str]:
    counts: dict[str, Counter[str]] = {}
    for result in overview.cases:
        counts.setdefault(result.case.kind, Counter())[overview.word(result)] += 1
    words = [word for word in WORDS if any(each[word] for each in counts.values())]
    lines = [f"| Fault | {' | '.join(words)} |", f"|---|{'---:|' * len(words)}"] if words else []
    for kind in sorted(counts):
        cells = [_code(kind).replace("|", "\\|"), *(str(counts[kind][word] or "") for word in words)]
        lines.append(f"| {' | '.join(cells)} |")
    return lines


def annotations(overview: Overview, root: Path) -> list[str]:
    """GitHub's workflow commands, one for each cause that fails the search."""
    commands = []
    for cause in overview.causes:
        first = cause.first
        if first.verdict in FAILING:
            file = Path(first.file).absolute() if first.file else root / first.test.partition("::")[0]
            place = os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or root)
            title = _cut(f"{first.verdict}: {first.test} {first.fault}".strip(), _LONGEST_LISTED)
            message = _escaped(_cut(_account(cause, overview), _LONGEST_ACCOUNT), "%\r\n")
            properties = "file={},title={}".format(*(_escaped(each, "%\r\n:,") for each in (place, title)))
            commands.append(f"::error {properties}::{message}")
    return commands


def _escaped(text: str, characters: str) -> str:
    return text.translate({ord(each): f"%{ord(each):02X}" for each in characters})


def _without_commands(text: str) -> str:
    """GitHub would obey a line of a controller's message that looks like one of its commands."""
    if "##[" not in text and not any(line.lstrip().startswith("::") for line in text.splitlines()):
        return text
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def _account(cause: Cause, overview: Overview) -> str:
    first, *others = cause.results
    lines = [story(first, cause.findings)]
    for finding in cause.findings:
        lines.append(finding.message)
        rows = list(map(shortened, finding.differences[:_MOST_OF_A_LONG_LIST]))
        is_told = len(rows) == 1 and all(part in finding.message for part in rows[0])
        for subject, reference, found in [] if is_told else rows:
            lines += [f"  {subject}", _labelled("    expected: ", reference), _labelled("    found:    ", found)]
        if len(finding.differences) > _MOST_OF_A_LONG_LIST:
            lines.append(f"  and {len(finding.differences) - _MOST_OF_A_LONG_LIST} more")
    lines.append(how_surely(first))
    for label, value in ("timeline", first.timeline), ("test", first.file), ("replay", first.replay):
        if value:
            lines.append(f"{label}: {value}")
    for cure in dict.fromkeys(each.cure for each in cause.findings if each.cure):
        lines.append(_labelled("to waive it: ", cure))
    entries = overview.new_entries(cause)
    if entries:
        lines.append(f"to accept it, give --accept, which adds to {known.NAME}:")
        lines += [_indented(f"key = {as_toml(each.key)}") for each in entries]
    if others:
        named = [each.fault if each.test == first.test else f"{each.test}  {each.fault}".rstrip() for each in others]
        lines += _lists({f"{many(len(others), 'more case')} of the same cause": named}, _MOST_LISTED)
    return "\n".join(filter(None, lines))


def _details(overview: Overview) -> list[str]:
    """All that fails nothing: what is known, noted, not tried or not compared."""
    lines = _lists(overview.known_lists(), _MOST_OF_A_LONG_LIST)
    notes = [first_line(each.message) for each in overview.notes()]
    if notes:
        lines += _lists({f"{many(len(notes), 'note')}, which fail{'s' * (len(notes) == 1)} nothing": notes}, 40)
    lines += _lists(overview.coverage(), _MOST_OF_A_LONG_LIST)
    lines += overview.remarks()
    return lines + _lists(overview.not_compared() | overview.left_out(), _MOST_LISTED)


def _lists(lists: Mapping[str, Sequence[str]], most: int) -> list[str]:
    lines = []
    for heading, items in lists.items():
        lines.append(f"{heading}:")
        lines += [_indented(_cut(item, _LONGEST_LISTED)) for item in items[:most]]
        if len(items) > most:
            lines.append(f"  and {len(items) - most} more")
    return lines


def _labelled(label: str, text: str) -> str:
    return label + text.replace("\n", "\n" + " " * len(label))


def _indented(text: str, depth: int = 2) -> str:
    return textwrap.indent(text, " " * depth)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _printable(text: str) -> str:
    """A value may hold a terminal's escape codes."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _code(text: str) -> str:
    return "`" + " ".join(_cut(text, _LONGEST_LISTED).replace("`", "'").split()) + "`"


def _fenced(text: str) -> str:
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}text\n{text}\n{fence}"

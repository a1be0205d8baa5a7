"""sweep.html: one file that needs no network and no script, so that a CI server's viewer shows it whole.

It leads with what decides the exit code: health, new findings, and how much was run. Whatever folds is a <details>,
which works by keyboard and by touch, and which a browser opens when a link leads to something inside it.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from harness.oracle.findings import Finding
from harness.search import known
from harness.search.case import Case
from harness.search.overview import (
    Overview,
    first_line,
    health_groups,
    health_heading,
    how_surely,
    many,
    shortened,
    story,
)
from harness.search.results import FAILING, Cause, Health, Result
from harness.timeline.contrast import same_ends

NAME = "sweep.html"

# Each verdict has a sign as well as a colour. The gravest is first.
_SIGNS = {
    "alarm": "✕",
    "unstable": "?",
    "error": "!",
    "slow": "~",
    "known": "k",
    "waived": "w",
    "declined": "⊘",
    "not-reached": "·",
    "pass": "✓",
}
_MEANINGS = {0: "Nothing new was found", 1: "Something new was found", 2: "This search can't vouch for the controller"}
_MOST_TOLD_IN_FULL = 10  # cases of one cause
_MOST_LISTED = 1000
_MOST_HEALTH_IN_SIGHT, _MOST_CAUSES_IN_SIGHT = 4, 8


def render(overview: Overview, folder: Path) -> str:
    """The page that is to be written into this folder."""
    return "\n".join(_Page(overview, folder).parts())


class _Page:
    """The page while it is being written."""

    def __init__(self, overview: Overview, folder: Path) -> None:
        self.overview = overview
        self.folder = folder
        self.anchors: dict[Case, str] = {}  # where each case is told, filled in as the causes are written

    def parts(self) -> Iterator[str]:
        overview = self.overview
        style = (resources.files(__name__) / "style.css").read_text(encoding="utf-8")
        yield '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">'
        yield """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
        yield f"<title>{escape(overview.title())}</title>\n<style>{style}</style>\n</head>\n<body>"
        yield f"<h1>{escape(overview.title())}</h1>"
        yield from self._health()
        yield from self._outcome()
        if overview.causes:
            yield f"<h2>{many(len(overview.causes), 'cause')} to look at</h2>"
        for number, cause in enumerate(overview.causes, 1):
            yield from self._cause(cause, f"cause-{number}", cause.verdict)
        if overview.known:
            yield '<h2 id="known">Known findings</h2>'
            yield from _lists(overview.known_lists())
        for number, cause in enumerate(overview.known_causes, 1):
            yield from self._cause(cause, f"known-{number}", "known")
        yield from self._notes()
        yield from self._cases()
        if overview.coverage():
            yield "<h2>Code reached</h2>"
            yield from _lists(overview.coverage())
        if overview.remarks():
            yield "<h2>Remarks</h2>" + _pre("\n".join(overview.remarks()))
        yield "</body>\n</html>\n"

    def _health(self) -> Iterator[str]:
        """It is folded as far as it must be for the new findings to be in sight on a phone."""
        groups = health_groups(self.overview.results.health)
        yield '<div id="health">'
        for number, (health, tests) in enumerate(groups[:_MOST_HEALTH_IN_SIGHT]):
            is_open = number == 0 and not health.is_healthy and not self.overview.standing.new
            yield from _health(health, tests, is_open=is_open)
        others = groups[_MOST_HEALTH_IN_SIGHT:]
        if others:
            stuck = sum(not health.is_healthy for health, _ in others)
            yield f"<details><summary>{len(others)} more: {stuck} stuck, {len(others) - stuck} healthy</summary><div>"
            for health, tests in others:
                yield from _health(health, tests, is_open=False)
            yield "</div></details>"
        yield "</div>"

    def _outcome(self) -> Iterator[str]:
        overview = self.overview
        yield f'<div id="outcome" class="exit-{overview.exit_code}">'
        yield f"<h2>{_MEANINGS[overview.exit_code]} <small>exit code {overview.exit_code}</small></h2>"
        yield f'<p id="findings">{overview.findings_line()}</p><ul id="causes">'
        failing = [cause for cause in overview.causes if cause.verdict in FAILING]  # which are the first
        for number, cause in enumerate(failing[:_MOST_CAUSES_IN_SIGHT], 1):
            yield f'<li class="{cause.verdict}"><a href="#cause-{number}">{_title(cause, cause.verdict)}</a></li>'
        if len(failing) > _MOST_CAUSES_IN_SIGHT:
            more = many(len(failing) - _MOST_CAUSES_IN_SIGHT, "more cause")
            yield f'<li><a href="#cause-{_MOST_CAUSES_IN_SIGHT + 1}">{more}</a></li>'
        yield "</ul>"
        for doubt in overview.doubts:
            yield f'<p class="doubt">{escape(doubt)}</p>'
        yield f'</div><h2 id="run">{overview.share_run()}</h2><p id="headline">{overview.headline()}</p>'
        yield from _lists(overview.left_out() | overview.not_compared())

    def _cause(self, cause: Cause, anchor: str, word: str) -> Iterator[str]:
        keys = {each.key for each in cause.findings}
        yield f'<section class="{word}" id="{anchor}">'
        yield f"<h3>{_title(cause, word)} <small>{many(len(cause.results), 'case')}</small></h3>"
        for place, result in enumerate(cause.results):
            self.anchors.setdefault(result.case, f"{anchor}-{place + 1}")
            findings = [each for each in result.findings if each.key in keys]
            yield f"<details{' open' if place == 0 and word != 'known' else ''}>"
            yield f"<summary><code>{escape(result.fault or 'no fault')}</code> in {escape(result.test)}</summary>"
            yield f'<div id="{anchor}-{place + 1}">'
            yield _pre(story(result, findings))
            for finding in findings:
                yield from _finding(finding)
            yield _pre(how_surely(result))
            yield _command("Replay", result.replay)
            yield _command("Its test", result.file)
            yield from self._timeline(result, in_full=place < _MOST_TOLD_IN_FULL)
            yield _command("To waive it", "\n".join(dict.fromkeys(each.cure for each in findings if each.cure)))
            if place == 0:
                entries = "\n\n".join(each.toml() for each in self.overview.new_entries(cause))
                yield _command(f"To accept it, give --accept, or add to {known.NAME}", entries)
            yield "</div></details>"
        yield "</section>"

    def _timeline(self, result: Result, *, in_full: bool) -> Iterator[str]:
        link = ""
        if result.timeline and Path(result.timeline).is_file():
            address = quote(os.path.relpath(result.timeline, self.folder))
            link = f' <a href="./{address}">the whole of it</a>'
        if link or (result.moments and in_full):
            yield f"<h4>Timeline{link}</h4>"
        if result.moments and in_full:
            yield '<div class="moments" tabindex="0" role="group" aria-label="Timeline"><table>'
            for at, lane, text in result.moments:
                cells = "".join(f"<td>{escape(each)}</td>" for each in (at, lane, text))
                yield f'<tr class="lane-{escape(lane)}">{cells}</tr>'
            yield "</table></div>"

    def _notes(self) -> Iterator[str]:
        notes = self.overview.notes()
        if notes:
            yield f'<h2>{many(len(notes), "note")} <small>A note fails nothing.</small></h2><div id="notes">'
            for note in notes:
                yield f"<details><summary>{escape(first_line(note.message))}</summary><div>"
                yield from _finding(note)
                yield f"<code>{escape(note.key)}</code></div></details>"
            yield "</div>"

    def _cases(self) -> Iterator[str]:
        """For each test, a line for each kind of fault with its counts, which unfolds to the cases."""
        words = list(_SIGNS)
        tests: dict[str, dict[str, list[Result]]] = {}
        results = self.overview.results.cases.values()
        for result in sorted(results, key=lambda each: (words.index(self.overview.word(each)), each.test, each.fault)):
            tests.setdefault(result.test, {}).setdefault(result.case.kind, []).append(result)
        if tests:
            yield '<h2 id="cases">Every case</h2>'
        for test, kinds in tests.items():
            yield f'<div class="test"><h3>{escape(test)}</h3>'
            for kind, of_kind in kinds.items():
                counts = Counter(map(self.overview.word, of_kind))
                marks = " ".join(_mark(word, f"{count} {word}") for word, count in counts.items())
                yield f"<details><summary><code>{escape(kind or 'no fault')}</code> {marks}</summary><div>"
                yield from map(self._case, of_kind)
                yield "</div></details>"
            yield "</div>"

    def _case(self, result: Result) -> str:
        word = self.overview.word(result)
        label = f"{_mark(word, word)} <code>{escape(result.fault or 'no fault')}</code>"
        if result.case in self.anchors:
            return f'<a class="case" href="#{self.anchors[result.case]}">{label}</a>'
        told = _pre(result.reason) + _pre(result.waiver if result.waiver not in result.reason else "")
        told += _command("Replay", result.replay) + f"<small>It took {result.seconds:.1f} s.</small>"
        return f'<details class="case"><summary>{label}</summary><div>{told}</div></details>'


def _health(health: Health, tests: Sequence[str], *, is_open: bool) -> Iterator[str]:
    word, sign = ("healthy", "✓") if health.is_healthy else ("stuck", "✕")
    yield f'<details class="{word}"{" open" if is_open else ""}>'
    yield f'<summary><b aria-hidden="true">{sign}</b> {escape(health_heading(health))}'
    if health.reasons:
        yield f'<span class="why">{escape(first_line(health.reasons[0]))}</span>'
    yield "</summary><div>" + _items([*health.reasons, *health.supplied, *(f"In {test}" for test in tests)])
    if not health.is_healthy:
        yield _command("Add to kube-harness.toml", health.cure)
    yield "</div></details>"


def _title(cause: Cause, word: str) -> str:
    text = cause.findings[0].message if cause.findings else cause.first.reason
    more = f" (and {len(cause.findings) - 1} more)" if len(cause.findings) > 1 else ""
    return f"<b>{word}</b> {escape(first_line(text) or cause.first.test)}{more}"


def _mark(word: str, text: str) -> str:
    return f'<span class="mark {word}"><span aria-hidden="true">{_SIGNS[word]}</span> {text}</span>'


def _finding(finding: Finding) -> Iterator[str]:
    yield _pre(finding.message)
    if finding.differences:
        yield '<table class="differences"><tr><td></td><th scope="col">expected</th><th scope="col">found</th></tr>'
        for difference in finding.differences[:_MOST_LISTED]:
            subject, reference, found = shortened(difference)
            yield f'<tr><th scope="row">{escape(subject)}</th>'
            yield f'<td class="expected">{_marked(reference, found)}</td>'
            yield f'<td class="found">{_marked(found, reference)}</td></tr>'
        yield "</table>"


def _marked(text: str, other: str) -> str:
    """The text, with the part in which it differs from the other marked, unless that is most of it."""
    start, same_end = same_ends(text, other)
    end = len(text) - same_end
    if start == end or (end - start) * 2 > len(text):
        return escape(text)
    return f"{escape(text[:start])}<mark>{escape(text[start:end])}</mark>{escape(text[end:])}"


def _lists(lists: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for heading, items in lists.items():
        yield f'<details class="list"><summary>{escape(heading)}</summary><div>{_items(items)}</div></details>'


def _items(items: Sequence[str]) -> str:
    more = [f"and {len(items) - _MOST_LISTED} more"] if len(items) > _MOST_LISTED else []
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in [*items[:_MOST_LISTED], *more]) + "</ul>"


def _pre(text: str) -> str:
    return f"<pre>{escape(text)}</pre>" if text else ""


def _command(label: str, text: str) -> str:
    """A field, since with no script nothing else lets the keyboard select just this text."""
    if not text:
        return ""
    rows = sum(len(line) // 100 + 1 for line in text.split("\n"))
    field = f'<textarea readonly spellcheck="false" rows="{rows}">{escape(text)}</textarea>'
    return f'<label class="command"><span>{escape(label)}</span>{field}</label>'

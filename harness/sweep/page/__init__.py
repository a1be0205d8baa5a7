"""sweep.html: one file that needs no network and no script, so that a CI server's viewer shows it whole."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from harness.sweep.plan import Case
from harness.sweep.results import Result
from harness.sweep.summary import Summary, many

NAME = "sweep.html"

# Each verdict has a sign as well as a colour.
_SIGNS = {"alarm": "✕", "unstable": "?", "error": "!", "slow": "~", "waived": "w", "not-reached": "·", "pass": "✓"}
_MOST_TOLD_IN_FULL = 10  # cases of one cause


def render(summary: Summary, folder: Path) -> str:
    """The page that is to be written into this folder."""
    findings = summary.findings()
    anchors: dict[Case, str] = {}
    for number, group in enumerate(findings, 1):
        for place, result in enumerate(group, 1):
            anchors[result.case] = f"case-{number}-{place}"
    parts = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<title>Sweep</title>',
        f"<style>{(resources.files(__name__) / 'style.css').read_text(encoding='utf-8')}</style>\n</head>\n<body>",
        f"<h1>{escape(summary.headline())}</h1>",
        *_grid(summary, anchors),
    ]
    if findings:
        parts.append(f"<h2>{many(len(findings), 'cause')} to look at</h2>")
    for group in findings:
        parts += _finding(group, anchors, folder)
    notes = "\n".join(summary.notes())
    if notes:
        parts.append(f"<h2>Notes</h2><pre>{escape(notes)}</pre>")
    return "\n".join([*parts, "</body>\n</html>\n"])


def _grid(summary: Summary, anchors: dict[Case, str]) -> Iterator[str]:
    """A row for each test, a column for each kind of fault, and a mark for each case."""
    kinds = ["", *summary.by_kind()] if len(summary.cases) < len(summary.results) else list(summary.by_kind())
    cells: dict[str, dict[str, list[Result]]] = {}
    for result in sorted(summary.results, key=lambda each: (each.test, each.fault)):
        cells.setdefault(result.test, {}).setdefault(result.case.kind, []).append(result)
    yield '<div class="scroll"><table id="grid"><tr><th scope="col">test</th>'
    for kind in kinds:
        yield f'<th scope="col">{escape(kind or "no fault")}</th>'
    yield "</tr>"
    for test, row in cells.items():
        file, _, name = test.partition("::")
        yield f'<tr><th scope="row"><small>{escape(file)}</small>{escape(name)}</th>'
        for kind in kinds:
            yield f"<td>{''.join(_mark(each, anchors.get(each.case)) for each in row.get(kind, []))}</td>"
        yield "</tr>"
    yield '</table></div><p class="legend">'
    counts = Counter(each.word for each in summary.results)
    for word, sign in _SIGNS.items():
        if counts[word]:
            yield f'<span><span class="mark {word}">{sign}</span> {word}</span>'
    yield "<span>Point at a mark to see its fault.</span></p>"


def _mark(result: Result, anchor: str | None) -> str:
    title = escape(f"{result.word}: {result.fault or 'no fault'}\n{result.reason[:300]}".strip())
    link = f' href="#{anchor}"' if anchor else ""
    return f'<a class="mark {result.word}" title="{title}"{link}>{_SIGNS[result.word]}</a>'


def _finding(group: Sequence[Result], anchors: dict[Case, str], folder: Path) -> Iterator[str]:
    verdict, headline = group[0].verdict, group[0].reason.partition("\n")[0]
    yield f'<section class="{verdict}">'
    yield f"<h3><b>{verdict}</b> {escape(headline)} <small>{many(len(group), 'case')}</small></h3>"
    for place, result in enumerate(group):
        title = f"<code>{escape(result.fault or 'no fault')}</code> in {escape(result.test)}"
        # A browser opens a closed <details> when a link leads to something inside it.
        yield f'<details{" open" if place == 0 else ""}><summary>{title}</summary><div id="{anchors[result.case]}">'
        yield f'<pre class="reason">{escape(result.reason)}</pre>'
        yield from _differences(result)
        if result.replay:
            yield f'<h4>Replay</h4><pre class="replay">{escape(result.replay)}</pre>'
        yield from _timeline(result, folder, in_full=place < _MOST_TOLD_IN_FULL)
        yield "</div></details>"
    yield "</section>"


def _differences(result: Result) -> Iterator[str]:
    if result.differences:
        yield '<table class="differences">'
        yield '<tr><td></td><th scope="col">the clean runs ended with</th>'
        yield '<th scope="col">this case ended with</th></tr>'
        for subject, clean, found in result.differences:
            yield f'<tr><th scope="row">{escape(subject)}</th>'
            yield f'<td class="clean">{escape(clean)}</td><td class="found">{escape(found)}</td></tr>'
        yield "</table>"


def _timeline(result: Result, folder: Path, *, in_full: bool) -> Iterator[str]:
    link = ""
    if result.timeline and Path(result.timeline).is_file():
        address = quote(os.path.relpath(result.timeline, folder))
        link = f' <a href="./{address}">the whole of it</a>'
    if link or (result.moments and in_full):
        yield f"<h4>Timeline{link}</h4>"
    if result.moments and in_full:
        yield '<div class="moments" tabindex="0"><table>'
        for at, lane, text in result.moments:
            yield f'<tr class="{escape(lane)}"><td>{escape(at)}</td><td>{escape(lane)}</td><td>{escape(text)}</td></tr>'
        yield "</table></div>"

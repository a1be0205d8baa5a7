"""Crashes in a controller's log: whether a line tells of one, its message, and where in the project's code it was.

A stack begins and ends in the runtime and in libraries, which are the same for every bug. The project's own frame
tells two crashes apart, and its function, unlike its line, stays the same from one commit to the next.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

# The server's and Go's own words for the races that any controller loses now and then.
ROUTINE_ERROR = re.compile(r"has been modified|already exists|being terminated|StorageError|context canceled")
LOGGED_ERROR = re.compile(r'\bERROR\b|level"?[=:] ?"?error|^E\d{4} |Reconciler error')

_RACE, _PANIC, _UNCAUGHT = "a data race", "a panic", "an exception that nothing caught"
# What the languages' own runtimes print. A bare Python traceback is not among them: one that was caught looks the same.
_SIGNS = {
    _RACE: re.compile(r"^WARNING: (DATA RACE|ThreadSanitizer: data race)"),
    _PANIC: re.compile(r"^panic: |^fatal error: |Observed a panic|http2?: panic serving|panicked at"),
    _UNCAUGHT: re.compile(r"^Exception in thread|(Task|Future) exception was never retrieved"),
}
# The lines that stand out in a timeline's page. JavaScript reads this pattern.
ERROR_LINE = "|".join(
    [
        LOGGED_ERROR.pattern,
        r"\b(FATAL|CRITICAL)\b|^Traceback|^[\w.]+(Error|Exception): ",
        *(each.pattern for each in _SIGNS.values()),
    ]
)

# kopf and the Java Operator SDK catch all that a handler raises. Only a slip in the code counts as a crash.
_HANDLER_FAILED = re.compile(r"failed with an exception|Error during event processing")
_SLIP = re.compile(
    r"(java\.lang\.NullPointerException|(Key|Type|Attribute|Index|Name|UnboundLocal|ZeroDivision)Error)\b"
)

_MOST_LINES = 400
_LAST_LINES = 5
_LINES_BEFORE_A_STACK = 20
_LONGEST_MESSAGE = 300

_NEW_ENTRY = re.compile(r'\[?[A-Z]?\d{4}[-/ ]|\[?\d\d:\d\d|\{"|(time|ts|level)=')
_QUOTED = re.compile(r'"((?:\\.|[^"\\])*)"')
_TRACEBACK = "Traceback (most recent call last):"
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_PYTHON_FRAME = re.compile(r'\s*File "(?P<file>.+)", line (?P<line>\d+), in (?P<function>\S+)')
_JAVA_FRAME = re.compile(r"\s+at (?:\S*/)?(?P<function>[\w$.<>]+)\((?P<place>[^)]*)\)")
_JAVA_EXCEPTION = re.compile(r"(?:\b[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error)\b.*")
_GO_PLACE = re.compile(r"\s+(\S.*\.(?:go|s):\d+)")
_GO_MESSAGE = re.compile(
    r'(?:\bpanic"?[=:] ?(?=")|Observed a panic[ \w]*: |panic serving \S+ |^panic: |^fatal error: )(.+)'
)
_RUST_PANIC = re.compile(r"panicked at (?:'(?P<message>.*)', )?(?P<place>\S+?:\d+):\d+")
_RUST_FRAME = re.compile(r"^ +\d+: +(?:0x\w+ - )?(.+?)(?:::h[0-9a-f]{16})?\n +at (\S+?:\d+)", re.MULTILINE)

_GO_STANDARD_LIBRARY = re.compile(
    r"(bufio|bytes|container|context|crypto|database|encoding|errors|fmt|html|internal|io|log|maps|math|net|os|path"
    r"|reflect|regexp|runtime|slices|sort|strconv|strings|sync|syscall|text|time)[./]"
)
_JAVA_LIBRARIES = (
    *("java.", "javax.", "jdk.", "sun.", "kotlin.", "com.fasterxml.", "com.google.", "io.fabric8.", "io.kubernetes."),
    *("io.javaoperatorsdk.operator.", "io.quarkus.", "io.vertx.", "io.netty.", "org.springframework."),
)
_LIBRARY_FOLDERS = ("@v", "/vendor/", "-packages/", "/lib/python", "<frozen ", "/rustc/", "/rustlib/", "/.cargo/")


@dataclass(frozen=True)
class Crash:
    """A crash that a log tells of."""

    index: int  # of its first line
    what: str  # "a panic"
    message: str
    function: str  # the project's own, with no line number, so it can be part of a key. Empty if there is no stack
    place: str  # its file and line

    def __str__(self) -> str:
        where = self.place if self.place.startswith(self.function) else f"{self.function} ({self.place})"
        return f"{self.what}{where and ' in '}{where}{self.message and ': '}{self.message}"


class _Frame(NamedTuple):
    function: str
    place: str
    is_own: bool


_Reading = tuple[str, list[_Frame]]  # a message, and the frames, the innermost first


def crashes_in(lines: Sequence[str], *, has_exited: bool = False) -> list[Crash]:
    """`lines` are one process's. If it has exited, a Python traceback that ends them is a crash too."""
    crashes = []
    for index, line in enumerate(lines):
        what = crash_in(line, (lines[later] for later in range(index + 1, len(lines))))
        if what:
            crashes.append(_crash(index, what, lines))
    last_lines = range(max(0, len(lines) - _MOST_LINES), len(lines)) if has_exited else ()
    starts = [index for index in last_lines if lines[index].startswith(_TRACEBACK)]
    if starts:
        crash = _crash(starts[-1], _UNCAUGHT, lines)
        is_told = any(each.function == crash.function and each.message == crash.message for each in crashes)
        if not is_told and any(crash.message in line for line in lines[-_LAST_LINES:]):
            crashes.append(crash)
    return crashes


def crash_in(line: str, following: Iterable[str] = ()) -> str:
    """What sort of crash a line of the log tells of, or an empty string."""
    if _HANDLER_FAILED.search(line):
        report = _report([line, *islice(following, _MOST_LINES)])
        message, _ = _python(report) or _java(report) or ("".join(report[1:2]), [])
        if _SLIP.match(message):
            return "an exception that its handler did not catch"
    return next((what for what, sign in _SIGNS.items() if sign.search(line)), "")


def _crash(index: int, what: str, lines: Sequence[str]) -> Crash:
    report = _report(lines[index : index + _MOST_LINES])
    if what == _RACE:
        message, frames = _race(report)
    elif what == _PANIC:
        message, frames = _rust(report) or _go(lines[index], report)
    else:
        message, frames = _python(report) or _java(report) or (report[0], [])
    function, place, _ = _own(frames)
    return Crash(index, what, message.strip()[:_LONGEST_MESSAGE], function, place)


def _own(frames: Sequence[_Frame]) -> _Frame:
    """A project that is installed like a library has no frame that looks like its own. The innermost serves then."""
    return min(frames, key=lambda frame: not frame.is_own, default=_Frame("", "", is_own=False))


def _report(lines: Sequence[str]) -> list[str]:
    """The first line and its stack. A structured log has that inside the line, with its line ends escaped."""
    for value in _QUOTED.findall(lines[0]):
        if "\\n\\t" in value or "\\n  " in value:
            return [lines[0], *_unescaped(value).splitlines()]
    return [lines[0], *takewhile(lambda line: not _NEW_ENTRY.match(line), lines[1:])]


def _unescaped(value: str) -> str:
    return value.replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"')


def _is_own(file: str) -> bool:
    return not any(part in file for part in _LIBRARY_FOLDERS)


def _short(place: str) -> str:
    return "/".join(place.split("/")[-2:]).removeprefix("./")


def _go(line: str, report: Sequence[str]) -> _Reading:
    found = _GO_MESSAGE.search(line)
    message = found[1] if found else line
    quoted = _QUOTED.match(message)
    message = _unescaped(quoted[1]) if quoted else re.split(r'\t|","|" \w+=| \[recovered', message)[0]
    return message.partition("\n")[0], _go_frames(report)


def _go_frames(report: Sequence[str]) -> list[_Frame]:
    """Those of the first stack, below the functions that handled the panic."""
    frames: list[_Frame] = []
    latest = _LINES_BEFORE_A_STACK  # at which the next frame may come
    for index in range(1, len(report)):
        place = _GO_PLACE.match(report[index])
        if index > latest:
            break
        if not place:
            continue
        latest = index + 2
        name = re.sub(r"\([^()]*\)$|^created by | in goroutine \d+$", "", report[index - 1].strip())
        if name in ("panic", "runtime.gopanic"):
            frames.clear()
        elif not _GO_STANDARD_LIBRARY.match(name):
            function = re.sub(r"(\.(func|gowrap|deferwrap)?\d+|-range\d+)+$", "", name.rpartition("/")[2])
            frames.append(_Frame(function, _short(place[1]), _is_own(place[1])))
    return frames


def _race(report: Sequence[str]) -> _Reading:
    """Either of the two accesses may be told first, so their order must not choose the function."""
    accesses = [_own(_go_frames(block.splitlines())) for block in "\n".join(report).split("\n\n")[:2]]
    accesses = sorted(each for each in accesses if each.function)
    message = "it races with {} ({})".format(*accesses[1]) if len(accesses) > 1 else ""
    return message, accesses[:1]


def _rust(report: Sequence[str]) -> _Reading | None:
    """Without RUST_BACKTRACE there is only a file, which then stands for the function."""
    found = _RUST_PANIC.search(report[0])
    if not found:
        return None
    frames = []
    own_lines = "\n".join(report[1:]).partition("panicked at")[0]
    for function, place in _RUST_FRAME.findall(own_lines):
        if _is_own(place):
            frames.append(_Frame(function.replace("::{{closure}}", ""), _short(place), is_own=True))
    place = _short(found["place"])
    frames.append(_Frame(place.rpartition(":")[0], place, _is_own(found["place"])))
    return found["message"] or "".join(report[1:2]), frames


def _python(report: Sequence[str]) -> _Reading | None:
    """Of chained exceptions, the last is the one that got away."""
    start = next((index for index, line in enumerate(report) if line.startswith(_TRACEBACK)), None)
    if start is None:
        return None
    message, frames = "", list[_Frame]()
    for line in filter(str.strip, report[start + 1 :]):
        frame = _PYTHON_FRAME.match(line)
        if line.startswith(_CHAINED):
            message, frames = "", []
        elif frame and not message:
            frames.insert(
                0, _Frame(frame["function"], f"{_short(frame['file'])}:{frame['line']}", _is_own(frame["file"]))
            )
        elif not message and not line[0].isspace() and not line.startswith(_TRACEBACK):
            message = line
    return message, frames


def _java(report: Sequence[str]) -> _Reading | None:
    """The last "Caused by" is the root of it."""
    message, frames = "", list[_Frame]()
    for line in report:
        frame, exception = _JAVA_FRAME.match(line), _JAVA_EXCEPTION.search(line)
        if frame and message:
            name = frame["function"]
            function = re.sub(r"lambda\$|\$\d+", "", ".".join(name.split(".")[-2:]))
            frames.append(_Frame(function, frame["place"], not name.startswith(_JAVA_LIBRARIES)))
        elif exception and (not frames or line.startswith("Caused by: ")):
            message, frames = exception[0], []
        elif frames and not line[:1].isspace():
            break
    return (message, frames) if message else None

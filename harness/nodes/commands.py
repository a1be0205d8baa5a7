"""Answers the commands that `exec` sends to a pod by the test's rules, and tells what went without an answer."""

from dataclasses import dataclass

from harness.nodes.rulebook import Rulebook
from harness.timeline.entries import Command, LogRequest, Version
from harness.timeline.recorder import Recorder
from harness.timeline.timeline import Timeline

NOT_FOUND_CODE = 127  # as from a shell that lacks the program
# A command reads its input to the end. Older clients can't signal the end, so this much silence counts as one.
INPUT_PATIENCE = 2
LOG_RULE = 'kube.pods().will_log("...")'
_LONGEST_MATCH = 120


@dataclass(frozen=True)
class Answer:
    """What a command prints, and how it exits."""

    stdout: bytes
    stderr: bytes
    code: int


class Commands:
    """The one place that answers commands, for both kinds of node. It puts each on the timeline."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def answer(self, pod: Version, container: str, words: list[str], rules: Rulebook) -> Answer:
        text = " ".join(words)
        rule = rules.answering(text)
        if rule:
            answer = Answer(rule.stdout, rule.stderr, rule.code)
        else:
            complaint = f"kube-harness: no rule answers this command. Add {_answer_rule(text)}\n"
            answer = Answer(b"", complaint.encode(), NOT_FOUND_CODE)
        timeline = self._recorder.timeline
        place = pod.namespace, pod.name, pod.uid, container
        timeline.add(Command(timeline.now(), *place, text, answer.code, is_answered=rule is not None))
        return answer


def unanswered(timeline: Timeline) -> list[Command | LogRequest]:
    """The commands, and the requests for a log, that no rule answered when they were last sent."""
    latest: dict[tuple[str, ...], Command | LogRequest] = {}
    for command in timeline.of(Command):
        latest[(command.text,)] = command
    for request in timeline.of(LogRequest):
        latest[request.namespace, request.pod, request.container] = request
    return [each for each in latest.values() if not each.is_answered]


def rule_for(asked: Command | LogRequest) -> str:
    """The line of a test that would answer it."""
    return _answer_rule(asked.text) if isinstance(asked, Command) else LOG_RULE


def _answer_rule(command: str) -> str:
    """The start of a long command is enough to match it."""
    start = command.partition("\n")[0][:_LONGEST_MATCH]
    return f"kube.pods().will_answer({start!r})"

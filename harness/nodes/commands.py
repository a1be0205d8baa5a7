"""Answers the commands that `exec` sends to a pod, by the test's rules. Both kinds of node ask here."""

from dataclasses import dataclass

from harness.nodes.rulebook import Rulebook
from harness.timeline.entries import Command, Version
from harness.timeline.recorder import Recorder

NOT_FOUND_CODE = 127  # as from a shell that lacks the program
# A command reads its input to the end. Older clients can't signal the end, so this much silence counts as one.
INPUT_PATIENCE = 2
_LONGEST_MATCH = 120


@dataclass(frozen=True)
class Answer:
    stdout: bytes
    stderr: bytes
    code: int


class Commands:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def answer(self, pod: Version, container: str, words: list[str], rules: Rulebook) -> Answer:
        text = " ".join(words)
        rule = rules.answering(text)
        if rule:
            answer = Answer(rule.stdout, rule.stderr, rule.code)
        else:
            complaint = f"kube-harness: no rule answers this command. Add {rule_for(text)}\n"
            answer = Answer(b"", complaint.encode(), NOT_FOUND_CODE)
        timeline = self._recorder.timeline
        place = pod.namespace, pod.name, pod.uid, container
        timeline.add(Command(timeline.now(), *place, text, answer.code, is_answered=rule is not None))
        return answer


def rule_for(command: str) -> str:
    """The line of a test that would answer a command. The start of a long one is enough to match it."""
    start = command.partition("\n")[0][:_LONGEST_MATCH]
    return f"kube.pods().will_answer({start!r})"

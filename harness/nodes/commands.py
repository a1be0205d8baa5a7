"""Answers the commands that `exec` sends to a pod, by the test's rules. Both kinds of node ask here."""

from dataclasses import dataclass

from harness.nodes.rulebook import Rulebook
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

NOT_FOUND_CODE = 127  # as from a shell that lacks the program
# A command reads its input to the end. Older clients can't signal the end, so this much silence counts as one.
INPUT_PATIENCE = 2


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
            return Answer(rule.stdout, rule.stderr, rule.code)
        cure = f"kube.pods().will_answer({text!r})"
        complaint = f"kube-harness: no rule answers this command in {pod.title}. Add {cure}\n"
        return Answer(b"", complaint.encode(), NOT_FOUND_CODE)

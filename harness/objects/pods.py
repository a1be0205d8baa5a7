"""A collection of pods, and the standing rules that reach pods before a test could."""

import functools
import os
import reprlib
from collections.abc import Callable, Mapping

from harness.api import names
from harness.api.client import Object
from harness.arguments import require, require_json
from harness.arguments import seconds as checked_seconds
from harness.errors import HarnessError
from harness.network import standing
from harness.network.programs import Command, check_command
from harness.network.routes import Routes
from harness.network.serving import ServeRule
from harness.nodes.protocol import PodRule
from harness.nodes.reporting import Annotation, annotate, set_owner_status
from harness.nodes.simulated.holds import WAITS
from harness.objects.collection import Collection
from harness.objects.pod import Pod, check_exit_code
from harness.objects.subject import Context
from harness.timeline.entries import Version

__tracebackhide__ = True


class StandingRule:
    """In force until it is cancelled or the test ends. If it never acts, the test fails."""

    def __init__(self, context: Context, remove: Callable[[], None], title: str) -> None:
        self._context, self._remove, self._title = context, remove, title

    def __repr__(self) -> str:
        return self._title

    def cancel(self) -> None:
        with self._context.recording.timeline.step(f"cancel: {self}"):
            self._remove()


class Pods(Collection[Pod]):
    def will_exit(self, code: int, after: float = 0, container: str | None = None) -> StandingRule:
        """Each container exits once it has run for `after` seconds. At 0, a new pod is never Ready.

        `container` picks one container, and is the way to fail an init container.
        """
        check_exit_code(code)
        require("container", container, str | None)
        rule = PodRule("exit", self._selects, code, checked_seconds("after", after), container)
        return self._stand(rule, f"will exit with {code}" + (f" after {after:g} s" if after else ""))

    def will_stay_unready(self) -> StandingRule:
        """They run but fail their readiness probes, until `set_ready(True)` or `cancel()`."""
        return self._stand(PodRule("stay unready", self._selects), "will stay unready")

    def will_exit_when_stopped(self, code: int) -> StandingRule:
        """They answer SIGTERM with this code instead of 143."""
        check_exit_code(code)
        return self._stand(PodRule("exit when stopped", self._selects, code), f"will exit with {code} when stopped")

    def will_stop_slowly(self, seconds: float) -> StandingRule:
        """Once deleted, they stay Terminating for so long, or until their grace period ends and they are killed."""
        rule = PodRule("stop slowly", self._selects, after=checked_seconds("seconds", seconds, zero=False))
        return self._stand(rule, f"will take {seconds:g} s to stop")

    def will_wait(self, reason: str) -> StandingRule:
        """Their containers don't start, for a reason such as "ImagePullBackOff", until `cancel()`."""
        if not isinstance(reason, str) or reason not in WAITS:
            raise HarnessError(f"will_wait({reason!r}) takes a reason that a kubelet gives: {', '.join(WAITS)}.")
        return self._stand(PodRule("wait", self._selects, reason=reason), f"will wait with {reason}")

    def will_log(self, text: str | bytes, container: str | None = None) -> StandingRule:
        """Their containers print this as they start, or now if they run already. Each rule adds to the log.

        `will_log("")` gives them an empty log. It promises nothing, so it may go unused.
        """
        require("container", container, str | None)
        output = _output("text", text)
        if output and not output.endswith(b"\n"):
            output += b"\n"  # a runtime keeps an unfinished line back
        rule = PodRule("log", self._selects, container=container, stdout=output)
        return self._stand(rule, f"will log {reprlib.repr(text)}", must_act=bool(text))

    def will_answer(
        self, match: str, stdout: str | bytes = "", stderr: str | bytes = "", exit: int = 0
    ) -> StandingRule:
        """They answer each `exec` whose words, joined by spaces, contain `match`. The last rule that matches wins.

        `will_answer("")` lets any command succeed. It promises nothing, so it alone may go unused.
        """
        require("match", match, str, example='will_answer("pg_isready", stdout="accepting connections")')
        check_exit_code(exit)
        rule = PodRule("answer", self._selects, exit, match=match)
        rule.stdout, rule.stderr = _output("stdout", stdout), _output("stderr", stderr)
        promise = f"will answer {repr(match) if match else 'any command'}" + (f" with {exit}" if exit else "")
        return self._stand(rule, promise, must_act=bool(match or exit))

    def will_serve(self, port: int, routes: Routes, *, tls: str | None = None, optional: bool = False) -> StandingRule:
        """They answer HTTP and HTTPS on this port, at their addresses and through their Services.

        `tls` names the Secret whose certificate they serve. An `optional` rule may go unused.
        """
        promise, namespace = f"will serve port {port}", self._recording.namespace
        serving = ServeRule(
            title=f"{self} {promise}", port=port, routes=routes, namespace=namespace, tls=tls, handle_of=self._handle_of
        )
        program = functools.partial(standing.serve_in_pod, self._context.cluster.network, serving)
        return self._stand_in_for(PodRule("run", self._selects, program=program), promise, optional)

    def will_run(self, command: Command, *, container: str | None = None, optional: bool = False) -> StandingRule:
        """Each runs this program of this machine's in place of its first container, or of `container`.

        `command` may be a function that is given the pod as a dict. An `optional` rule may go unused.
        """
        network = self._context.cluster.network
        require("container", container, str | None)
        check_command(command, network.root, must_exist=not network.nodes.runs_images)
        promise = f"will run {'a program' if callable(command) else os.fspath(command[0])}"
        program = functools.partial(standing.run_in_pod, network, f"{self} {promise}", command)
        return self._stand_in_for(
            PodRule("run", self._selects, container=container, program=program), promise, optional
        )

    def will_annotate(self, annotations: Mapping[str, Annotation], *, optional: bool = False) -> StandingRule:
        """An agent inside each sets these annotations on it. An `optional` rule may go unused.

        A value may be {"volume": NAME, "key": FILE, "field": "a.b"}, to follow what a mounted file holds.
        """
        require("annotations", annotations, dict[str, str | dict[str, str]])
        for key, value in annotations.items():
            if not isinstance(value, str) and value.keys() - {"field"} != {"volume", "key"}:
                raise HarnessError(f'annotations[{key!r}] must be text, or have "volume", "key" and perhaps "field".')
            if problem := names.label_problem(key, None):
                raise HarnessError(f"will_annotate: {problem}.")
        cluster = self._context.cluster
        program = functools.partial(annotate, cluster.api, cluster.recorder, annotations)
        return self._stand_in_for(PodRule("run", self._selects, program=program), "will annotate themselves", optional)

    def will_set_owner_status(self, status: Object, *, optional: bool = False) -> StandingRule:
        """As each starts, an agent inside merges this into its topmost owner's status. `{pod}` is the pod's name."""
        require("status", status, dict, '{"primary": "{pod}"}')
        require_json("status", status)
        cluster = self._context.cluster
        rule = PodRule(
            "run", self._selects, program=functools.partial(set_owner_status, cluster.api, cluster.recorder, status)
        )
        return self._stand_in_for(rule, "will set their owner's status", optional)

    def _stand_in_for(self, rule: PodRule, promise: str, optional: bool) -> StandingRule:
        """Where pods run their own images, an optional rule leaves the answering to them."""
        require("optional", optional, bool)
        if optional and self._context.cluster.nodes.runs_images:
            return StandingRule(self._context, lambda: None, f"{self} {promise}")
        return self._stand(rule, promise, must_act=not optional)

    def _handle_of(self, pod: Version) -> Pod:
        return Pod(self._context, pod.resource, pod.namespace, pod.name, pod.uid)

    def _stand(self, rule: PodRule, promise: str, *, must_act: bool = True) -> StandingRule:
        title, timeline = f"{self} {promise}", self._recording.timeline
        with timeline.step(title):
            self._catch_up()
            self._context.cluster.nodes.add_rule(rule)
            self._catch_up()
        if must_act:
            timeline.owe(lambda: None if rule.fired else f'The standing rule "{title}" never acted on a pod.')
        return StandingRule(self._context, lambda: self._context.cluster.nodes.remove_rule(rule), title)

    def _selects(self, version: Version) -> bool:
        """Runs on the nodes' threads, where an error in the user's filter would be lost."""
        try:
            return bool(self._query.selector(waiting=True, patient=False)(version))
        except Exception as error:
            cause = str(error) if isinstance(error, HarnessError) else repr(error)
            self._recording.timeline.owe(lambda: f"A standing rule could not tell whether {self} has a pod: {cause}")
            return False


def selector_of(pods: Pod | Pods) -> Callable[[Version], bool]:
    """Whether a pod is one of these. A namesake of a single pod is, since it takes its place."""
    if isinstance(pods, Pods):
        return pods._selects
    return lambda pod: (pod.namespace, pod.name) == (pods._namespace, pods.name)


def _output(name: str, value: str | bytes) -> bytes:
    require(name, value, str | bytes)
    return value.encode(errors="replace") if isinstance(value, str) else value

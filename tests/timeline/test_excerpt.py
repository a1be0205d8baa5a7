"""Which lines a failure shows, and how they read."""

import itertools
import math

import pytest

from harness import expect
from harness.api.discovery import NODES, PODS, Resource
from harness.errors import ExpectationFailed
from harness.host.redaction import learn, redact
from harness.timeline.entries import HARNESS, TEST, Command, Gap, Lifecycle, Request, Step, Version, Write
from harness.timeline.excerpt import excerpt, learn_names
from harness.timeline.focus import Focus
from harness.timeline.rows import rows_of
from harness.timeline.timeline import Timeline
from tests.support.objects import config_map

WIDGETS = Resource("test.example", "v1", "widgets", "Widget", namespaced=True)
ROLES = Resource("rbac.authorization.k8s.io", "v1", "clusterroles", "ClusterRole", namespaced=False)


class Story:
    """Writes a timeline, a tenth of a second for each entry."""

    def __init__(self):
        self.timeline = Timeline()
        self.timeline.scope.add("own")
        self.timeline.scope.add("other")
        self._ticks = itertools.count(1)
        self.revision = 0

    def now(self):
        return next(self._ticks) / 10

    def step(self, text):
        self.timeline.add(Step(self.now(), text))

    def version(self, name, kind=WIDGETS, namespace="own", uid=None, deleted=False, **fields):
        self.revision += 1
        meta = {"name": name, "uid": uid or name, "resourceVersion": str(self.revision)}
        content = {"metadata": meta | ({"namespace": namespace} if kind.namespaced else {})} | fields
        self.timeline.add(Version.of(self.now(), kind, content, deleted=deleted))

    def request(self, verb, name, code=200, actor="controller", **more):
        call = {"verb": verb, "resource": "widgets", "group": WIDGETS.group, "namespace": "own", "name": name}
        self.timeline.add(Request(at=self.now(), actor=actor, code=code, **call, **more))

    def lines(self, pattern=None, around=math.inf):
        focus = Focus(["a"], pattern) if pattern else None
        return [" ".join(line.split()) for line in excerpt(self.timeline, "own", around, focus).splitlines()]


@pytest.fixture
def story():
    return Story()


def test_repeats_are_folded_even_when_they_take_turns(story):
    story.step("apply Widget/a")
    for _ in range(700):
        story.request("update", "x", 422, message="invalid")
        story.request("update", "y", 422, actor="scaler", message="invalid")
    assert story.lines() == [
        "+0.10 test apply Widget/a",
        "+140.00 controller update widgets x → 422 invalid (700 times since +0.20)",
        "+140.10 scaler update widgets y → 422 invalid (700 times since +0.30)",
    ]


def test_many_similar_lines_stand_as_one(story):
    story.step("scale up")
    for number in range(50):
        story.version(f"web-{number}", PODS)
    assert story.lines()[1:] == ["+5.10 Pod/web-49 created (49 more like it since +0.20)"]


def test_start_up_is_left_out_but_not_its_refusals(story):
    story.timeline.add(Step(story.now(), "install and start the controller", until=0.55, actor=HARNESS))
    story.timeline.add(Lifecycle(story.now(), "start"))
    story.version("default")
    story.request("create", "default", 201)
    story.request("list", "", 403)
    story.step("apply Widget/a")
    story.version("admin", ROLES)  # the control plane may still be starting
    assert story.lines() == ["+0.50 controller list widgets → 403", "+0.60 test apply Widget/a"]


@pytest.mark.parametrize("has_a_controller", [False, True])
def test_removing_an_earlier_tests_controller_is_start_up_too(story, has_a_controller):
    story.timeline.add(Step(story.now(), "end an earlier test's controller", until=0.15, actor=HARNESS))
    story.version("old", deleted=True)
    story.timeline.add(Gap(0.2, WIDGETS, frozenset()))
    if has_a_controller:
        story.timeline.add(Step(story.now(), "install and start the controller", until=0.55, actor=HARNESS))
        story.timeline.add(Lifecycle(story.now(), "start"))
        story.request("create", "default", 201)
    story.step("go")
    assert [line[6:] for line in story.lines()] == ["test go"]


def test_start_up_ends_at_a_write_of_the_test_that_has_no_step(story):
    story.timeline.add(Write(at=story.now(), actor=TEST, code=201, verb="create", resource="widgets"))
    story.request("update", "a")
    story.step("expect")
    assert story.lines() == ["+0.20 controller update widgets a → 200", "+0.30 test expect"]


def test_what_came_of_the_subject_just_after_the_failure_is_not_folded_away(story):
    story.step("go")
    for state in "new", "bad", "healed", *"abcdef":
        story.version("a", state=state)
    lines = story.lines({"state": "bad"}, around=0.3)
    assert lines[2:4] == ["+0.30 Widget/a state new → bad", "+0.40 Widget/a state bad → healed"]
    assert len(lines) == 7


def test_the_name_of_a_container_or_an_actor_is_readable_though_a_secret_holds_it(story):
    for value in "quillsdb", "preparer", "tallyman":
        learn(value)
    story.step("go")
    story.version("db", PODS, spec={"containers": [{"name": "quillsdb"}], "initContainers": [{"name": "preparer"}]})
    story.timeline.add(Lifecycle(story.now(), "death", "tallyman"))
    story.timeline.add(Command(story.now(), "own", "db", "db", "quillsdb", "ls preparer", 0, is_answered=True))
    learn_names(story.timeline)
    assert story.lines()[2:] == [
        "+0.30 tallyman exits unasked",
        "+0.40 cluster exec in Pod/db (quillsdb): ls preparer → exit 0",
    ]
    assert redact("password=quillsdb") == "password=[redacted]"


def test_no_row_is_blank_or_only_a_heartbeat(story):
    story.version("n", NODES, status={"lastHeartbeatTime": "1"})
    story.version("a")
    story.step("wait")
    story.version("a")
    story.version("n", NODES, status={"lastHeartbeatTime": "2"})
    story.version("a", spec={"text": ""})
    assert story.lines() == ["+0.30 test wait", '+0.60 Widget/a spec.text nothing → ""']


@pytest.mark.parametrize("pattern", [{"status": {"deep": {"phase": "Up"}}}, lambda a: a["status"]["deep"]["phase"]])
def test_the_expected_field_comes_first_however_much_happened_since(story, pattern):
    story.step("apply Widget/a")
    story.version("a", status={"count": 1, "deep": {"phase": "New"}})
    story.version("a", status={"count": 2, "deep": {"phase": "Down"}})
    for number in range(30):
        story.request("update", "x", 400 + number)
    lines = story.lines(pattern)
    assert lines[2:4] == [
        "+0.30 Widget/a status.deep.phase New → Down, status.count 1 → 2",
        "… lines left out up to here: 19",
    ]
    assert len(lines) == 15


def test_a_long_value_shows_the_part_that_differs_and_another_namespace_is_named(story):
    story.step("go")
    for port in 80, 443:
        story.version("a", namespace="other", data=f"{'x' * 500} port={port}")
    assert story.lines()[-1] == f"+0.30 Widget/a in other data …{'x' * 14} port=80 → …{'x' * 14} port=443"


def test_a_write_comes_before_its_effect_even_if_its_reply_came_later(story):
    story.step("go")
    for uid in "first", "namesake":
        story.version("a", uid=uid)
        story.request("create", "a", 201, uid=uid, revision=story.revision, creates=True)
        story.version("a", uid=uid, deleted=True)
        story.request("delete", "a")
    rows = rows_of(story.timeline)[1:]
    assert [row.text.split()[0] for row in rows] == ["create", "created", "delete", "deleted"] * 2
    assert [row.cause for row in rows[1::2]] == [row.entry for row in rows[::2]]
    assert [row.at for row in rows] == sorted(row.at for row in rows)


def test_an_expectation_gives_its_fields_to_the_excerpt(kube):
    settings = kube.apply(config_map() | {"data": {"a": "1", "z": "1"}})
    with pytest.raises(ExpectationFailed) as waited:
        settings.patch({"data": {"a": "2", "z": "2"}})
        expect(settings).to_match({"data": {"z": "3"}}, timeout=0)
    with pytest.raises(ExpectationFailed) as held, expect(settings).always(lambda each: each["data"]["z"] == "2"):
        settings.patch({"data": {"a": "4", "z": "4"}})
    assert "data.z 1 → 2, data.a 1 → 2" in str(waited.value)
    assert "data.z 2 → 4, data.a 2 → 4" in str(held.value)

"""How many cases run at once, on machines that exist only as numbers."""

import pytest

from harness.faults.outline import Outline
from harness.search import load
from harness.search.exchange import Done
from harness.search.progress import status
from tests.support.agendas import agenda_of
from tests.support.results import result

GIB = 2**30


class Model:
    """Each job takes a share of one core, each worker takes 1 GiB, and others take cores of their own."""

    def __init__(self, monkeypatch, cores=2, share=0.25, memory=64, others=0):
        self.cores, self.share, self.memory, self.others = cores, share, memory, others
        self._now = 0
        monkeypatch.setattr(load.time, "monotonic", lambda: self._now)
        self.governor = load.Governor(self)

    def load(self, seconds):
        return min(1, (self.governor.width * self.share + self.others) / self.cores)

    def free_memory(self):
        return (self.memory - self.governor.width) * GIB

    def width_after(self, seconds):
        for _ in range(seconds):
            self._now += 1
            self.governor.adjust(self.governor.width, GIB)
        return self.governor.width


@pytest.mark.parametrize(
    ("machine", "width"),
    [({}, 7), ({"share": 0.01}, 12), ({"memory": 4}, 3), ({"memory": 0}, 1), ({"others": 2}, 1)],
)
def test_the_width_follows_processors_and_memory(monkeypatch, machine, width):
    model = Model(monkeypatch, **machine)
    assert model.width_after(59) == width


def test_many_cores_are_filled_in_a_few_steps(monkeypatch):
    assert Model(monkeypatch, cores=16).width_after(12) == 32


def test_it_gives_way_to_other_work_unless_the_user_chose_the_number(monkeypatch):
    model = Model(monkeypatch)
    model.width_after(60)
    model.others = 1.5
    assert model.width_after(60) <= 2

    model.governor.fix(5)
    model.governor.limit(1)
    assert model.width_after(60) == 5


def test_workers_end_when_memory_runs_short_and_do_not_come_back(monkeypatch):
    model = Model(monkeypatch)
    assert model.width_after(59) == 7 and not model.governor.sheds_one_of(7)

    model.memory = 5
    while model.governor.sheds_one_of(model.governor.width):
        pass
    model.memory = 64
    assert model.width_after(59) == 4

    model.memory = 0
    assert not model.governor.sheds_one_of(1)


def test_an_alarm_is_confirmed_on_a_machine_at_ease_or_alone(monkeypatch):
    model = Model(monkeypatch, share=0)
    model.governor.fix(8)

    def may_start(after):
        model._now += after
        return model.governor.has_room(3, is_easing=True)

    assert [may_start(after) for after in (1, 0, 1)] == [True, False, True]  # the last one's load must show first
    model.others = 1.8
    assert not may_start(1) and model.governor.has_room(0, is_easing=True)
    assert model.governor.has_room(7, is_easing=False)


def test_a_containers_limits_count(monkeypatch, tmp_path):
    files = {"cpu.max": "50000 100000", "cpu.stat": "usage_usec 7", "memory.max": "3000", "memory.stat": "anon 1000"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(load, "_CGROUP", tmp_path)
    assert (load.Machine().cores, load.Machine().free_memory()) == (0.5, 2000)

    (tmp_path / "cpu.max").write_text("max 100000")
    (tmp_path / "memory.max").write_text("max")
    assert load.Machine().cores >= 1 and load.Machine().free_memory() > 2000


def test_the_time_left_comes_from_the_cases_so_far_and_the_budget():
    agenda = agenda_of(["fail"])
    assert status(agenda, 2, None) == "clean runs: 0 of 1 tests, 2 at once"
    agenda.finish(agenda.take(None, 2), Done([], [Outline(actions={"create pods": 61}, seconds=1)]))
    agenda.finish(agenda.take(None, 2), Done([result(1)]), seconds=6)

    assert status(agenda, 2, None) == "cases: 1 of 61, 2 at once, about 3 min left"
    assert status(agenda, 2, 30) == "cases: 1 of 61, 2 at once, about 30 s left"

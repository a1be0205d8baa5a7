import itertools

import pytest

from harness import HarnessError, expect


def test_a_function_is_called_until_its_result_matches(kube):
    calls = itertools.count()

    def metrics():
        if next(calls) == 0:
            raise ConnectionRefusedError
        return {"ready": True, "queue": [1, 2]}

    expect(metrics).to_match({"queue": [2]})
    assert next(calls) == 2
    expect(lambda: 200).to_match(200, timeout=0)
    expect(lambda: "up 1").to_match(lambda text: "up" in text, timeout=0)


def test_a_failure_gives_the_last_result_or_error(kube):
    with pytest.raises(AssertionError, match=r"result\.ready: expected true, got false"):
        expect(lambda: {"ready": False}).to_match({"ready": True}, timeout=0)
    with pytest.raises(AssertionError, match="it returned None"):
        expect(lambda: None).to_match({"error": None}, timeout=0)
    with pytest.raises(AssertionError, match="it raised ZeroDivisionError"):
        expect(lambda: 1 / 0).to_match(None, timeout=0)


def test_mistakes_are_not_waited_out(kube):
    with pytest.raises(AttributeError):
        expect(lambda: "text".jsn()).to_match(1)
    with pytest.raises(HarnessError, match="takes only to_match"):
        expect(lambda: 1).never(2)
    with pytest.raises(HarnessError, match="must take no argument"):
        expect(lambda one: 1)
    with pytest.raises(HarnessError, match="function inside a dict"):
        expect(dict).to_match({"a": [len]})


def test_it_needs_a_test_with_a_cluster():
    with pytest.raises(HarnessError, match="works in a test that uses `kube`"):
        expect(lambda: 1)

"""`never` passes on whatever the server can't return, so each such pattern is understood or refused."""

import datetime
import re

import pytest

from harness import HarnessError, expect
from tests.support.objects import pod


def limits(**amounts):
    return {"spec": {"containers": [{"resources": {"limits": amounts}}]}}


def gauge(status=None, **spec):
    metadata = {"name": "one"}
    content = {"apiVersion": "test.example/v1", "kind": "Gauge", "metadata": metadata, "spec": {"unit": "bar"} | spec}
    return content | ({"status": status} if status else {})


def assert_never_fails(subject, pattern, why="matched"):
    with pytest.raises(AssertionError, match=why), expect(subject).never(pattern):
        pass


def assert_never_passes(subject, pattern):
    with expect(subject).never(pattern):
        pass


def test_quantities_compare_by_value(cluster, kube):
    content = pod(cluster)
    content["spec"]["containers"][0]["resources"] = {"limits": {"memory": "1024Mi", "cpu": "0.5"}}
    one = kube.apply(content)
    for same in limits(memory="1024Mi"), limits(memory=2**30), limits(cpu=0.5), limits(cpu="5e-1"):
        assert_never_fails(one, same)
        expect(one).to_match(same, timeout=0)
        assert list(kube.pods().where(same)) == [one]
    assert_never_passes(one, limits(memory="1G"))


def test_a_secret_is_matched_by_its_plain_text_and_never_shown(kube):
    data = {"phrase": "change me!", "word": "changeme"}
    secret = kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data})
    expect(secret).to_match({"stringData": data}, timeout=0)
    assert_never_fails(secret, {"stringData": data})
    assert_never_passes(secret, {"stringData": {"word": "another"}})

    assert_never_fails(secret, {"data": {"word": "changeme"}}, "gives it in base64")  # valid base64 by chance
    with pytest.raises(AssertionError, match="did not match"):
        expect(secret).to_match({"data": {"word": "changeme"}}, timeout=0)
    with pytest.raises(HarnessError, match="write stringData") as refusal:
        expect(secret).never({"data": {"phrase": "change me!"}})
    assert "change me" not in str(refusal.value)


def test_an_empty_string_that_go_leaves_out(cluster, kube):
    unplaced = kube.apply(pod(cluster, nodeSelector={"no": "where"}))
    assert_never_fails(unplaced, {"spec": {"nodeName": ""}}, "leaves out")
    assert_never_passes(unplaced, {"metadata": {"labels": {"role": ""}}})


def test_what_no_built_in_object_can_hold(kube):
    cases = [
        ("Pod", {"status": {"phase": "running"}}, "is one of 'Failed', 'Pending', 'Running'"),
        ("Pod", limits(memory=lambda value: True), "a function inside a dict"),
        ("Pod", limits(memory="1GB"), "is a quantity"),
        ("Pod", limits(memory=True), "of type quantity"),
        ("Pod", {"status": {"startTime": "2030-01-01"}}, "is a time"),
        ("Pod", {"status": {"startTime": datetime.datetime.now()}}, "never returns a datetime"),
        ("Pod", {"spec": {"priority": 1.5}}, "of type integer"),
        ("Pod", {"spec": {"priority": 2**40}}, "cannot hold such a number"),
        ("Pod", {"spec": {"containers": [None]}}, "no null items"),
        ("Pod", {"kind": "Deployment"}, "is 'Pod' here"),
        ("Pod", {"metadata": {"name": "Web_1"}}, "not the name of an object"),
        ("Pod", {"metadata": {"namespace": "default"}}, "in the namespace 'default'"),
        ("Pod", {"metadata": {"labels": {"app": "web-*"}}}, "not a label's value"),
        ("Deployment", {"spec": {"selector": {"matchLabels": {"app=web": ""}}}}, "not a label's key"),
        ("Service", {"spec": {"ports": [{"targetPort": "80"}]}}, "without quotes"),
        ("Service", {"spec": {"ports": [{"targetPort": True}]}}, "of type integer or string"),
        ("Service", {"spec": {"ports": [{"protocol": None}]}}, "has a default"),
        ("ConfigMap", {"binaryData": {"a": "plain text"}}, "is in base64"),
        ("ConfigMap", {"data": {1: "a"}}, "Write it as a string"),
        ("ConfigMap", lambda: True, "must take one argument"),
    ]
    for kind, pattern, message in cases:
        with pytest.raises(HarnessError, match=re.escape(message)):
            expect(kube.list(kind)).never(pattern)


def test_a_custom_kind(kube):
    crd = kube.get("CustomResourceDefinition", "gauges.test.example")
    refused = [
        ({"mode": "fast"}, "is one of 'Fast', 'Slow'"),
        ({"mode": None}, "has a default"),
        ({"unit": None}, "is required"),
        ({"unit": "BAR"}, "fits the regular expression"),
        ({"unit": "b"}, "at least 2 characters"),
        ({"unit": "b" * 9}, "at most 8 characters"),
        ({"level": 0}, "is at least 1"),
        ({"level": 10}, "is below 10"),
        ({"even": 3}, "multiple of 2"),
        ({"port": 1.5}, "of type integer or string"),
        ({"memory": "lots"}, "is a quantity"),
        ({"since": "noon"}, "is a time"),
        ({"address": "10.0.0"}, "format ipv4"),
        ({"pruned": {"a": 1}}, "the server drops 'a'"),
        ({"tags": ["a", "b", "c"]}, "at most 2 items"),
        ({"tags": ["a", "a"]}, "no two items"),
        ({"free": {"a": len}}, "a function inside a dict"),
        ({"free": {"a": {1}}}, "never returns a set"),
        ({"free": {"a": re.compile("x")}}, "never returns a Pattern"),
    ]
    for spec, message in refused:
        with pytest.raises(HarnessError, match=re.escape(message)):
            expect(kube.list("Gauge")).never({"spec": spec})
    for spec in {"letters": "é"}, {"options": {"colour": None}}, {"port": "80"}, {"level": 1}:
        assert_never_passes(kube.list("Gauge"), {"spec": spec})

    free = {"resources": {"limits": {"cpu": "1"}}, "ratio": 0.3}
    stored = {"memory": "1Gi", "since": "2030-01-01T10:00:00Z", "interval": "1m30s", "free": free, "level": 5}
    one = kube.apply(gauge({"phase": "Failed"}, **stored))
    same = [
        {"memory": "1024Mi"},
        {"since": "2030-01-01T12:00:00.5+02:00"},
        {"interval": "90s"},
        {"free": {"resources": {"limits": {"cpu": "1000m"}}}},
        {"free": {"ratio": pytest.approx(0.1 + 0.2)}},
    ]
    for spec in same:
        expect(one).to_match({"spec": spec}, timeout=0)
    for spec in {"memory": "1G"}, {"since": "2030-01-01T12:00:00Z"}, {"interval": "91s"}:
        assert_never_passes(one, {"spec": spec})
    assert_never_fails(one, {"status": {"phase": "failed"}}, "only in its capitals")

    level = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/level"
    crd.patch([{"op": "replace", "path": f"{level}/maximum", "value": 3}])
    expect(one).to_match({"spec": {"level": 5}}, timeout=0)  # it was stored under the older schema
    with pytest.raises(HarnessError, match="is below 3"):
        expect(one).never({"spec": {"level": 6}})

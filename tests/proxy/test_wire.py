import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api.calls import Call
from harness.proxy.statuses import status
from harness.proxy.wire import summarize, watch_format

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@pytest.mark.parametrize(
    ("request_line", "expected"),
    [
        ("GET /api/v1/pods", ("list", "pods", "", "", "")),
        ("GET /api/v1/pods?watch=true", ("watch", "pods", "", "", "")),
        ("GET /api/v1/pods?watch=0", ("list", "pods", "", "", "")),
        ("GET /api/v1/watch/namespaces/n/pods", ("watch", "pods", "", "n", "")),
        ("GET /api/v1/namespaces/n", ("get", "namespaces", "", "", "n")),
        ("PUT /api/v1/namespaces/n/finalize", ("update", "namespaces/finalize", "", "", "n")),
        ("DELETE /apis/batch/v1/namespaces/n/jobs", ("deletecollection", "jobs", "batch", "n", "")),
        ("PATCH /apis/batch/v1/namespaces/n/jobs/a/status", ("patch", "jobs/status", "batch", "n", "a")),
        ("GET /api/v1/nodes/a/proxy/stats/summary", ("get", "nodes/proxy", "", "", "a")),
        ("GET /apis/batch/v1", ("get", "/apis/batch/v1", "", "", "")),
    ],
)
def test_a_request_in_rbacs_words(request_line, expected):
    method, target = request_line.split()
    path, _, query = target.partition("?")
    call = Call.parse(method, path, dict([query.split("=")] if query else []))
    assert (call.verb, call.resource, call.group, call.namespace, call.name) == expected


@seeded
@given(
    st.sampled_from(["application/json", "application/vnd.kubernetes.protobuf", "application/cbor-seq"]),
    st.lists(st.text(min_size=1, max_size=200), max_size=4),
    st.lists(st.integers(0, 1500)),
)
def test_events_survive_any_chunking(content_type, messages, cuts):
    stream = watch_format(content_type)
    whole = b"".join(stream.error(status(410, Call("watch", "pods"), cause=message)) for message in messages)
    chunks = [whole[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), None])]

    events = [stream.read(event) for chunk in chunks for event in stream.split(chunk)]
    assert [(kind, about.message) for kind, about in events] == [("ERROR", message) for message in messages]


@seeded
@given(st.sampled_from([b"", b"k8s\0", b"\xd9\xd9\xf7", b"{", b'{"metadata":']), st.binary(max_size=40))
def test_an_unreadable_body_gives_no_revision_and_no_crash(start, rest):
    assert summarize(start + rest).revision == 0

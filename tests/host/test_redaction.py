import base64
import json
import urllib.parse

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.host import redaction
from harness.host.redaction import MASK, conceal, learn, learn_secret, redact
from harness.timeline.diffs import changes
from harness.timeline.patterns import mismatches, show

VALUE = 'c0rrect "horse" & bättery'
ENCODED = base64.b64encode(VALUE.encode()).decode()


@pytest.fixture(autouse=True)
def own_memory(monkeypatch):
    monkeypatch.setattr(redaction, "_known", {})
    redaction._index.cache_clear()
    yield
    redaction._index.cache_clear()


@pytest.mark.parametrize("secret", [{"data": {"a": ENCODED}}, {"stringData": {"a": VALUE}}], ids=["data", "stringData"])
@pytest.mark.parametrize(
    "spelling",
    [
        VALUE,
        ENCODED,
        json.dumps(VALUE)[1:-1],
        json.dumps(json.dumps(VALUE, ensure_ascii=False)[1:-1])[1:-1],
        repr(VALUE.encode())[2:-1],
        urllib.parse.quote(VALUE, safe=""),
        " ".join(map(str, VALUE.encode())),
    ],
)
def test_a_value_is_masked_however_it_is_spelt(secret, spelling):
    assert redact(f"got <{spelling}> back") != f"got <{MASK}> back"
    learn_secret(secret)
    assert redact(f"got <{spelling}> back") == f"got <{MASK}> back"


def test_what_is_left_of_a_value_that_was_cut_short_is_masked():
    learn("abcd efgh ijkl mnop")
    assert redact("assert 'abcd e...kl mnop' == 'abcd ef…") == f"assert '{MASK}...{MASK}' == '{MASK}…"
    assert redact("abcd is no secret, nor is mnop") == "abcd is no secret, nor is mnop"


def test_keys_and_tokens_are_known_by_their_shape():
    key = trustme.CA().private_key_pem.bytes().decode()
    assert set(redact(key).splitlines()) == {MASK}
    assert redact(key).count("\n") == key.count("\n")
    assert key.splitlines()[1] not in redact(json.dumps(key[:120]))
    assert redact(f"client-key-data: {base64.b64encode(key.encode()).decode()}") == f"client-key-data: {MASK}"
    assert redact("t=eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln ok") == f"t={MASK} ok"
    assert redact("Authorization: Bearer 0123456789abcdefgh") == f"Authorization: Bearer {MASK}"


def test_short_values_do_not_blot_out_words():
    learn_secret({"stringData": {"enabled": "true", "port": 80, "namespace": "kube-system"}})
    assert redact("true in kube-system on 80") == "true in kube-system on 80"


def test_a_secret_shows_which_key_differs_and_never_its_value():
    def secret(pin):
        copy = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"stringData": {"pin": pin}})}
        return conceal("secrets", {"metadata": {"annotations": copy}, "data": {"pin": pin, "same": "99"}})

    assert not mismatches(secret("12"), secret("12"))
    assert [str(each) for each in mismatches(conceal("secrets", {"data": {"pin": "12"}}), secret("34"))] == [
        f'data.pin: expected "{MASK}", got "{MASK}"'
    ]
    assert [each.path.split(".")[-1] for each in changes(secret("12"), secret("34"))][1:] == ["pin"]
    assert not any(character.isdigit() for character in show(secret("12"), 1000))


def test_memory_is_bounded_and_keeps_what_is_still_in_use():
    for number in range(5000):
        learn("the token in use")
        learn(f"value {number}")
    assert len(redaction._known) <= 2000
    assert redact("the token in use") == MASK


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("xyz \n\\é", min_size=6, max_size=30), min_size=1, max_size=3), st.text("xyz .\n"))
def test_no_value_survives_and_no_line_is_lost(values, filler):
    for value in values:
        learn(value)
    text = filler.join(["", *values, ""])
    assert not any(value in redact(text) for value in values if len(value.strip()) >= 6)
    assert redact(text).count("\n") == text.count("\n")

import base64
import json
import pprint
import random
import urllib.parse

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.host import redaction
from harness.host.redaction import (
    MASK,
    conceal,
    forget_old_values,
    learn,
    learn_name,
    learn_secret,
    redact,
    redact_all,
    redact_lines,
)
from harness.timeline.diffs import changes
from harness.timeline.patterns import mismatches, show

VALUE = 'c0rrect "horse" & bättery'
ENCODED = base64.b64encode(VALUE.encode()).decode()


@pytest.fixture(autouse=True)
def own_memory(monkeypatch):
    monkeypatch.setattr(redaction, "_memory", redaction._Memory())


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


def test_old_values_are_forgotten_between_tests_and_those_in_use_are_kept():
    for number in range(5000):
        learn("the token in use")
        learn(f"value {number}!")
    large = "0123456789" * 100_000
    learn(large)
    assert redact(f"value 0! {large}") == f"{MASK} {MASK}"
    forget_old_values()
    assert redact("the token in use, value 4999!, value 0!") == f"{MASK}, {MASK}, value 0!"
    assert MASK not in redact(large)


def test_values_that_are_nearly_alike_are_each_found():
    values = [f"user-{number:04}-password" for number in range(1000)]
    for value in values:
        learn(value)
    assert set(redact(" ".join(values)).split()) == {MASK}


@pytest.mark.parametrize("lines", [1, 600, 3000])
@pytest.mark.parametrize("spell", [str, json.dumps, repr, lambda text: repr(text.encode()), lambda text: text[-40:]])
def test_a_file_of_any_size_is_masked(lines, spell):
    file = "".join(f'url: "http://hooks/{number}"\n' for number in range(lines)) + "password: 0pen-sesame\n"
    learn(file)
    assert "sesame" not in redact(spell(file))


def test_a_password_that_was_taken_out_of_a_file_or_a_url_is_masked():
    learn("[db]\ndb_password = 0pen-sesame\n")
    learn("postgres://bob:hunter22@db:5432/shop")
    assert redact("tried 0pen-sesame and hunter22") == f"tried {MASK} and {MASK}"


@pytest.mark.parametrize("width", [30, 47, 80])
@pytest.mark.parametrize("encode", [str, str.encode])
def test_a_value_that_pytest_wrapped_is_masked_on_each_line(width, encode):
    words = [f"w0rd{number:03}" for number in range(40)]
    learn(" ".join(words))
    wrapped = pprint.pformat({"key": encode(" ".join(words))}, width=width)
    shown = redact("\n".join(f"E         + {line}" for line in wrapped.splitlines()))
    assert [word for word in words if word in shown] == []
    assert "'key'" in shown


def test_the_middle_of_a_long_token_is_masked():
    token = base64.b64encode(random.Random(1).randbytes(300)).decode()
    learn(token)
    assert {redact(f"<{token[start : start + 20]}>") for start in range(380)} == {f"<{MASK}>"}


@pytest.mark.parametrize(
    "text",
    [
        "update rabbitmqclusters/status",
        "StatefulSet/web-rabbitmq created",
        "Pod/rabbitmq",
        "spec.rabbitmq.replicas 1 → 2",
        "spec.containers[rabbitmq].image",
        "apiGroups: [rabbitmq.com]",
        "{'rabbitmq': 1}",
    ],
)
def test_an_ordinary_word_stays_in_names_and_field_paths(text):
    learn("rabbitmq")
    assert redact(text) == text


@pytest.mark.parametrize(
    "text", ["got {}.", "password={}", "amqp://bob:{}@host", "a\\n{}", "a%20{}", "\x1b[0m{}", "['{}']", "mysql -p{}"]
)
def test_an_ordinary_word_is_masked_where_it_stands_as_a_value(text):
    learn("swordfish")
    assert redact(text.format("swordfish")) == text.format(MASK)


def test_the_name_of_an_object_is_no_secret_unless_it_looks_like_one():
    for value in "shop-db-rw", "shop-db-rw.test-orders-are-kept-1a2b3c.svc", "s3cr3tt0ken":
        learn(value)
    assert redact("create services shop-db-rw") == f"create services {MASK}"
    for name in "shop-db-rw", "shop-db-rw-0", "test-orders-are-kept-1a2b3c", "s3cr3tt0ken":
        learn_name(name)
    text = "create services shop-db-rw, Pod/shop-db-rw-0 in test-orders-are-kept-1a2b3c"
    assert redact(text) == text
    assert redact("Pod/s3cr3tt0ken password: shop-db-rw") == f"Pod/{MASK} password: {MASK}"


def test_keys_are_masked_and_none_is_lost():
    for value in "t0ken-one", "t0ken-two", "password":
        learn(value)
    users = {"t0ken-one": "ann", "t0ken-two": "bob", "password": "password"}
    assert redact_all(users) == {MASK: "ann", f"{MASK} 2": "bob", "password": MASK}


def test_a_json_patch_gives_its_values_away():
    learn_secret(
        [{"op": "add", "path": "/data/a", "value": ENCODED}, {"path": "/stringData", "value": {"b": "0ther1"}}]
    )
    assert redact(f"{VALUE} 0ther1") == f"{MASK} {MASK}"


def test_a_key_is_masked_wherever_it_falls_in_a_long_log():
    key = trustme.CA().private_key_pem.bytes().decode().splitlines()
    lines = ["a line of the log", *key] * 3000
    assert list(redact_lines(lines)) == ["a line of the log", *[MASK] * len(key)] * 3000


def test_a_second_pass_changes_nothing():
    learn("redacted")
    assert redact(redact("it is redacted")) == f"it is {MASK}"


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("xyz \n\\é", min_size=6, max_size=30), min_size=1, max_size=3), st.text("xyz .\n"))
def test_no_value_survives_and_no_line_is_lost(values, filler):
    for value in values:
        learn(value)
    text = filler.join(["", *values, ""])
    assert not any(value in redact(text) for value in values if len(value.strip()) >= 6 and not value.strip().isalpha())
    assert redact(text).count("\n") == text.count("\n")

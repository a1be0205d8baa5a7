from harness.host.redaction import learn
from harness.timeline.contrast import contrast


def test_short_texts_stay_whole():
    assert contrast("Healthy", "Degraded", 60) == ("Healthy", "Degraded")


def test_long_texts_are_cut_to_where_they_differ():
    one, other = (f"{'a' * 10_000} port = {port} {'z' * 10_000}" for port in (80, 443))
    assert contrast(one, other, 60) == tuple(f"…{'a' * 12} port = {port} {'z' * 19}…" for port in (80, 443))


def test_a_text_that_only_grew_shows_its_new_end():
    assert contrast("a" * 100, "a" * 100 + "new", 60) == ("…" + "a" * 20, "…" + "a" * 20 + "new")


def test_a_secret_is_masked_before_it_is_cut():
    secret = "a sentence that is a secret, long enough to be cut at both of its ends"
    learn(secret)
    assert "both" not in "".join(contrast(f"{secret}1{'z' * 99}", f"{secret}2{'z' * 99}", 60))

import json

import pytest

from harness import HarnessError
from harness.api.kubeconfigs import current_context

CONFIG = """
current-context: staging
contexts:
  - {name: production, context: {cluster: production, user: root}}
  - {name: staging, context: {cluster: staging, user: me}}
clusters:
  - {name: production, cluster: {server: "https://production.invalid"}}
  - {name: staging, cluster: {server: "https://staging.invalid", certificate-authority: pki/ca.crt}}
users:
  - {name: root, user: {token: hunter2}}
  - {name: me, user: {exec: {command: ./login}}}
"""


def test_the_copy_has_only_the_current_context_and_works_from_anywhere(tmp_path):
    (tmp_path / "config").write_text(CONFIG)
    text = current_context(tmp_path / "config")
    assert "production" not in text and "hunter2" not in text
    copy = json.loads(text)
    assert copy["clusters"][0]["cluster"]["certificate-authority"] == str(tmp_path / "pki/ca.crt")
    assert copy["users"][0]["user"]["exec"]["command"] == str(tmp_path / "login")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read: No such file"),
        ("", "has no current context"),
        ("just words", "has no current context"),
        ("token: [hunter2", "is not valid YAML"),
        (CONFIG.replace("current-context: staging", "current-context: gone"), "use-context NAME"),
        (CONFIG.replace("https://staging", "http://staging"), "must be an https:// address"),
        (CONFIG.replace("certificate-authority:", "proxy-url:"), "has `proxy-url`"),
    ],
)
def test_a_bad_file_is_named_and_not_quoted(tmp_path, text, message):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(HarnessError, match=f"--harness-kubeconfig={tmp_path}/config.*{message}") as refusal:
        current_context(tmp_path / "config")
    assert "hunter2" not in str(refusal.value)

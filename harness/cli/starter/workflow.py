"""The GitHub workflow. It installs kube-harness by URL: on PyPI the name could be anybody's."""

import importlib.metadata
import json
from urllib.parse import urlsplit

from harness.cli.starter.project import Project

VARIABLE = "KUBE_HARNESS_URL"

_WORKFLOW = """\
name: kube-harness

on: [push, pull_request]

permissions:
  contents: read

jobs:
  e2e:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.33", "1.34"]
    env:
      # As pip takes it, such as git+https://HOST/OWNER/kube-harness@COMMIT
      <variable>: <url>
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"<steps>
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kube-harness
          key: kube-harness-${{ runner.os }}-${{ runner.arch }}-${{ matrix.kubernetes }}
      - run: pip install "${<variable>:?Set the repository variable <variable>}"
      - run: pytest e2e --harness-kubernetes=${{ matrix.kubernetes }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: timelines-${{ matrix.kubernetes }}
          path: artifacts
"""

_GO_STEP = """
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod"""


def text(project: Project) -> str:
    steps = _GO_STEP if project.go_main else ""
    if project.kopf_file:
        has_list = (project.root / "requirements.txt").is_file()
        steps = f"\n      - run: pip install {'-r requirements.txt' if has_list else 'kopf'}"
    url = json.dumps(source) if (source := installed_from()) else f"${{{{ vars.{VARIABLE} }}}}"
    return _WORKFLOW.replace("<steps>", steps).replace("<variable>", VARIABLE).replace("<url>", url)


def installed_from() -> str | None:
    """The commit that pip installed this copy from, if a runner could fetch it too."""
    try:
        record = json.loads(importlib.metadata.distribution("kube-harness").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return None
    url, vcs = urlsplit(record.get("url", "")), record.get("vcs_info")
    if not vcs or url.scheme != "https":
        return None
    without_login = url._replace(netloc=url.netloc.rpartition("@")[2])
    return f"{vcs['vcs']}+{without_login.geturl()}@{vcs['commit_id']}"

"""The GitHub workflow. It installs kube-harness by URL: on PyPI the name could be anybody's."""

import importlib.metadata
import json
from urllib.parse import urlsplit

from harness.host.tools.table import NEWEST_KUBERNETES
from harness.project.project import Project
from harness.versions import OLDEST_KUBERNETES, numbers

VARIABLE = "KUBE_HARNESS_URL"

_WORKFLOW = """\
name: kube-harness

on: [push, pull_request]

permissions:
  contents: read

jobs:
  e2e:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        kubernetes: <versions>
    env:
      # As pip takes it, such as git+https://HOST/OWNER/kube-harness@COMMIT
      <variable>: <url>
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"<steps>
      - uses: actions/cache@v5
        with:
          path: ~/.cache/kube-harness/tools
          key: kube-harness-${{ runner.os }}-${{ runner.arch }}-${{ matrix.kubernetes }}
      - run: pip install "${<variable>:?Set the repository variable <variable>}"
      - name: Allow the user namespaces in which a controller finds its pod's files
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: pytest <folder> --harness-kubernetes=${{ matrix.kubernetes }}<sweep>
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: timelines-${{ matrix.kubernetes }}
          path: artifacts
"""

_GO_STEP = """
      - uses: actions/setup-go@v6
        with:
          go-version: stable"""

_SWEEP_STEP = f"""
      - name: Run the tests again with one fault at a time
        if: matrix.kubernetes == '{NEWEST_KUBERNETES}'
        run: >-
          kube-harness sweep <folder> --harness-kubernetes=${{{{ matrix.kubernetes }}}}
          --faults all --budget 10m --markdown "$GITHUB_STEP_SUMMARY\""""


def text(project: Project, folder: str) -> str:
    steps = _GO_STEP if "Go" in project.languages else ""  # a runner comes with Rust
    url = json.dumps(source) if (source := installed_from()) else f"${{{{ vars.{VARIABLE} }}}}"
    parts = {
        "<steps>": steps,
        "<sweep>": _SWEEP_STEP if not project.is_empty else "",  # with no controller, a sweep has no case and fails
        "<versions>": json.dumps(_matrix()),
        "<variable>": VARIABLE,
        "<url>": url,
        "<folder>": folder,
    }
    workflow = _WORKFLOW
    for placeholder, part in parts.items():
        workflow = workflow.replace(placeholder, part)
    return workflow


def _matrix() -> list[str]:
    """The oldest Kubernetes that the harness runs, and the three that Kubernetes itself supports."""
    newest = numbers(NEWEST_KUBERNETES)[1]
    return [f"1.{minor}" for minor in (OLDEST_KUBERNETES[1], newest - 2, newest - 1, newest)]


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

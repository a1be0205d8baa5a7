"""The GitHub workflow. It installs kube-harness by URL: on PyPI the name could be anybody's.

The URL stands in the file, since a pull request from a fork gets neither variables nor secrets.
"""

import importlib.metadata
import json
from urllib.parse import urlsplit

from harness.host.tools.table import NEWEST_KUBERNETES
from harness.versions import OLDEST_KUBERNETES, numbers

VARIABLE = "KUBE_HARNESS_URL"

_TESTS = """\
name: kube-harness

on:
  pull_request:
  push:
    branches: [main, master]
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # As pip takes it, such as git+https://HOST/OWNER/kube-harness@COMMIT
  KUBE_HARNESS_URL: <url>

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        kubernetes: <versions>
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
<prepare>
      - run: pytest <folder> --harness-kubernetes=${{ matrix.kubernetes }}
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: timelines-${{ matrix.kubernetes }}
          path: <artifacts>
"""

_EXPLORE = """
  explore:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0
<prepare>
      - name: Explore what the pull request touches
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: kube-harness explore --budget 5m --since "$BASE" --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/restore@v5
        if: github.event_name != 'pull_request'
        with:
          path: explore.json
          key: kube-harness-explore-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kube-harness-explore-
      - name: Go on from where the last night stopped
        if: github.event_name != 'pull_request'
        run: kube-harness explore --budget 90m --json explore.json --resume --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v5
        if: always() && hashFiles('explore.json') != ''
        with:
          path: explore.json
          key: kube-harness-explore-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: explored
          path: |
            artifacts
            **/explored
"""

_PREPARE = """\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"<go>
      - uses: actions/cache@v5
        with:
          path: ~/.cache/kube-harness/tools
          key: kube-harness-tools-${{ runner.os }}-${{ runner.arch }}-<job>
      - run: pip install "${KUBE_HARNESS_URL:?Set it at the top of this workflow}"
      - name: Allow the user namespaces in which a controller finds its pod's files
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0"""

_GO = """
      - uses: actions/setup-go@v6
        with:
          go-version: stable"""


def text(folder: str, artifacts: str, *, has_controller: bool, has_go: bool) -> str:
    prepare = _PREPARE.replace("<go>", _GO if has_go else "")  # a runner comes with Rust
    workflow = _TESTS.replace("<prepare>", prepare.replace("<job>", "${{ matrix.kubernetes }}"))
    if has_controller:
        workflow += _EXPLORE.replace("<prepare>", prepare.replace("<job>", "explore"))
    workflow = workflow.replace("<versions>", json.dumps(_matrix())).replace("<artifacts>", artifacts)
    return workflow.replace("<folder>", folder).replace("<url>", json.dumps(installed_from() or ""))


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

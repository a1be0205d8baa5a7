"""`kube-harness init` in a copy of each operator's source, and then pytest, as a newcomer would."""

import subprocess
import sys


def test_what_init_writes_passes_as_it_is(checkout, go_env, pytestconfig):

    def run(*words):
        done = subprocess.run([sys.executable, "-m", *words], cwd=checkout, env=go_env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    advice = run("harness.cli", "init").splitlines()[-1]
    assert advice.startswith("Next: pytest ")
    version = pytestconfig.getoption("harness_kubernetes")
    report = run(*advice.split()[1:], "--verbose", *([f"--harness-kubernetes={version}"] if version else []))
    assert "test_the_controller_watches_the_cluster_and_is_denied_nothing PASSED" in report

"""The command, run for real on e2e/planted/shops. Those marked `planted` take minutes: `make explore`."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.search import results
from tests.support.runs import ROOT

QUICK = "--harness-recovery=4"  # this operator retries at once
ONE_CASE = "--budget 0.1 -n 1 --harness-recovery 1"
SAMPLE = "samples/shop.yaml"


@dataclass
class Shops:
    folder: Path

    def run(self, command, bug=None, **env):
        """The last --bug counts, so "" runs a replay on the fix."""
        program, *words = shlex.split(command if bug is None else f"{command} --bug={bug}")
        done = subprocess.run(
            [Path(sys.executable).with_name(program), *words],
            cwd=self.folder,
            env=os.environ | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(done.stdout)
        return done.returncode, done.stdout

    def error_of(self, words="", bug=None):
        code, said = self.run(f"kube-harness explore {words}", bug)
        assert code == 2 and "Traceback" not in said and said.count("kube-harness explore: ") == 1
        return said.partition("kube-harness explore: ")[2]

    def cases(self):
        return [each for each in results.load(self.folder / "out.json").cases.values() if each.fault]

    def change(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))


@pytest.fixture
def shops(tmp_path, pytestconfig):
    folder = shutil.copytree(ROOT / "e2e/planted/shops", tmp_path / "shops", ignore=shutil.ignore_patterns("artifacts"))
    version = pytestconfig.getoption("harness_kubernetes") or "1.34"
    (folder / "pytest.ini").write_text(f"[pytest]\nharness_kubernetes = {version}\n")
    return Shops(folder)


def test_the_first_edit_finds_a_field_that_counts_only_at_creation(shops):
    words = "--faults edit --seed 3 -n 1 --budget 0.1 --json out.json --harness-recovery 1 --bug only-at-creation"
    words += " --harness-checks strict,unused-grants"

    code, said = shops.run(f"kube-harness explore {words}")

    [case] = shops.cases()
    assert (code, case.fault, case.verdict) == (1, 'edit spec.currency="USD" Shop/corner', "alarm")
    assert 'ConfigMap/corner data.currency: "EUR", where a new object has "USD"' in said
    assert "Shop: 1 edit of 1 of its" in said and "cases by --budget" in said
    kept = (shops.folder / case.replay.split()[1]).read_text()
    assert repr(case.fault) in kept and 'harness_checks("strict")' in kept
    assert case.replay.endswith(".py --harness-recovery=1 --bug only-at-creation")


def test_a_stuck_sample_is_told_first_and_the_search_is_never_green(shops):
    shops.change(SAMPLE, "  prices:", "  extras: {till: true}\n  prices:")  # nothing answers the calls to its pod

    code, said = shops.run(f"kube-harness explore {SAMPLE} --faults fail {ONE_CASE} --json out.json")

    first = next(line for line in said.splitlines() if not line.startswith(("Exploring", "starting")))
    assert code == 2 and first.startswith("Health: Shop/corner") and "is stuck" in first
    assert "its condition Ready is False" in said and "Add to kube-harness.toml" in said
    [case] = shops.cases()
    assert case.replay.endswith(f"--harness-fault={case.fault!r} --harness-recovery=1")


def test_a_sample_is_stuck_if_all_that_shows_is_an_error_that_comes_again_and_again(shops):
    loop = "[print('ERROR no such file', flush=True) or time.sleep(0.3) for _ in range(9999)]"
    shops.change("client.py", "ERRORS = ", f"threading.Thread(target=lambda: {loop}).start()\nERRORS = ")

    code, said = shops.run(f"kube-harness explore {SAMPLE} --faults fail {ONE_CASE}")

    assert code == 2 and "is stuck" in said and "keeps trying again" in said and "ERROR no such file" in said


@pytest.mark.planted
def test_no_secret_of_the_shell_or_of_a_sample_gets_into_a_file(shops):
    pin, token = "madeUpPin0123456789", "ghp_madeUpToken0123456789"
    secret = f"{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{pin: {pin}}}}}\n---\n"
    shops.change(SAMPLE, "apiVersion:", f"{secret}apiVersion:")
    shops.change(SAMPLE, "  prices:", "  extras: {login: login}\n  prices:")
    shops.change("client.py", "ERRORS = ", 'Path("seen").write_text(repr(os.environ))\nERRORS = ')
    words = f"{SAMPLE} -n 1 -x --faults rotate --json out.json --markdown out.md {QUICK}"

    code, _ = shops.run(f"kube-harness explore {words}", "reads-secret-once", GITHUB_TOKEN=token)

    files = [shops.folder / name for name in ("seen", "out.json", "out.md", "artifacts/sweep.html")]
    files += shops.folder.glob("explored/*.py")
    assert code == 1 and len(files) == 6
    assert [each.name for each in files if pin in each.read_text() or token in each.read_text()] == []


def test_a_sample_that_the_server_refuses_is_an_error(shops):
    shops.change(SAMPLE, "image: shop:1.0", "image: shop:1.0\n  replicas: 7")

    error = shops.error_of()

    assert f"The server refuses Shop/corner from {SAMPLE}" in error and "less than or equal to 3" in error


def test_what_needs_no_cluster_is_refused_at_once(shops):
    assert "There is no missing.yaml" in shops.error_of("missing.yaml")
    (shops.folder / "broken.yaml").write_text("{")
    assert "broken.yaml" in shops.error_of("--showlocals broken.yaml").splitlines()[0]
    (shops.folder / "conftest.py").unlink()
    assert "No Go, Rust or Python program was found" in shops.error_of()
    assert not (shops.folder / "explored").exists()


@pytest.mark.planted
@pytest.mark.parametrize(
    ("bug", "sign"),
    [
        ("stale-key", "ConfigMap/corner data.price."),
        ("only-at-creation", "ConfigMap/corner data.currency"),
        ("crash", "KeyError: 'cache'"),
        ("no-rollback", "taken back"),
    ],
)
def test_a_planted_bug_gets_a_file_that_fails_on_it_and_passes_on_the_fix(shops, bug, sign):
    code, said = shops.run(f"kube-harness explore -x --json out.json {QUICK}", bug)
    assert code == 1 and sign in said
    commands = [each.replay for each in shops.cases() if each.replay.startswith("pytest explored/test_")]
    assert commands

    for command in commands:
        code, said = shops.run(command, bug)
        assert code == 1 and "1 failed, 3 clean" in said
        code, said = shops.run(command, "")
        assert code == 0 and "1 passed, 3 clean" in said


@pytest.mark.planted
def test_the_fix_raises_no_alarm_in_any_edit(shops):
    code, said = shops.run(f"kube-harness explore --faults edit --json out.json {QUICK}")

    assert code == 0 and {each.verdict for each in shops.cases()} == {"pass", "declined"}
    assert all("spec.region" in each.fault for each in shops.cases() if each.verdict == "declined")
    assert "changes no child, no status and no call" in said and "spec.motto" in said


@pytest.mark.planted
def test_a_placeholder_gives_way_to_the_schema_whose_smallest_object_shows_a_crash(shops):
    (shops.folder / SAMPLE).write_text("apiVersion: test.example/v1\nkind: Shop\nmetadata: {name: x}\nspec:\n")

    code, said = shops.run("kube-harness explore --faults edit --budget 1 -n 1 --json out.json", "crash")

    assert code == 1 and "Shop/sample from the schema of shops.test.example was made" in said
    assert "1 case in 1 test" in said  # on an object that has the block
    [file] = shops.folder.glob("explored/test_crash_*.py")
    assert [shops.run(f"pytest {file}", bug)[0] for bug in ("crash", "")] == [1, 0]
    assert shops.run("kube-harness sweep --merge out.json")[0] == 1


@pytest.mark.planted
def test_what_a_sample_names_gets_no_stand_in_if_the_controller_makes_it(shops):
    fields = "configMapName: {type: string}\n                tillSecret: {type: string}\n                motto:"
    shops.change("deploy/crd.yaml", "motto:", fields)
    shops.change(SAMPLE, "  prices:", "  configMapName: corner\n  tillSecret: till\n  prices:")

    code, _ = shops.run("kube-harness explore --faults edit --budget 0.1 -n 1")

    swept = (shops.folder / "explored/explored_samples.py").read_text()
    first_test = swept.split("def test_")[1]
    assert code == 0 and "stand_in_secret('till'" in first_test and '"kind": "ConfigMap"' not in first_test


@pytest.mark.planted
def test_a_controller_that_never_comes_to_rest_does_not_pass(shops):
    code, said = shops.run(f"kube-harness explore --faults edit --budget 1 -n 1 {QUICK}", "restless")

    assert code != 0 and "data.checked" in said


@pytest.mark.planted
def test_a_controller_that_does_nothing_does_not_pass(shops):
    code, said = shops.run("kube-harness explore --budget 1 -n 1", "idle")

    assert code == 2 and "the controller has not acted on it" in said


@pytest.mark.planted
def test_a_release_with_no_crd_is_an_error(shops):
    (shops.folder / "deploy/crd.yaml").unlink()

    assert "The release has no CRD" in shops.error_of(bug="idle")


@pytest.mark.planted
def test_the_tests_outwait_a_controller_that_pauses_before_a_child_with_no_fixed_name(shops):
    shops.run("kube-harness explore --faults crash_after --budget 0.1 -n 1", "hesitant")

    assert "to_settle(quiet=3)" in (shops.folder / "explored/explored_samples.py").read_text()

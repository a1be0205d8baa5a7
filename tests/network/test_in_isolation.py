"""Runs the suites beside this file in a network namespace with no way out, since they dial made-up addresses.

If the network were not closed after all, those dials would otherwise go to whoever has the address for real.
"""

import ast
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.plugin.options import option
from tests.support.runs import ROOT

FOLDER = Path(__file__).parent
# It gives the namespace an address off loopback (SIOCSIFADDR), since `ip` is not on every machine.
WITH_AN_ADDRESS = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8916, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("192.0.2.7")))
os.execvp(sys.argv[1], sys.argv[1:])
"""
ISOLATED = [ROOT / "ci" / "isolated", sys.executable, "-c", WITH_AN_ADDRESS]
WITH_NO_PRIVILEGE = ["unshare", "--map-user=65534", "--map-group=65534"]
SUITES = ["closed_suite.py", "pods_suite.py", "outside_suite.py"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it takes a network namespace")


def names_in(suite):
    functions = [each for each in ast.parse((FOLDER / suite).read_text()).body if isinstance(each, ast.FunctionDef)]
    return [each.name for each in functions if each.name.startswith("test_")]


def run(config, folder, *words, launcher=()):
    options = [f"--junitxml={folder}/junit.xml", f"--harness-kubernetes={option(config, 'kubernetes')}"]
    options += ["-p", "no:cacheprovider", f"--basetemp={folder}/tmp"]
    command = [*ISOLATED, *launcher, sys.executable, "-m", "pytest", *options, *words]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900)
    (folder / "output").write_text(done.stdout)
    return done


@pytest.fixture(scope="module")
def cases(run_once, pytestconfig):
    folder = run_once("network", lambda folder: run(pytestconfig, folder, *(FOLDER / each for each in SUITES)))
    assert (folder / "junit.xml").exists(), (folder / "output").read_text()
    return list(ElementTree.parse(folder / "junit.xml").iter("testcase"))


@pytest.mark.parametrize("name", [name for suite in SUITES for name in names_in(suite)])
def test_as_root(cases, name):
    own = [case for case in cases if case.get("name").partition("[")[0] == name]
    assert own
    for case in own:
        for problem in [*case.iter("failure"), *case.iter("error")]:
            pytest.fail(problem.text, pytrace=False)
        for skipped in case.iter("skipped"):
            pytest.skip(skipped.get("message"))


def test_the_network_is_closed_for_a_plain_user_too(pytestconfig, tmp_path):
    done = run(pytestconfig, tmp_path, FOLDER / "closed_suite.py", "-k", "off_loopback", launcher=WITH_NO_PRIVILEGE)
    assert done.returncode == 0, done.stdout

import pytest

from harness.host import tools

CACHE_HOME = str(tools.cache().parent)  # pytester moves HOME
SIX_TESTS = """
    import pytest

    @pytest.mark.parametrize("number", range(6))
    def test_it(kube, number):
        pass
"""


def assert_one_plain_error(result, *lines):
    assert result.ret != 0
    assert result.parseoutcomes()["errors"] == 1
    result.stdout.fnmatch_lines(lines)
    result.stdout.no_fnmatch_line("*harness/*.py*")
    result.stdout.no_fnmatch_line("*Traceback*")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_cluster_that_cannot_start_fails_the_run_once_with_the_cause(pytester, monkeypatch, workers):
    monkeypatch.setenv("XDG_CACHE_HOME", CACHE_HOME)
    pytester.makeconftest("""
        import pytest, harness

        @pytest.fixture
        def cluster_config():
            return harness.ClusterConfig(feature_gates={"NoSuchGate": True})
    """)
    pytester.makepyfile(SIX_TESTS)
    result = pytester.runpytest_subprocess("-n", workers)
    assert_one_plain_error(result, "*kube-apiserver exited with status 1*", "*unrecognized feature gate: NoSuchGate*")


def test_a_tools_folder_must_be_there(pytester, monkeypatch):
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(pytester.path / "missing"))
    pytester.makepyfile(SIX_TESTS)
    assert_one_plain_error(pytester.runpytest_subprocess(), "*KUBE_HARNESS_TOOLS*missing, which is not a folder*")


@pytest.mark.parametrize("option", ["--harness-cluster=minikube", "--harness-kubernetes=new", "--harness-timeout=0"])
def test_a_bad_option_is_a_usage_error(pytester, option):
    result = pytester.runpytest_subprocess(option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*{option} must be*"])

import pytest

from harness import HarnessError, Unsupported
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


def test_a_tools_folder_must_hold_the_binaries(pytester, monkeypatch):
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(pytester.path))
    pytester.makepyfile(SIX_TESTS)
    assert_one_plain_error(pytester.runpytest_subprocess(), "*KUBE_HARNESS_TOOLS*no executable kube-apiserver*")


def test_a_tools_folder_is_used_instead_of_the_cache(tmp_path, monkeypatch):
    (tmp_path / "etcd").touch(0o755)
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(tmp_path))
    assert tools.find("etcd", "1.34") == tmp_path / "etcd"


@pytest.mark.parametrize("option", ["--harness-cluster=minikube", "--harness-kubernetes=new", "--harness-timeout=0"])
def test_a_bad_option_is_a_usage_error(pytester, option):
    result = pytester.runpytest_subprocess(option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*{option} must be*"])


class TestChoosingAVersion:
    OFFERED = ("1.25.3", "1.32.2", "1.33.2", "1.33.4", "1.34.0")

    def choose(self, version, offered=OFFERED):
        return tools._choose("kubernetes-server", version, list(offered), "some-64")

    def test_the_newest_of_a_series(self):
        assert (self.choose("1.33"), self.choose("1.33.2")) == ("1.33.4", "1.33.2")

    @pytest.mark.parametrize("version", ["1.3", "1.25", "1.99"])
    def test_an_unknown_one_lists_those_to_be_had(self, version):
        with pytest.raises(HarnessError, match=r"It has 1\.32, 1\.33, 1\.34\."):
            self.choose(version)

    def test_a_platform_with_none_is_pointed_to_kind(self):
        with pytest.raises(Unsupported, match=r"for some-64\. Use --harness-cluster=kind"):
            self.choose("1.34", [])

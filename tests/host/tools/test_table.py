import pytest

from harness import HarnessError
from harness.host.tools.table import Source, package_of
from harness.plugin import options
from harness.versions import require_kubernetes

CONDA, RELEASE, GO = Source.CONDA, Source.RELEASE, Source.GO


@pytest.mark.parametrize(
    ("platform", "kubernetes", "server", "etcd", "kind"),
    [
        ("linux/amd64", "1.29", CONDA, CONDA, CONDA),
        ("linux/amd64", "1.34", CONDA, CONDA, CONDA),
        ("linux/amd64", "1.34.3", CONDA, CONDA, CONDA),
        ("linux/amd64", "1.33.1", RELEASE, RELEASE, CONDA),
        ("linux/amd64", "1.34.11", RELEASE, RELEASE, RELEASE),
        ("linux/amd64", "1.35", RELEASE, RELEASE, CONDA),
        ("linux/amd64", "1.36", RELEASE, RELEASE, RELEASE),
        ("linux/amd64", "1.52", RELEASE, RELEASE, RELEASE),
        ("linux/arm64", "1.34", RELEASE, RELEASE, RELEASE),
        ("darwin/arm64", "1.34", GO, RELEASE, RELEASE),
        ("darwin/arm64", "1.37", GO, RELEASE, RELEASE),
        ("darwin/amd64", "1.34", GO, RELEASE, RELEASE),
        ("linux/s390x", "1.37", RELEASE, RELEASE, GO),
        ("linux/riscv64", "1.37", GO, GO, GO),
    ],
)
def test_the_source_of_each_tool(platform, kubernetes, server, etcd, kind):
    sources = [package_of(name, kubernetes, platform).source for name in ("kube-apiserver", "etcd", "kind")]
    assert sources == [server, etcd, kind]


@pytest.mark.parametrize(("wanted", "running"), [("1.37", "v1.37.3"), ("1.37.3", "v1.37.3+x"), (None, "v1.37.3")])
def test_a_cluster_of_the_wanted_version_or_one_supplied_in_place_of_the_default(wanted, running):
    require_kubernetes(wanted, running, "yours")


@pytest.mark.parametrize(("wanted", "running"), [("1.36", "v1.37.3"), ("1.34.1", "v1.34.11"), ("1.34", "v1.37.3")])
def test_a_cluster_of_another_version_is_refused(wanted, running):
    with pytest.raises(HarnessError, match=f"asks for {wanted}, but yours is Kubernetes {running[1:]}"):
        require_kubernetes(wanted, running, "yours")


@pytest.mark.parametrize(
    ("words", "named"), [([], None), (["--harness-kubernetes=v1.34"], "1.34"), (["-oharness_kubernetes=1.34"], "1.34")]
)
def test_naming_the_default_version_is_told_from_naming_none(pytester, words, named):
    settings = options.settings(pytester.parseconfig(*words))
    assert (settings.kubernetes, settings.named_kubernetes) == ("1.34", named)

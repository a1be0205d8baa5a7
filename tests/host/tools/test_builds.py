"""Builds with the real Go, of a few lines that are laid out as Kubernetes is, from a module proxy on loopback."""

import pytest

from harness import HarnessError
from harness.cli import main
from harness.host import tools

pytestmark = pytest.mark.go

GO_MOD = """module k8s.io/kubernetes
go 1.21
require k8s.io/component-base v0.0.0
replace (
\tk8s.io/component-base => ./staging/src/k8s.io/component-base
)
"""
MAIN = (
    'package main\nimport ("os"; "k8s.io/component-base/version")\nfunc main() { os.Stdout.WriteString(version.Get()) }'
)
VERSION = 'package version\nvar gitVersion = "v0.0.0-master"\nfunc Get() string { return gitVersion }'


@pytest.fixture
def publish(mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    monkeypatch.setenv("GOFLAGS", "-modcacherw -mod=vendor")
    monkeypatch.setenv("GOSUMDB", "off")
    monkeypatch.setenv("GONOPROXY", "none")

    def publish(version, main=MAIN):
        mirror.publish_module("k8s.io/kubernetes", f"v1.{version}", {"go.mod": GO_MOD, "cmd/kubectl/main.go": main})
        staged = {"go.mod": "module k8s.io/component-base\n", "version/version.go": VERSION}
        mirror.publish_module("k8s.io/component-base", f"v0.{version}", staged)

    return publish


def test_a_build_knows_its_version_and_later_runs_find_it(publish, mirror, capsys):
    publish("52.1")
    publish("52.4")
    for asked, built in ("1.52", "1.52.4"), ("1.52.1", "1.52.1"):
        assert main(["tools", "--build", f"--kubernetes={asked}", "kubectl"]) == 0
        said = capsys.readouterr()
        assert "of processor time" in said.err and "built with Go" in said.out
        assert tools.version_of(tools.find("kubectl", asked)) == built
    assert all(path.startswith("/go/") for path in mirror.asked)


@pytest.mark.parametrize(
    ("asked", "cause"), [("1.52.9", "404"), ("1.53", "no matching versions"), ("1.52", "syntax error")]
)
def test_a_build_that_fails_leaves_nothing(publish, asked, cause):
    publish("52.1", main="package main\nfunc main() {")
    publish("53.0-rc.0")
    with pytest.raises(HarnessError, match=f"(?s)Could not build kubernetes-client {asked}.*{cause}"):
        tools.find_all(["kubectl"], asked, build=True)
    assert not list(tools.cache().glob("tools/*/"))

"""Official releases, from a mirror on loopback."""

import ssl

import pytest
import trustme

from harness import HarnessError
from harness.cli import main
from harness.host import tools
from harness.host.tools.table import CONTROL_PLANE
from tests.support.mirror import Mirror, program, sha256

VERSIONS = {"etcd": "3.6.17", "kind": "0.33.0", "kustomize": "5.8.1"}
RELEASED = [
    *(("linux/amd64", name) for name in ("kube-apiserver", "kubectl", "etcd", "kind")),
    *(("linux/arm64", name) for name in ("kube-scheduler", "kubectl", "etcd", "kind", "kustomize")),
    *(("darwin/amd64", name) for name in ("kubectl", "etcd", "kind")),
    *(("darwin/arm64", name) for name in ("kubectl", "etcd", "kind")),
]


@pytest.fixture(autouse=True)
def nothing_on_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def left_in_cache():
    return [path for path in tools.cache().glob("tools/*") if path.suffix != ".lock"]


@pytest.mark.parametrize(("platform", "name"), RELEASED)
def test_only_a_whole_and_true_file_is_used(mirror, on_platform, platform, name):
    on_platform(platform)

    def refused(cause):
        with pytest.raises(HarnessError, match=cause):
            tools.find(name, "1.37")
        assert not left_in_cache()

    refused(f"There is no .* for {platform}: {mirror.url}/.* was not found")

    path = mirror.publish("1.37.3", platform)[name]
    true_file = mirror.files[path]
    mirror.files[path] += b"tampered"
    refused(f"{path}: its SHA-256 is {sha256(mirror.files[path])}, but {sha256(true_file)} is published")

    mirror.files[path] = true_file
    mirror.cuts[path] = 3
    refused(f"Could not download .*{path}: IncompleteRead")

    mirror.cuts[path] = 2
    found = tools.find(name, "1.37")
    assert found.read_bytes() == program(name, VERSIONS.get(name, "1.37.3"), platform)
    assert tools.version_of(found) == VERSIONS.get(name, "1.37.3")

    mirror.asked.clear()
    assert tools.find(name, "1.37") == found and not mirror.asked


def test_a_release_newer_than_the_table_and_an_exact_patch(mirror):
    for version in "1.52.1", "1.52.4", "1.34.9":
        mirror.publish(version, "linux/amd64")
    for asked, given in ("1.52", "1.52.4"), ("1.52.1", "1.52.1"), ("1.34.9", "1.34.9"):
        assert tools.version_of(tools.find("kube-apiserver", asked)) == given
    with pytest.raises(HarnessError, match=r"There is no kubernetes-server 1\.52\.2"):
        tools.find("kube-apiserver", "1.52.2")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("stable-1.37.txt", "it names no release of 1.37"),
        ("v1.37.3/bin/linux/amd64/kubectl.sha256", "it has no checksum of kubectl"),
    ],
)
def test_a_login_page_in_place_of_a_file(mirror, path, cause):
    mirror.publish("1.37.3", "linux/amd64")
    mirror.files[f"/k8s/release/{path}"] = b"<html>Sign in</html>"
    with pytest.raises(HarnessError, match=cause):
        tools.find("kubectl", "1.37")


def test_a_program_that_was_deleted_is_fetched_again(mirror):
    mirror.publish("1.37.3", "linux/amd64")
    tools.find("etcd", "1.37").unlink()
    assert tools.find("etcd", "1.37").exists()


def test_a_private_authority_is_trusted_only_when_named(mirror, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Mirror(tls) as private:
        private.publish("1.37.3", "linux/amd64")
        monkeypatch.setenv("KUBE_HARNESS_KUBERNETES_MIRROR", private.url.replace("//", "//me:hunter2@") + "/k8s")
        with pytest.raises(HarnessError, match=r"CERTIFICATE_VERIFY_FAILED.*\n.*SSL_CERT_FILE") as refusal:
            tools.find("kubectl", "1.37")
        assert "hunter2" not in str(refusal.value)

        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with pytest.raises(HarnessError, match=r"SSL_CERT_FILE=.* is not a file"):
            tools.find("kubectl", "1.37")
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        assert tools.find("kubectl", "1.37").exists()


def test_a_connection_that_is_cut_within_tls_is_tried_again(mirror, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    hellos = []

    def fail_the_first(*_):
        hellos.append(None)
        return ssl.ALERT_DESCRIPTION_INTERNAL_ERROR if len(hellos) == 1 else None

    tls.sni_callback = fail_the_first
    with Mirror(tls) as private:
        private.publish("1.37.3", "linux/amd64")
        monkeypatch.setenv("KUBE_HARNESS_KUBERNETES_MIRROR", f"{private.url}/k8s")
        assert tools.find("kubectl", "1.37").exists() and len(hellos) > 1


def test_a_web_proxy_is_used(mirror, monkeypatch):
    with Mirror() as proxy:
        proxy.publish("1.37.3", "linux/amd64")
        monkeypatch.setenv("http_proxy", proxy.url)
        assert tools.find("kubectl", "1.37").exists()
    assert proxy.asked[0] == f"{mirror.url}/k8s/release/stable-1.37.txt" and not mirror.asked


def test_a_mirror_must_be_an_address(mirror, monkeypatch):
    monkeypatch.setenv("KUBE_HARNESS_GITHUB_MIRROR", "mirror/github")
    with pytest.raises(HarnessError, match="KUBE_HARNESS_GITHUB_MIRROR=mirror/github must begin with https://"):
        tools.find("etcd", "1.37")


@pytest.mark.parametrize(
    ("variable", "address"),
    [
        ("KUBE_HARNESS_GITHUB_MIRROR", "me:hunter2@127.0.0.1/github"),
        ("KUBE_HARNESS_GITHUB_MIRROR", "http://me:hunter2/x@127.0.0.1/github"),
        ("KUBE_HARNESS_GITHUB_MIRROR", "http://me:hunter2#x@127.0.0.1/github"),
        ("KUBE_HARNESS_GITHUB_MIRROR", "http://me:hunter2@127.0.0..1/github"),
        ("http_proxy", "http://me:hunter2@127.0.0..1"),
    ],
)
def test_a_malformed_address_is_explained_without_its_login(mirror, monkeypatch, variable, address):
    monkeypatch.setenv(variable, address)
    with pytest.raises(HarnessError, match="KUBE_HARNESS_GITHUB_MIRROR") as refusal:
        tools.find("etcd", "1.37")
    assert "hunter2" not in str(refusal.value)


def test_a_proxys_password_must_be_encoded(mirror, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://me:hunter2/x@127.0.0.1")
    with pytest.raises(HarnessError, match=r"http_proxy=127\.0\.0\.1 has /.*Percent-encode") as refusal:
        tools.find("etcd", "1.37")
    assert "hunter2" not in str(refusal.value)


def test_a_tools_folder_must_hold_some_tool(mirror, monkeypatch, tmp_path):
    mirror.publish("1.37.3", "linux/amd64")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "etcd").touch(0o755)
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(tmp_path))
    with pytest.raises(HarnessError, match="holds none of the tools"):
        tools.find("etcd", "1.37")


@pytest.mark.parametrize(
    ("wanted", "supplied", "is_refused"),
    [
        ("1.37", {"kube-controller-manager": "1.34.3"}, True),
        ("1.37.1", {"kube-scheduler": "1.37.3"}, True),
        ("1.34", {"kube-apiserver": "1.37.3"}, True),
        ("1.37", dict.fromkeys(CONTROL_PLANE, "1.36.4"), True),
        ("1.34", dict.fromkeys(CONTROL_PLANE, "1.36.4"), False),
        ("1.37", {"kube-apiserver": "1.37.1"}, False),
        ("1.37", {"kube-scheduler": "0.0.0-master"}, False),
    ],
)
def test_a_tools_folder_cannot_mix_in_another_kubernetes(mirror, monkeypatch, tmp_path, wanted, supplied, is_refused):
    for name, version in supplied.items():
        (tmp_path / name).write_bytes(program(name, version, ""))
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(tmp_path))
    if is_refused:
        with pytest.raises(HarnessError, match=f"asks for {wanted}, but .* is Kubernetes {version}"):
            tools.find_all(supplied, wanted)
    else:
        assert tools.find_all(supplied, wanted)[name].path == tmp_path / name


def test_a_whole_control_plane_must_be_of_one_version(mirror, monkeypatch, tmp_path):
    for name, version in zip(CONTROL_PLANE, ["1.36.4", "1.36.4", "1.35.0"], strict=True):
        (tmp_path / name).write_bytes(program(name, version, ""))
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(tmp_path))
    with pytest.raises(
        HarnessError, match=r"kube-scheduler is Kubernetes 1\.35\.0, but the API server beside it is 1\.36"
    ):
        tools.find_all(CONTROL_PLANE, "1.34")


def test_a_tools_folder_may_hold_only_some(mirror, monkeypatch, tmp_path):
    mirror.publish("1.37.3", "linux/amd64")
    (tmp_path / "etcd").touch(0o755)
    monkeypatch.setenv("KUBE_HARNESS_TOOLS", str(tmp_path))
    found = tools.find_all(["etcd", "kubectl"], "1.37")
    assert found["etcd"].path == tmp_path / "etcd"
    assert found["kubectl"].path.is_relative_to(tools.cache())


@pytest.mark.parametrize(("version", "is_used"), [("0.32.0", False), ("0.33.0", True), ("0.40.1", True)])
def test_a_kind_on_path_is_used_if_it_is_new_enough(mirror, tmp_path, version, is_used):
    mirror.publish("1.37.3", "linux/amd64")
    (tmp_path / "kind").write_bytes(program("kind", version, ""))
    (tmp_path / "kind").chmod(0o755)
    assert (tools.find("kind", "1.37") == tmp_path / "kind") == is_used
    assert tools.at_hand("kind", "1.34") is None


class TestTheCommand:
    def test_it_fills_the_cache_and_lists_it(self, mirror, capsys):
        mirror.publish("1.37.3", "linux/amd64")
        assert main(["tools", "--list"]) == 0
        assert "holds no tools" in capsys.readouterr().out
        assert main(["tools", "--kubernetes=v1.37", "kubectl", "etcd"]) == 0
        fetched = capsys.readouterr().out
        assert main(["tools", "--list"]) == 0
        assert capsys.readouterr().out == fetched
        assert fetched.split()[:4] == ["kubectl", "1.37.3", "official", "release"]

    @pytest.mark.parametrize(
        ("platform", "cause"),
        [("darwin/amd64", "must be built from source, but `go` is not on PATH"), ("linux/arm64", "kube-scheduler")],
    )
    def test_it_downloads_nothing_if_one_tool_is_not_to_be_had(self, mirror, on_platform, capsys, platform, cause):
        on_platform(platform)
        paths = mirror.publish("1.37.3", platform)
        mirror.files.pop(f"{paths.get('kube-scheduler')}.sha256", None)
        assert main(["tools", "--kubernetes=1.37"]) == 2
        assert cause in capsys.readouterr().err
        assert mirror.asked and not set(mirror.asked) & set(paths.values())

    @pytest.mark.parametrize(
        ("words", "cause"),
        [
            (["minikube"], "no tool named 'minikube'"),
            (["--kubernetes=new"], "must be a version"),
            (["--kubernetes=1.25"], "1.25 is too old"),
            (["--list", "etcd"], "--list shows the whole cache"),
        ],
    )
    def test_bad_input(self, mirror, capsys, words, cause):
        assert main(["tools", *words]) == 2
        assert cause in capsys.readouterr().err

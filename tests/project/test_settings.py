"""Reading kube-harness.toml, and what is said of a wrong one."""

import dataclasses
import inspect
import json
import tomllib

import pytest
from hypothesis import given, strategies
from hypothesis import settings as hypothesis_settings

from harness import ClusterConfig, HarnessError, Helm, Kustomize, Release
from harness.api.toml_files import as_toml
from harness.project import building, settings

START = 'version = 1\nmanifests = ["deploy"]\ncommand = ["bin/manager"]\n'
WHOLE = """\
version = 1
build = ["go", "build", "-o", "bin/the manager"]
manifests = [
  "deploy",
  { helm = "chart", values = ["values.yaml", { replicas = 2 }], name = "shop" },
  { kustomize = "config", flags = ["--enable-helm"] },
  { file = "account.yaml", replace = { "$NAME" = "shop" } },
]
command = ["bin/the manager", "--greeting=héllo"]
samples = ["account.yaml"]
ignore = ["Shop status.age"]

[cluster]
nodes = 2

[previous_release]
root = "old"
build = "make"
manifests = ["deploy"]
command = ["bin/manager"]

[kinds.Shop]
healthy = { status = { phase = "Open" } }
runs_once = true
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "account.yaml").write_text("{apiVersion: v1, kind: ServiceAccount, metadata: {name: $NAME}}")
        (tmp_path / settings.NAME).write_bytes(text.encode(encoding))
        return settings.read(tmp_path / settings.NAME)

    return read


def test_every_path_starts_at_the_files_folder(read, tmp_path):
    found = read(WHOLE)

    assert found.release == Release(
        [
            tmp_path / "deploy",
            Helm(tmp_path / "chart", values=[tmp_path / "values.yaml", {"replicas": 2}], name="shop"),
            Kustomize(tmp_path / "config", flags=["--enable-helm"]),
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "shop"}},
        ],
        command=["bin/the manager", "--greeting=héllo"],
        root=tmp_path,
    )
    assert (found.build.script, found.build.folder) == ("go build -o 'bin/the manager'", tmp_path)
    assert found.previous_release.manifests == (tmp_path / "old/deploy",)
    assert found.previous_build.folder == tmp_path / "old"
    assert (found.samples, found.ignore) == ((tmp_path / "account.yaml",), ("Shop status.age",))
    assert found.cluster == ClusterConfig(nodes=2)
    assert found.kind("Shop") == settings.KindSettings(healthy={"status": {"phase": "Open"}}, runs_once=True)
    assert found.kind("Other") == settings.KindSettings()


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read(WHOLE.replace("\n", "\r\n"), "utf-8-sig") == read(WHOLE)
    with pytest.raises(HarnessError, match="Save it as UTF-8"):
        read(WHOLE, "utf-16")


def test_only_the_named_variables_of_the_shell_are_passed_on(read, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "t")
    found = read(START + 'env = { A = "1" }\npass_env = ["SHOP_TOKEN", "SHOP_UNSET"]')
    assert found.release.env == {"A": "1", "SHOP_TOKEN": "t"}


def test_a_list_of_a_status_and_a_body_is_a_reply_with_that_status():
    routes = {"/a": [503, "busy"], "/b": [1, 2], "/c": ["x", "y"]}
    assert settings.routes_of({"routes": routes}) == routes | {"/a": (503, "busy")}


def test_a_file_need_not_have_a_release(read):
    assert read("version = 1\n[kinds.Shop]\nruns_once = true").release is None


@pytest.mark.parametrize(
    ("text", "line", "complaint"),
    [
        (START + "\n# a comment\nomitt = []", 6, "There is no key `omitt`. Did you mean `omit`?"),
        (START + "[kinds.Shop]\nhealty = {a = 1}", 5, "`healty` in kinds.Shop. Did you mean `healthy`?"),
        (START + "[kinds.Shop]\nsamples = []", 5, "belongs at the top of the file"),
        (START + "[kinds.Shop]\nhealthy = {}", 5, "kinds.Shop.healthy is empty"),
        (START + "[kinds.Shop]\nhealthy = {day = 2020-01-01}", 5, "Put it in quotes"),
        (START + "[kinds.shops]\nruns_once = true", 4, "is not a kind"),
        (START + "[[pods]]\nexit = 0\n[[pods]]\nexit = 256", 7, "pods[1].exit must be 255 or less"),
        (START + "[pods]\nexit = 0", 4, "Begin each of its tables with [[pods]]"),
        (START + "[[pods]]\nname = 'a'", 4, "This rule does nothing"),
        (START + "[[pods]]\nexit = 0\nlabels = {example.com = 'a'}", 6, "A key with a dot in it needs quotes"),
        (START + "[[pods]]\n[[pods.serve]]\nroutes = {}", 5, "`port` is missing in pods[0].serve[0]"),
        (START + "[[outside]]\nhost = 'a'\n[[outside.serve]]\nport = 1\nroutes = {status = 1}", 8, "status"),
        (START + "[[outside]]\nhost = 'https://a.example'\nrun = ['a']", 5, "no scheme"),
        (START + "pass_env = ['A=b']", 4, "takes names alone"),
        (START + "allow = ['a.example:port']", 4, "a.example:port"),
        (START + "as_pod = 'yes'", 4, "as_pod must be true or false, not text in quotes"),
        (START + "replicas = true", 4, "replicas must be a whole number"),
        (START + "service_account = 'shop'", 4, '"namespace/name"'),
        (START + "samples = ['nowhere.yaml']", 4, "nowhere.yaml"),
        (START + "ignore = ['status.age']", 4, "is not a kind and a field"),
        (START + "build = ['make generate', 'make build']", 4, "the words of one command"),
        ("version = 1\ncommand = ['a']\nmanifests = [\n'a',\n{helm = 'b', valeus = {}},\n]", 5, "mean `values`?"),
        ("version = 1\ncommand = ['a']\nmanifests = [{kustomise = 'b'}]", 3, "mean `kustomize`?"),
        ("version = 1\nmanifests = ['a']\ncommand = 'bin/manager -v'", 3, "command must be a list"),
        ("version = 1\nmanifests = ['a']", 1, "`command` is missing"),
        ("version = 2", 1, "version can only be 1"),
        ("", 1, "Add `version = 1`"),
    ],
)
def test_a_mistake_is_told_with_its_line(read, tmp_path, text, line, complaint):
    with pytest.raises(HarnessError) as raised:
        read(text)
    assert str(raised.value).startswith(f"{tmp_path / settings.NAME}:{line}: ") and complaint in str(raised.value)


def test_a_kind_that_the_cluster_lacks_is_told_with_its_line(read):
    found = read(START + "[kinds.Shop]\nruns_once = true\n[kinds.Widgit]\nruns_once = true")
    with pytest.raises(HarnessError, match=r"toml:6: The cluster has no kind `Widgit`. Did you mean `Widget`\?"):
        found.require_kinds({"Shop", "Widget", "Pod"})


def test_bad_syntax_is_told_with_its_line(read):
    with pytest.raises(HarnessError, match=r"kube-harness\.toml is not valid TOML.*line 4"):
        read(START + "as_pod = True")


def test_the_schema_has_each_argument_of_a_release_and_a_cluster():
    keys = json.loads(building.SCHEMA.read_text())["properties"]
    assert set(inspect.signature(Release).parameters) <= set(keys["previous_release"]["properties"])
    assert set(keys["previous_release"]["properties"]) - set(keys) == {"root"}
    assert set(keys["cluster"]["properties"]) == {each.name for each in dataclasses.fields(ClusterConfig)}


SCALARS = strategies.text() | strategies.booleans() | strategies.integers(-(2**63), 2**63 - 1)


@hypothesis_settings(derandomize=True, deadline=None, database=None)
@given(strategies.recursive(SCALARS, lambda it: strategies.lists(it) | strategies.dictionaries(strategies.text(), it)))
def test_what_is_spelled_reads_back_the_same(value):
    assert tomllib.loads(f"key = {as_toml(value)}") == {"key": value}

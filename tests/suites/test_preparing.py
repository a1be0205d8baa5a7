"""Finding the tests of a suite, and what is changed for a run. `make field` runs the real programs."""

import textwrap

import pytest
import yaml

from harness import HarnessError
from harness.suites import find_tests
from harness.suites.protocol import Setting

CHAINSAW = "apiVersion: chainsaw.kyverno.io/v1alpha1\n"
KUTTL = "apiVersion: kuttl.dev/v1beta1\n"


@pytest.fixture
def write(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)

    def write(name, text="", header=""):
        file = tmp_path / "project" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(header + textwrap.dedent(text))
        return file

    return write


@pytest.fixture
def prepare(tmp_path):
    """As under a fault: a wait gets 100 s more, and a write 1000 s on top."""

    def prepare(test):
        before = {file: file.read_bytes() for file in tmp_path.glob("project/**/*") if file.is_file()}
        (tmp_path / "scratch").mkdir()
        invocation = test.prepare(Setting(tmp_path / "scratch", "ours", lambda own: own + 100, 1000))
        assert before == {file: file.read_bytes() for file in tmp_path.glob("project/**/*") if file.is_file()}
        return invocation, type(tmp_path)(invocation.arguments[1])

    return prepare


def test_each_chainsaw_test_and_scenario_is_found(write):
    test = CHAINSAW + "kind: Test\nmetadata: {name: %s}\nspec: {%s}\n"
    suite = write("e2e/a/chainsaw-test.yaml", test % ("one", "") + "---\n" + test % ("two", "scenarios: [{}, {}]"))
    write("e2e/a/deeper/chainsaw-test.yml", test % ("three", ""))
    write("e2e/steps/01-apply.yaml")
    write("e2e/shared/pod.yaml")

    found = find_tests(suite.parents[1])

    assert [each.name for each in found] == ["one", "two-scenario-1", "two-scenario-2", "three", "steps"]
    assert {each.program for each in found} == {"chainsaw"}
    assert len(find_tests(suite)) == 3


def test_numbered_files_are_kuttls_unless_only_chainsaw_is_configured(write):
    suite = write("e2e/a/00-assert.yaml").parents[1]
    write("e2e/a/inner/00-part.yaml")
    assert [(each.program, each.name) for each in find_tests(suite)] == [("kubectl-kuttl", "a")]
    write(".chainsaw.yaml", "kind: Configuration", CHAINSAW)
    assert find_tests(suite)[0].program == "chainsaw"


def test_a_kuttl_configuration_names_the_tests_from_where_it_is_run(write):
    configuration = write("hack/suite.yaml", "kind: TestSuite\ntestDirs: [./e2e]", KUTTL)
    write("e2e/a/00-assert.yaml")
    write("deploy/base/00-namespace.yaml")
    assert [each.name for each in find_tests(configuration)] == ["a"]
    usual = write("kuttl-test.yaml", configuration.read_text())
    assert [each.name for each in find_tests(usual.parent)] == ["a"]


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("e2e/a/readme.yaml", "", "holds no Chainsaw or KUTTL test"),
        ("other/a/00-assert.yaml", "", "There is no"),
        ("e2e/a/chainsaw-test.yaml", "a: [", "chainsaw-test.yaml is not YAML"),
        ("e2e/a/chainsaw-test.yaml", "kind: Pod", "holds no object of the kind Test"),
    ],
)
def test_a_path_with_no_test_is_refused(write, name, text, complaint):
    with pytest.raises(HarnessError, match=complaint):
        find_tests(write(name, text).parents[2] / "e2e")


def test_a_chainsaw_test_gets_time_and_keeps_its_objects(write, prepare):
    write(".chainsaw.yaml", "kind: Configuration\nspec: {timeouts: {assert: 1m30s}}", CHAINSAW)
    write("shared/step.yaml", "kind: StepTemplate\nspec: {try: [{assert: {timeout: 3s}}]}", CHAINSAW)
    write("e2e/a/nested/01-apply.yaml")
    text = """
        kind: Test
        spec:
          skipDelete: false
          namespaceTemplate: {metadata: {labels: {a: b}}}
          timeouts: {apply: 500ms}
          steps:
          - try:
            - assert: &twice {timeout: 2s, resource: {data: {mode: 0644, flag: on, timeout: 1s, text: "007"}}}
            - error: *twice
            cleanup: [{delete: {}}, {script: {content: rm file}}]
          - use: {template: ../../shared/step.yaml}
    """
    invocation, folder = prepare(find_tests(write("e2e/a/chainsaw-test.yaml", text, CHAINSAW))[0])

    written = (folder / "kube-harness-test.yaml").read_text()
    spec = yaml.safe_load(written)["spec"]
    assert {"--assert-timeout=190.000s", "--exec-timeout=1105.000s", "--skip-delete"} <= set(invocation.arguments)
    assert (spec["skipDelete"], spec["namespace"], spec["timeouts"]) == (True, "ours-own", {"apply": "1100.500s"})
    assert spec["steps"][0]["try"][1]["error"]["timeout"] == "102.000s"
    assert '{mode: 0644, flag: on, timeout: 1s, text: "007"}' in written
    assert spec["steps"][0]["cleanup"] == [{"script": {"content": "rm file"}}]
    assert "103.000s" in (folder / spec["steps"][1]["use"]["template"]).read_text()
    assert (folder / "../../shared/step.yaml").is_file() and (folder / "nested").is_symlink()


def test_a_kuttl_test_runs_alone_with_no_cluster_or_controller_of_its_own(write, prepare):
    text = """
        kind: TestSuite
        testDirs: [e2e]
        startKIND: true
        commands: [{command: make install}, {command: bin/manager, background: true}]
    """
    configuration = write("kuttl-test.yaml", text, KUTTL)
    write("kubeconfig", "the user's")
    write("e2e/a/00-assert.yaml", "kind: TestAssert\ntimeout: 5\n---\nkind: Pod\ntimeout: 5", KUTTL)
    write("e2e/b/00-assert.yaml")

    invocation, suite = prepare(find_tests(configuration)[0])

    assert {"--start-kind=false", "--skip-delete", "--namespace=ours", "--timeout=1130"} <= set(invocation.arguments)
    assert [each.name for each in suite.iterdir() if not each.is_symlink()] == ["a"]
    assert [each["timeout"] for each in yaml.safe_load_all((suite / "a/00-assert.yaml").read_text())] == [105, 5]
    assert not (invocation.cwd / "kubeconfig").exists() and (invocation.cwd / "kuttl-test.yaml").exists()
    (given,) = (word.partition("=")[2] for word in invocation.arguments if word.startswith("--config="))
    assert yaml.safe_load(type(suite)(given).read_text())["commands"] == [{"command": "make install"}]
    assert "bin/manager" in invocation.remarks[0]


def test_a_step_that_is_a_relative_link_is_kept(write, prepare):
    shared = write("common/assert.yaml", "kind: TestAssert\ntimeout: 5", KUTTL)
    folder = write("e2e/a/00-install.yaml").parent
    for name in ("00-assert.yaml", "check.yaml"):
        (folder / name).symlink_to("../../common/assert.yaml")
    (folder / "dangling").symlink_to("nowhere")

    _, suite = prepare(find_tests(folder)[0])

    assert yaml.safe_load((suite / "a/00-assert.yaml").read_text())["timeout"] == 105
    assert (suite / "a/check.yaml").read_text() == shared.read_text()


@pytest.mark.parametrize("is_configured", [False, True])
def test_a_numbered_file_beside_kuttls_tests_does_not_hide_them(write, is_configured):
    suite = write(f"e2e/00-{'assert' if is_configured else 'common'}.yaml").parent
    write("e2e/a/00-assert.yaml")
    write("e2e/b/00-install.yaml")
    if is_configured:
        write("kuttl-test.yaml", "kind: TestSuite\ntestDirs: [e2e]", KUTTL)
    assert [each.name for each in find_tests(suite)] == ["a", "b"]


def test_a_folder_in_which_kuttl_would_read_no_step_is_no_test(write):
    with pytest.raises(HarnessError, match="holds no Chainsaw or KUTTL test"):
        find_tests(write("e2e/a/00-assert.yml").parents[1])


def test_a_missing_folder_of_a_kuttl_suite_is_not_passed_over(write):
    write("e2e/a/00-assert.yaml")
    with pytest.raises(HarnessError, match="names e3e in testDirs"):
        find_tests(write("kuttl-test.yaml", "kind: TestSuite\ntestDirs: [e2e, e3e]", KUTTL))


def test_each_suite_under_a_path_gets_its_own_program_and_configuration(write):
    chainsaws = write("test/new/.chainsaw.yaml", "kind: Configuration", CHAINSAW)
    write("test/new/a/chainsaw-test.yaml", "kind: Test", CHAINSAW)
    kuttls = write("kuttl-test.yaml", "kind: TestSuite\ntestDirs: [test/old]", KUTTL)
    write("test/old/b/00-assert.yaml")
    write("test/old/ported/00-assert.yaml")
    write("test/old/ported/chainsaw-test.yaml", "kind: Test", CHAINSAW)

    found = {each.name: (each.program, each.configuration) for each in find_tests(chainsaws.parents[1])}

    assert found == {"a": ("chainsaw", chainsaws), "b": ("kubectl-kuttl", kuttls), "ported": ("chainsaw", None)}


@pytest.mark.parametrize("configuration", [None, "test/e2e/kuttl-test.yaml"])
def test_kuttl_finds_the_projects_bin_wherever_the_suite_is(write, prepare, configuration):
    write("bin/helper", "the project's")
    if configuration:
        write(configuration, "kind: TestSuite", KUTTL)
    invocation, _ = prepare(find_tests(write("test/e2e/a/00-assert.yaml").parents[1])[0])
    assert (invocation.cwd / "bin/helper").read_text() == "the project's"


def test_a_bin_above_the_project_is_not_the_projects(write, prepare):
    write("../bin/helper")
    invocation, _ = prepare(find_tests(write("e2e/a/00-assert.yaml").parents[1])[0])
    assert not (invocation.cwd / "bin").exists()


@pytest.mark.parametrize(
    ("step", "sibling"),
    [
        ("assert: [checks/00-assert.yaml]", None),
        ("error: [./checks]", None),
        ("commands: [{command: kubectl kuttl assert checks/00-assert.yaml}]", None),
        ("delete: []", "b"),
    ],
)
def test_a_kuttl_test_may_keep_its_assertions_in_a_subfolder(write, step, sibling):
    suite = write("e2e/a/00-install.yaml", f"kind: TestStep\n{step}", KUTTL).parents[1]
    write("e2e/a/checks/00-assert.yaml")
    if sibling:
        write(f"e2e/{sibling}/00-assert.yaml")
    assert [each.name for each in find_tests(suite)] == ["a", *filter(None, [sibling])]

import subprocess

import pytest
import yaml

from harness import HarnessError
from harness.search import since
from tests.support.schemas import COUNT, TEXT, block, crd, list_of

TYPES = 'type Spec struct {\n\tSize int `json:"members,omitempty"`\n\tMotd string `json:"motd"`\n}\n'
CONTROLLER = """package main

func short() int { return 1 }

func scale(shop Shop) int {
\tlimit := 1
\treturn min(shop.Spec.Size, limit, len(shop.Spec.Pod.Tolerations))
}

func greet(shop Shop) string {
\treturn shop.Spec.Motd
}
"""
SHOP = crd("Shop", block(spec=block(members=COUNT, motd=TEXT, tills=list_of(block(pin=TEXT)))))


def git(folder, *words):
    settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *settings, *words], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Change")


@pytest.fixture
def root(tmp_path):
    """Below the repository's top, as in one with several projects."""
    root = tmp_path / "repository" / "the operator"
    root.mkdir(parents=True)
    for name, text in {"types.go": TYPES, "contrôleur.go": CONTROLLER, "crd.yaml": yaml.dump(SHOP)}.items():
        (root / name).write_text(text)
    git(root.parent, "init", "-b", "main")
    commit(root)
    git(root, "checkout", "-b", "work")
    return root


def test_fields_whose_rules_changed_are_found_though_the_file_moved(root):
    spec = block(members=COUNT | {"maximum": 5}, motd=TEXT | {"description": "New"}, tills=list_of(block(code=TEXT)))
    (root / "crd.yaml").unlink()
    (root / "chart.yaml").write_text(
        "{{- if .Values.crds }}\n" + yaml.dump(crd("Shop", block(spec=spec))) + "{{- end }}"
    )

    found = since.changes(root, "main", [SHOP])

    assert found.fields == {"Shop": {"spec.members", "spec.tills[].code"}}
    assert found.touches("Shop", "spec.members") and not found.touches("Mall", "spec.members")


def test_a_changed_go_function_touches_the_fields_that_it_mentions(root):
    (root / "contrôleur.go").write_text(CONTROLLER.replace("limit := 1", "limit := 2"))
    (root / "main_test.go").write_text("func test() {\n\tshop.Spec.Motd\n}\n")
    commit(root)

    found = since.changes(root, "main", [SHOP])

    assert found.lines == {"contrôleur.go": {6}}
    assert found.touches("Shop", "spec.members") and found.touches("Shop", "spec.pod.tolerations[]")
    assert not found.touches("Shop", "spec.motd")


def test_in_another_language_the_quoted_names_near_a_change_count(root):
    text = 'size = spec["members"]\n' + "\n" * 30 + 'text = spec.get("motd")\nprint(text)\n'
    (root / "main.py").write_text(text)
    assert since.changes(root, "main", []).names == {"members", "motd"}
    commit(root)
    (root / "main.py").write_text(text.replace("print(text)\n", ""))

    assert since.changes(root, "HEAD", []).names == {"motd"}


def test_what_changed_on_the_other_branch_does_not_count(root):
    git(root, "checkout", "main")
    (root / "contrôleur.go").write_text(CONTROLLER.replace("limit := 1", "limit := 2"))
    commit(root)
    git(root, "checkout", "work")

    assert since.changes(root, "main", [SHOP]).lines == {}


@pytest.mark.parametrize("ref", ["mian", "", "--all", "HEAD:types.go"])
def test_a_wrong_ref_is_named(root, ref):
    with pytest.raises(HarnessError, match=f"--since {ref}: git knows no such commit"):
        since.changes(root, ref, [])


def test_a_shallow_clone_gets_its_cure(root, tmp_path):
    (root / "new.go").write_text("")
    commit(root)
    git(tmp_path, "clone", "--depth=1", "--no-single-branch", root.parent.as_uri(), "clone")

    with pytest.raises(HarnessError, match=r"shallow.*fetch-depth: 0"):
        since.changes(tmp_path / "clone", "origin/main", [])


def test_no_repository_and_no_git_are_told_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(HarnessError, match="needs a git repository"):
        since.changes(tmp_path, "main", [])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HarnessError, match="needs git, which is not on the PATH"):
        since.changes(tmp_path, "main", [])

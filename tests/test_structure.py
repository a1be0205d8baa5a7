"""Rules of the source that no linter knows."""

import ast
from collections import Counter

from tests.support.samples import ROOT


def test_no_two_classes_share_a_name():
    names = Counter()
    for file in (ROOT / "harness").rglob("*.py"):
        names.update(node.name for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []

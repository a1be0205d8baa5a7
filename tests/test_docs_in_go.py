import shutil

import pytest

from tests.support.samples import PAGES, ROOT, assert_pytest_passes, extract, project_of

pytestmark = pytest.mark.go

IN_GO = [page for page in PAGES if project_of(page) == "examples/go-operator"]


@pytest.mark.parametrize("page", IN_GO, ids=lambda page: page.name)
def test_samples_pass_in_their_example(page, tmp_path):
    shutil.copytree(ROOT / project_of(page), tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("e2e", "bin"))
    extract(page, tmp_path)
    assert_pytest_passes(tmp_path)

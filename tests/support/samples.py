"""The manual's code samples. A `<!-- file: NAME -->` line makes the next block a file.

A page that begins with `<!-- project: FOLDER -->` has its files put in a copy of that example.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def files_of(page):
    return re.findall(r"^<!-- file: (\S+) -->\n```\w*\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def project_of(page):
    return next(iter(re.findall(r"^<!-- project: (\S+) -->", page.read_text())), None)


def extract(page, folder):
    for name, text in files_of(page):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run_pytest(folder):
    return subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True, text=True)


def assert_pytest_passes(folder):
    result = run_pytest(folder)
    assert result.returncode == 0, result.stdout + result.stderr

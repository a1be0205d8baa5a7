"""Usage: summary.py FOLDER

Prints the Allure results in FOLDER as Markdown: one row for each cluster and version, then what did not pass.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

STATUSES = ("passed", "failed", "broken", "skipped")


def main(folder: Path) -> None:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    trouble = []
    for file in folder.glob("*-result.json"):
        result = json.loads(file.read_text())
        parameters = {each["name"]: each["value"].strip("'") for each in result.get("parameters", [])}
        where = f"{parameters.get('cluster', 'no cluster')} {parameters.get('Kubernetes', '')}".strip()
        counts[where][result.get("status", "broken")] += 1
        if result.get("status") != "passed":
            cause = result.get("statusDetails", {}).get("message", "").partition("\n")[0]
            trouble.append(f"- {where}: {code(result['name'])} {code(cause)}")
    if not counts:
        sys.exit(f"{folder} holds no results. Run `make e2e` first.")
    rows = [["Cluster", *map(str.title, STATUSES)], ["---"] * (1 + len(STATUSES))]
    rows += [[where, *(str(counts[where][status]) for status in STATUSES)] for where in sorted(counts)]
    print(*(f"| {' | '.join(row)} |" for row in rows), "", *sorted(trouble), sep="\n")


def code(text: str) -> str:
    """A message stays text, whatever it holds."""
    return "`" + text[:200].replace("`", "'") + " `"


if __name__ == "__main__":
    main(Path(sys.argv[1]))

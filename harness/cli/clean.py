"""`kube-harness clean`. It works from the ledgers alone, so it can't touch what the harness didn't record."""

import argparse
import sys

from harness.host import ledger


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    outcomes = ledger.undo_abandoned(also_kept=True)
    for each in outcomes:
        what = f"the kept cluster {each.note.get('title', '')}" if each.note else "what a dead run left"
        if each.is_live:
            print(f"Left {each.folder} alone: its run is still going.")
        elif each.obstacle:
            print(
                f"Could not remove {what}: {each.obstacle}\n"
                f"  Put that right and run this again, or delete {each.folder} to give up on it.",
                file=sys.stderr,
            )
        else:
            print(f"Removed {what} ({each.folder}).")
    if not outcomes:
        print("There is nothing to remove.")
    return 1 if any(each.obstacle for each in outcomes) else 0

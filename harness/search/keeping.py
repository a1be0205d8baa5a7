"""The folder `explored`: the tests that are swept, and a file for each cause of alarm that the user can keep."""

import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from harness.search import fingerprint, results, scripts
from harness.search.commands import for_any_run
from harness.search.results import Result
from harness.search.scripts import SampleTest

FOLDER = "explored"
SWEPT = "explored_samples.py"  # not a name that pytest collects unasked


def write_swept(folder: Path, tests: Sequence[SampleTest]) -> None:
    about = "The tests that `kube-harness explore` made of the samples. It writes this file anew each time."
    results.write_whole(folder / SWEPT, scripts.module(about, [each.source(folder) for each in tests]))


def keep(
    alarm: Result,
    test: SampleTest,
    folder: Path,
    options: Sequence[str],
    checks: Sequence[str],
    waived: Collection[str],
) -> Result:
    """Write the file for one alarm. It is named after the cause, so a later search writes the same file again."""
    markers = [f"harness_fault({scripts.literal(alarm.fault)})"] if alarm.fault else []
    markers.append(f"harness_checks({', '.join(map(scripts.literal, checks))})")
    for check in sorted(waived) if alarm.fault else ():
        markers.append(f'harness_waive("{check}", reason="it fails on this sample with no fault")')
    key = alarm.findings[0].key
    named = replace(test, name=f"test_{scripts.identifier(key)[:70]}_{fingerprint.digest([key])[:4]}")
    told = "\n".join(filter(None, [alarm.reason, *(each.message for each in alarm.findings)]))
    about = f"Found by `kube-harness explore`, with {test.sample.candidate}.\n\n{told}"
    file = folder / f"{named.name}.py"
    results.write_whole(file, scripts.module(about, [named.source(folder, markers)]))
    path = os.path.relpath(file)
    return replace(alarm, file=path, replay=shlex.join(["pytest", path, *for_any_run(options)]))

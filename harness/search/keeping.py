"""The folder `explored`: the tests that are swept, and a file for each alarm that the user can keep."""

import dataclasses
import hashlib
import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.explore import scripts
from harness.explore.scripts import Script
from harness.faults.catalogue import EDIT, FaultSpec
from harness.sweep import results
from harness.sweep.commands import for_any_run
from harness.sweep.results import ALARM, ON_A_SAMPLE, Result

FOLDER = "explored"
SWEPT = "explored_samples.py"  # not a name that pytest collects unasked


def write_swept(folder: Path, tests: Sequence[Script]) -> Path:
    about = "The tests that `kube-harness explore` made of the samples. It writes this file anew each time."
    sources = [each.source(each.waivers()) for each in tests if not each.subject.is_fatal]
    results.write_whole(folder / SWEPT, scripts.module(about, sources))
    return folder / SWEPT


def alarms_with_no_fault(tests: Sequence[Script], folder: Path, options: Sequence[str]) -> list[Result]:
    """What was wrong with a sample by itself. Each has its file written."""
    found = []
    for script in tests:
        for check, reason in script.subject.failures.items() if script.is_shortest else ():
            markers = [f'harness_checks("{check}")'] if check else []
            name = f"{script.name}_{f'check_{check}' if check else 'ends_the_controller'}"
            reason = f"After {script.subject.candidate} is made: {reason}"
            file = _write(folder, dataclasses.replace(script, name=name), markers, reason)
            cause = f"{check} {script.subject.candidate.main['kind']}"
            replay = _command(file, options)
            found.append(Result(f"{file}::{name}", "", ALARM, reason, replay, 0, cause=cause, effect=ON_A_SAMPLE))
    return found


def keep(alarm: Result, script: Script, folder: Path, options: Sequence[str], checks: Sequence[str]) -> str:
    """Write the file for one alarm, and return the command that runs it."""
    markers = [f"harness_checks({', '.join(map(scripts.literal, checks))})", *script.waivers()]
    words = "with_no_fault"
    if alarm.fault:
        spec = FaultSpec.parse(alarm.fault)
        markers.insert(0, f"harness_fault({scripts.literal(alarm.fault)})")
        about = f"edit {spec.action.partition('=')[0]}" if spec.kind == EDIT else alarm.fault
        words = f"{scripts.identifier(about)[:50]}_{hashlib.sha256(alarm.fault.encode()).hexdigest()[:4]}"
    named = dataclasses.replace(script, name=f"{script.name}_{words}")
    return _command(_write(folder, named, markers, alarm.reason.partition("\n  timeline: ")[0]), options)


def shortest(group: Sequence[Result], script_of: Callable[[str], Script]) -> Result:
    """Of alarms with one cause, the one that takes the fewest steps, with the least to read."""

    def length(alarm: Result) -> tuple[bool, int, int]:
        script = script_of(alarm.test)
        return not script.is_shortest, len(script.subject.candidate.companions), len(script.source() + alarm.fault)

    return min(group, key=length)


def _write(folder: Path, script: Script, markers: Sequence[str], reason: str) -> str:
    file = folder / f"{script.name}.py"
    about = f"Found by `kube-harness explore`, with {script.subject.candidate}.\n\n{reason}"
    results.write_whole(file, scripts.module(about, [script.source(markers)]))
    return os.path.relpath(file)


def _command(file: str, options: Sequence[str]) -> str:
    return shlex.join(["pytest", file, *for_any_run(options)])

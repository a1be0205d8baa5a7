"""What a comparison, a general check or a rule has found wrong with a run."""

from dataclasses import dataclass
from typing import NamedTuple


class Difference(NamedTuple):
    """One row of an alarm's table."""

    subject: str  # an object, or an object and a field: "Pod/web-* status.phase"
    reference: str
    found: str


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong, told apart from all others by its key.

    A key is a rule, a kind and maybe a field, as in "differs ConfigMap data.port" or "check quiet Site". It has no
    line number, count or generated name in it, so it is the same in every case and every search that shows the cause.
    """

    key: str
    message: str  # in plain words; the first line stands by itself
    differences: tuple[Difference, ...] = ()
    cure: str = ""  # the line that would waive it or leave its field out

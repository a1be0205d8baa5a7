"""The agenda of a sweep of one test, as it is when the first worker is ready."""

import dataclasses
from pathlib import Path

from harness.search.agenda import Agenda
from harness.search.exchange import Collected
from tests.support.results import PLAN, TEST


def agenda_of(kinds):
    agenda = Agenda(dataclasses.replace(PLAN, kinds=tuple(kinds)))
    agenda.begin(Collected([TEST], {}, None, True, Path()))
    return agenda

"""What an exploration has tried of each schema, and what the edits came to, for its summary."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from harness.explore.itinerary import Itinerary
from harness.explore.visit import Specimen
from harness.faults.edit import CHANGED, DECLINED, NO_EFFECT, REFUSED
from harness.search.edits.planning import top_field_of
from harness.sweep.results import NOT_REACHED
from harness.sweep.summary import many

_MOST_LISTED = 12
_EFFECTS = {
    CHANGED: "changed something",
    NO_EFFECT: "changed nothing",
    REFUSED: "refused by the server",
    DECLINED: "not carried out by the controller",
}


def remarks(subjects: Sequence[Specimen], itinerary: Itinerary) -> Iterator[str]:
    for subject in subjects:
        idle = "" if subject.is_served or subject.is_fatal else ", for which the controller writes nothing"
        yield f"Sample: {subject.candidate}{idle}"
    if any(each.answers_any_exec for each in subjects):
        yield "Each exec in a pod succeeded, with no output."

    effects: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))  # by kind and field
    for case, result in itinerary.results.items():
        place = itinerary.field_of(case)
        if place and result.verdict != NOT_REACHED:
            effects[place[0]][place[1]].append(result.effect or CHANGED)
    fields: dict[str, set[str]] = defaultdict(set)
    for subject in subjects:
        fields[subject.candidate.main["kind"]] |= subject.fields
    for kind, of_kind in fields.items():
        counts = Counter(effect for each in effects[kind].values() for effect in each)
        tally = ", ".join(f"{counts[effect]} {words}" for effect, words in _EFFECTS.items() if counts[effect])
        top, top_tried = set(map(top_field_of, of_kind)), set(map(top_field_of, effects[kind]))
        yield (
            f"{kind}: {many(counts.total(), 'edit')} of {len(effects[kind])} of its {many(len(of_kind), 'field')}, "
            f"in {len(top_tried)} of the {len(top)} at the top{tally and ': '}{tally}"
        )
        idle_fields = sorted(field for field, each in effects[kind].items() if set(each) - {REFUSED} == {NO_EFFECT})
        if idle_fields:
            more = len(idle_fields) - _MOST_LISTED
            listed = ", ".join(idle_fields[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
            yield f"  No child and no status changed with {listed}"


def has_met_the_controller(subjects: Sequence[Specimen], itinerary: Itinerary) -> bool:
    """A controller that does nothing withstands everything."""
    has_changed = any(each.effect in (CHANGED, DECLINED) for each in itinerary.results.values())
    return has_changed or any(each.is_served for each in subjects)

"""Several experiments on the sets that they share: their best systems, and the systems of one name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.report.comparison import Compared
from espnet_ext.report.run import Result
from espnet_ext.report.sets import HeldOutSet
from espnet_ext.scoring.errors import Difference, paired_difference
from espnet_ext.text.normalise import split_units


class Cell(NamedTuple):
    result: Result
    difference: Difference | None  # from the first cell of its row
    remark: str  # why there is none


class Row(NamedTuple):
    condition: str
    cells: dict[int, Cell]  # by the experiment's place on the command line


class SharedSet(NamedTuple):
    name: str
    best: list[Row]
    namesakes: list[Row]

    @property
    def places(self) -> list[int]:
        return sorted({place for row in (*self.best, *self.namesakes) for place in row.cells})


def _cell(own: Compared, first: Compared) -> Cell:
    ours, theirs = own.result, first.result
    if own is first:
        return Cell(ours, None, "")
    if ours.unit != theirs.unit:
        return Cell(ours, None, "another unit")
    if not (own.rescored and first.rescored):
        return Cell(ours, None, "no transcripts")
    if ours.condition != CLEAN and ours.distortion != theirs.distortion:
        return Cell(ours, None, "other noise or draws")
    said, also_said = own.rescored.draws[0].references, first.rescored.draws[0].references
    differing = (key for key in said if said[key] != also_said[key])
    if any(split_units(said[key], ours.unit) != split_units(also_said[key], ours.unit) for key in differing):
        return Cell(ours, None, "other references")
    return Cell(ours, paired_difference(own.rescored.score, first.rescored.score), "")


def _rows(sets: Mapping[int, HeldOutSet], choices: Iterable[Mapping[int, str | None]]) -> Iterator[Row]:
    """A choice names a system of each experiment."""
    conditions = dict.fromkeys(condition for each in sets.values() for condition in each.conditions)
    for systems in choices:
        for condition in conditions:
            found = {
                place: compared
                for place, each in sets.items()
                if (compared := each.conditions.get(condition, {}).get(systems[place] or ""))
            }
            if len(found) > 1:
                yield Row(condition, {place: _cell(each, found[min(found)]) for place, each in found.items()})


def find_shared_sets(experiments: Sequence[Sequence[HeldOutSet]], best: Sequence[str | None]) -> list[SharedSet]:
    """Experiments share a set if it has the same name and the same ids in both, and both scored one condition."""
    groups: dict[tuple[str, frozenset[str]], dict[int, HeldOutSet]] = defaultdict(dict)
    for place, held_out in enumerate(experiments):
        for each in held_out:
            if each.conditions and each.speaker_of:
                groups[each.name, frozenset(each.speaker_of)][place] = each
    shared = []
    for (name, _), sets in groups.items():
        systems = dict.fromkeys(system for each in sets.values() for own in each.conditions.values() for system in own)
        bests = {place: best[place] for place in sets}
        namesakes = [choice for system in systems if (choice := dict.fromkeys(sets, system)) != bests]
        shared.append(SharedSet(name, list(_rows(sets, [bests])), list(_rows(sets, namesakes))))
    return [each for each in shared if each.places]

"""Error rates, with the same counts as sclite."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from espnet_ext.errors import UserError, name_some
from espnet_ext.scoring.alignment import GAP, align, batches_by_length, gather, number_units
from espnet_ext.scoring.bootstrap import rate_interval
from espnet_ext.text.fold import fold_sides
from espnet_ext.text.normalise import Unit, split_units


class Counts(NamedTuple):
    substitutions: int
    deletions: int
    insertions: int
    ref_len: int

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions


class Step(NamedTuple):
    """One column of an alignment. The side that has no unit there is empty."""

    said: str
    heard: str

    @property
    def kind(self) -> str:
        if self.said and self.heard:
            return "correct" if self.said == self.heard else "substitution"
        return "deletion" if self.said else "insertion"


@dataclass(frozen=True)
class Score:
    unit: Unit
    utterances: Mapping[str, Counts]
    missing: tuple[str, ...] = ()  # reference ids that had no hypothesis

    @cached_property
    def total(self) -> Counts:
        return Counts(*map(sum, zip(*self.utterances.values(), strict=True)))

    @property
    def errors(self) -> int:
        return self.total.errors

    @property
    def error_rate(self) -> float:
        """In percent. Insertions can take it past 100."""
        return 100 * self.errors / self.total.ref_len

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95 % bootstrap interval of the error rate."""
        counts = self.utterances.values()
        return rate_interval([each.errors for each in counts], [each.ref_len for each in counts])

    def as_row(self) -> dict[str, Any]:
        return {
            "unit": self.unit,
            "error_rate": self.error_rate,
            "sub": self.total.substitutions,
            "del": self.total.deletions,
            "ins": self.total.insertions,
            "ref_len": self.total.ref_len,
            "ci_low": self.interval[0],
            "ci_high": self.interval[1],
        }


class Difference(NamedTuple):
    """One error rate less another, in points, with its paired 95 % interval. The fields are those of results.json."""

    difference: float
    ci_low: float
    ci_high: float

    @property
    def verdict(self) -> str:
        return "better" if self.ci_high < 0 else "worse" if self.ci_low > 0 else "not significant"


def check_ids(
    references: Mapping[str, object],
    hypotheses: Mapping[str, object],
    reference_name: str = "the reference",
    hypothesis_name: str = "The hypothesis table",
) -> None:
    """Refuse hypotheses that have no reference: they belong to another set, or are not ``id text`` rows."""
    if unknown := sorted(hypotheses.keys() - references.keys()):
        # repr shows the invisible character that makes two ids look the same.
        raise UserError(
            f"{hypothesis_name} has ids that are not in {reference_name}: {name_some(map(repr, unknown))}. "
            "Check that both are for the same set, and that each line is an id, a space and the text."
        )


def score(references: Mapping[str, str], hypotheses: Mapping[str, str], unit: Unit, fold: bool = False) -> Score:
    """Join by id and count the errors. A reference without a hypothesis counts as deletions.

    With ``fold``, script, numbers and punctuation are folded first, as ``avsr score`` does.
    """
    check_ids(references, hypotheses)
    if fold:
        references, hypotheses, _ = fold_sides(references, hypotheses)
    said = {key: split_units(text, unit) for key, text in references.items()}
    heard = {key: split_units(hypotheses.get(key, ""), unit) for key in references}
    if not any(said.values()):
        if unit == "han":
            raise UserError("The reference has no Han characters, so there is no error rate. Choose another unit.")
        raise UserError("The reference has no text, so there is no error rate. Give one 'id text' row a line.")
    counts: dict[str, Counts] = {}
    for ids in batches_by_length({key: max(len(said[key]), len(heard[key])) for key in said}):
        counts.update(zip(ids, _count([said[key] for key in ids], [heard[key] for key in ids]), strict=True))
    return Score(unit, dict(sorted(counts.items())), tuple(sorted(references.keys() - hypotheses.keys())))


def _count(references: list[list[str]], hypotheses: list[list[str]]) -> list[Counts]:
    said, heard = number_units(references, hypotheses)
    alignment = align(said[:, :, None], heard)
    said, heard = gather(said, alignment.slots), gather(heard, alignment.units)
    is_said, is_heard = said != GAP, heard != GAP
    kinds = [is_said & is_heard & (said != heard), is_said & ~is_heard, ~is_said & is_heard, is_said]
    return [Counts(*row) for row in np.sum(kinds, axis=2).T.tolist()]


def aligned_units(
    references: Mapping[str, str], hypotheses: Mapping[str, str], unit: Unit, fold: bool = False
) -> Iterator[tuple[str, list[Step]]]:
    """Each reference's id with the alignment that ``score`` counts, the longest first."""
    if fold:
        references, hypotheses, _ = fold_sides(references, hypotheses)
    said = {key: split_units(text, unit) for key, text in references.items()}
    heard = {key: split_units(hypotheses.get(key, ""), unit) for key in references}
    for ids in batches_by_length({key: max(len(said[key]), len(heard[key])) for key in said}):
        said_numbers, heard_numbers = number_units([said[key] for key in ids], [heard[key] for key in ids])
        alignment = align(said_numbers[:, :, None], heard_numbers)
        for key, slots, units in zip(ids, alignment.slots.tolist(), alignment.units.tolist(), strict=True):
            above, below = [*said[key], ""], [*heard[key], ""]  # GAP is the last place
            yield key, [Step(above[a], below[b]) for a, b in zip(slots, units, strict=True) if (a, b) != (GAP, GAP)]


def pooled(draws: Sequence[Score]) -> Score:
    """Several scores of one set as one. An utterance's counts add up, so intervals resample it whole."""
    by_id = {key: [draw.utterances[key] for draw in draws] for key in draws[0].utterances}
    return Score(draws[0].unit, {key: Counts(*map(sum, zip(*each, strict=True))) for key, each in by_id.items()})


def paired_interval(a: Score, b: Score) -> tuple[float, float]:
    """The 95 % interval of ``a.error_rate - b.error_rate``, drawing the same utterances for both."""
    lengths = {key: counts.ref_len for key, counts in a.utterances.items()}
    if a.unit != b.unit or lengths != {key: counts.ref_len for key, counts in b.utterances.items()}:
        raise UserError("Two systems can be compared only on the same references and unit. Score both on one set.")
    differences = [a.utterances[key].errors - b.utterances[key].errors for key in lengths]
    return rate_interval(differences, list(lengths.values()))


def paired_difference(a: Score, b: Score) -> Difference:
    return Difference(a.error_rate - b.error_rate, *paired_interval(a, b))

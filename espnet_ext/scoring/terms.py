"""Errors on slide terms and on the rest of the text apart, and the terms that were missed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from espnet_ext.scoring.errors import Counts, Score, Step, aligned_units, check_ids
from espnet_ext.text.fold import fold as fold_text
from espnet_ext.text.fold import fold_sides
from espnet_ext.text.normalise import HAN, Unit, normalise, split_units


@dataclass(frozen=True)
class TermScore:
    """The counts of ``on_terms`` and ``on_rest`` add up to those of ``score``."""

    on_terms: Score
    on_rest: Score
    spoken: int  # for each utterance, the different terms of its slide that its reference has
    missed: list[tuple[str, str]]  # id and term, where the hypothesis lacks such a term

    def as_row(self) -> dict[str, Any]:
        """A rate is None where the references have no such text."""
        row: dict[str, Any] = {}
        for name, part in (("term", self.on_terms), ("rest", self.on_rest)):
            row[f"{name}_error_rate"] = part.error_rate if part.total.ref_len else None
            row[f"{name}_errors"], row[f"{name}_ref_len"] = part.errors, part.total.ref_len
        return row | {"terms_spoken": self.spoken, "terms_missed": len(self.missed)}


def score_terms(
    references: Mapping[str, str],
    hypotheses: Mapping[str, str],
    terms: Mapping[str, Sequence[str]],
    unit: Unit,
    fold: bool = True,
) -> TermScore:
    """``terms`` holds those of each utterance's slide. An utterance that it lacks has none.

    A unit of the reference counts with the terms if it lies in one. An inserted unit does if it splits a term, or
    is part of a term in the hypothesis: a slide's word that was written and not said is an error on terms.
    """
    check_ids(references, hypotheses)
    if fold:
        references, hypotheses, language = fold_sides(references, hypotheses)

    @cache
    def spelling(term: str, reference: str) -> str:
        return fold_text(term, language, reference) if fold else normalise(term)

    on_terms, on_rest, spoken, missed = {}, {}, 0, []
    for key, steps in sorted(aligned_units(references, hypotheses, unit)):
        said, heard = normalise(references[key]), normalise(hypotheses.get(key, ""))
        in_said: set[int] = set()
        in_heard: set[int] = set()
        inside: set[int] = set()  # units that continue a term
        # Only a term with digits is spelt by its reference.
        spellings = {spelling(term, said * any(map(str.isdigit, term))): term for term in terms.get(key, ())}
        for spelt, term in spellings.items():
            where_said, where_heard = _places(spelt, said, unit), _places(spelt, heard, unit)
            in_said.update(*where_said)
            in_heard.update(*where_heard)
            inside.update(*(place[1:] for place in where_said))
            spoken += bool(where_said)
            if where_said and not where_heard:
                missed.append((key, term))
        on_terms[key], on_rest[key] = _divide(steps, in_said, in_heard, inside)
    return TermScore(Score(unit, on_terms), Score(unit, on_rest), spoken, missed)


def _places(term: str, text: str, unit: Unit) -> list[range]:
    """The units of each occurrence. Even by characters, ``art`` is not found inside ``start``."""
    if not term or "".join(term.split()) not in "".join(text.split()):
        return []
    wanted, units = split_units(term, unit), split_units(text, unit)
    joined = _inside_words(text) if unit == "char" else set()
    return [
        range(start, end)
        for start, end in enumerate(range(len(wanted), len(units) + 1))
        if wanted and units[start:end] == wanted and not {start, end} & joined
    ]


def _inside_words(text: str) -> set[int]:
    """The characters that continue a word of an alphabet, numbered without the spaces."""
    before = [previous for previous, character in zip(f" {text}", text, strict=False) if character != " "]
    pairs = map("".join, zip(before, text.replace(" ", ""), strict=True))
    return {place for place, pair in enumerate(pairs) if pair.isalpha() and not HAN.search(pair)}


def _divide(steps: Iterable[Step], in_said: set[int], in_heard: set[int], inside: set[int]) -> tuple[Counts, Counts]:
    kinds: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    said = heard = 0
    for step in steps:
        kinds[said in in_said if step.said else said in inside or heard in in_heard][step.kind] += 1
        said, heard = said + bool(step.said), heard + bool(step.heard)
    on_terms, on_rest = (
        Counts(each["substitution"], each["deletion"], each["insertion"], each.total() - each["insertion"])
        for each in kinds.values()
    )
    return on_terms, on_rest

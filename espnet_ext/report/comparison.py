"""The systems on one set under one condition, each paired with the system that is best on dev."""

from collections.abc import Mapping
from typing import NamedTuple

from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.report.run import Result, Run
from espnet_ext.scoring.errors import Difference, Score, paired_difference, pooled, score
from espnet_ext.text.fold import fold_sides


class Draw(NamedTuple):
    """The texts are as they were scored, so folded for whisper1."""

    references: Mapping[str, str]
    hypotheses: Mapping[str, str]
    score: Score


class Rescored(NamedTuple):
    draws: list[Draw]
    score: Score  # of all draws


class Compared(NamedTuple):
    result: Result
    rescored: Rescored | None  # None if the transcripts no longer add up to the result
    difference: Difference | None  # None for the best system, and where either lacks its transcripts


def _rescore(run: Run, result: Result, references: Mapping[str, str]) -> Rescored | None:
    draws = []
    try:
        for draw in range(1, result.draws + 1):
            said, heard = references, read_table(run.hypotheses(result.system, result.set, result.condition, draw))
            if heard.keys() != said.keys():
                return None
            if run.task == "whisper":
                said, heard, _ = fold_sides(said, heard)
            draws.append(Draw(said, heard, score(said, heard, result.unit)))
    except UserError:
        return None
    total = pooled([draw.score for draw in draws])
    return Rescored(draws, total) if total.total == result.counts else None


def compare(run: Run, results: list[Result], references: Mapping[str, str]) -> dict[str, dict[str, Compared]]:
    """A set's rows, by condition and then by system."""
    rescored = {(row.condition, row.system): _rescore(run, row, references) for row in results}
    if changed := list(dict.fromkeys(system for (_, system), each in rescored.items() if not each)):
        run.warn(
            f"On {results[0].set}, the transcripts or references of {name_some(changed)} are missing, unreadable or "
            "no longer those that results.json scored. Their scores are shown as recorded, without paired "
            "differences or errors. Run --stage decode and the stages after it."
        )
    compared: dict[str, dict[str, Compared]] = {}
    for row in results:
        own, best = rescored[row.condition, row.system], rescored.get((row.condition, run.best or ""))
        difference = paired_difference(own.score, best.score) if own and best and own is not best else None
        compared.setdefault(row.condition, {})[row.system] = Compared(row, own, difference)
    return compared

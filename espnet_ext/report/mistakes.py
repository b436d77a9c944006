"""What one system gets wrong: its commonest confusions and its worst utterances."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from espnet_ext.report.comparison import Draw
from espnet_ext.scoring.errors import Counts, Step, aligned_units

CONFUSIONS, WORST_UTTERANCES, MOST_STEPS = 12, 10, 150


class Confusion(NamedTuple):
    step: Step
    times: int
    times_said: int  # how often the reference has this unit; 0 for an insertion


class Aligned(NamedTuple):
    id: str
    counts: Counts
    steps: list[Step]
    steps_before: int  # of a long utterance, those that are not shown
    steps_after: int


class Mistakes(NamedTuple):
    confusions: dict[str, list[Confusion]]  # by the kind of step
    worst: list[Aligned]


def _excerpt(key: str, counts: Counts, steps: list[Step]) -> Aligned:
    """A long utterance is shown from shortly before its first error."""
    first_error = next(place for place, step in enumerate(steps) if step.kind != "correct")
    start = max(0, min(first_error - 5, len(steps) - MOST_STEPS))
    shown = steps[start : start + MOST_STEPS]
    return Aligned(key, counts, shown, start, len(steps) - start - len(shown))


def find_mistakes(draws: Sequence[Draw], unread: Collection[str]) -> Mistakes:
    """Confusions add up over the draws, and an utterance is shown in its worst one.

    ``unread`` clips are left out: their deletions say nothing about the network, and would top both lists.
    """
    counts = {
        key: max((draw.score.utterances[key] for draw in draws), key=lambda each: each.errors)
        for key in draws[0].references
        if key not in unread
    }
    worst_ids = heapq.nsmallest(
        WORST_UTTERANCES,
        (key for key, each in counts.items() if each.errors),
        key=lambda key: (-counts[key].errors, counts[key].ref_len, key),
    )
    tally: Counter[Step] = Counter()
    worst: dict[str, Aligned] = {}
    for references, hypotheses, scored in draws:
        for key, steps in aligned_units({key: references[key] for key in counts}, hypotheses, scored.unit):
            tally.update(steps)
            if key in worst_ids and scored.utterances[key] == counts[key]:
                worst.setdefault(key, _excerpt(key, counts[key], steps))
    said: Counter[str] = Counter()
    for step, times in tally.items():
        said[step.said] += times if step.said else 0
    confusions = {
        kind: heapq.nsmallest(
            CONFUSIONS,
            (Confusion(step, times, said[step.said]) for step, times in tally.items() if step.kind == kind),
            key=lambda each: (-each.times, each.step),
        )
        for kind in ("substitution", "deletion", "insertion")
    }
    return Mistakes(confusions, [worst[key] for key in worst_ids])

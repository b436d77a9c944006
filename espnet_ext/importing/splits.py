"""Holding out dev and test sets that share nobody with the training set."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from scipy.cluster.hierarchy import DisjointSet

from espnet_ext.datadir.set_names import TRAIN
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.datadir.validate import stretch_s
from espnet_ext.errors import UserError
from espnet_ext.importing.copies import originals

Unit = Literal["speaker", "video", "utterance"]
_ADVICE = {
    "speaker": "--split_by video lets the sets share speakers, and --split_by utterance videos too",
    "video": "--split_by utterance lets the sets share videos",
    "utterance": "add more data",
}


def _ties(utterances: list[Utterance], unit: Unit) -> Iterator[tuple[Utterance, Hashable]]:
    """Utterances with the same key must stay in one set."""
    original = originals(utterance.source for utterance in utterances)
    runs: dict[Path, tuple[str, float]] = {}  # for each video, the first id and the end of its latest overlapping run
    for utterance in sorted(utterances, key=stretch_s):
        video = original[utterance.source]
        if unit == "speaker":
            yield utterance, ("speaker", utterance.speaker.casefold())
        if unit != "utterance":
            yield utterance, video
            continue
        start_s, end_s = stretch_s(utterance)
        first, until_s = runs.get(video, ("", 0.0))
        runs[video] = (first if start_s < until_s else utterance.id, max(end_s, until_s))
        yield utterance, runs[video][0]


def _groups(utterances: list[Utterance], unit: Unit) -> list[list[Utterance]]:
    """Two speakers who appear in one video form one group."""
    joined = DisjointSet(utterance.id for utterance in utterances)
    first_with: dict[Hashable, str] = {}
    for utterance, key in _ties(utterances, unit):
        joined.merge(first_with.setdefault(key, utterance.id), utterance.id)
    groups: dict[str, list[Utterance]] = {}
    for utterance in sorted(utterances, key=lambda each: each.id):
        groups.setdefault(joined[utterance.id], []).append(utterance)
    return list(groups.values())


def hold_out(
    utterances: list[Utterance], shares: Mapping[str, float], unit: Unit, seed: int
) -> dict[str, list[Utterance]]:
    """The sets of ``shares``, each as near to its share of the utterances as whole groups allow, and train."""
    groups = _groups(utterances, unit)
    if len(groups) <= len(shares):
        raise UserError(
            f"The sets {', '.join([TRAIN, *shares])} each need a different {unit}, but the data has only {len(groups)}"
            f"{' (speakers in one video, or in copies of it, count as one)' if unit == 'speaker' else ''}. "
            f"Use --set train to make one set, or --test 0 to make no test set; or {_ADVICE[unit]}."
        )
    # Not random.shuffle, whose order may change with Python's version.
    groups.sort(key=lambda group: hashlib.sha256(f"{seed} {group[0].id}".encode()).digest())
    largest = max(groups, key=len)
    free = dict(enumerate(group for group in groups if group is not largest))
    sets = {}
    for position, (name, share) in enumerate(shares.items(), 1):
        wanted, taken = share * len(utterances), list[Utterance]()
        for key in list(free):
            comes_nearer = len(taken) + len(free[key]) / 2 < wanted
            if comes_nearer and len(free) > len(shares) - position:  # a group is left for each later set
                taken += free.pop(key)
        sets[name] = taken or free.pop(min(free, key=lambda key: len(free[key])))
    return {TRAIN: [*largest, *(utterance for group in free.values() for utterance in group)], **sets}

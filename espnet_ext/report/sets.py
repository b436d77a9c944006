"""All that the page says about one held-out set."""

import logging
from dataclasses import dataclass, field
from typing import NamedTuple

from espnet_ext.lips.store import CropStore
from espnet_ext.report.comparison import Compared, compare
from espnet_ext.report.mistakes import Mistakes, find_mistakes
from espnet_ext.report.pictures import lip_strip
from espnet_ext.report.run import Run
from espnet_ext.report.speakers import Speakers, by_speaker

log = logging.getLogger(__name__)

SAMPLES = 6


class Errors(NamedTuple):
    speakers: Speakers | None
    mistakes: Mistakes


@dataclass
class HeldOutSet:
    name: str
    speaker_of: dict[str, str]
    is_unlabelled: bool
    conditions: dict[str, dict[str, Compared]]  # and in each the systems; empty if results.json has no row for the set
    # The rest is about the system that is best on dev.
    unread: int = 0
    errors: dict[str, Errors] = field(default_factory=dict)  # under the first condition, and under the hardest
    samples: dict[str, str] = field(default_factory=dict)  # transcripts of an unlabelled set
    empty_transcripts: int = 0
    strips: dict[str, str] = field(default_factory=dict)


def _strips(run: Run, name: str, ids: list[str]) -> dict[str, str]:
    strips = {}
    if ids and run.crops(name).is_dir():
        with run.optional(f"the lip strips of {name}"):
            store = CropStore(run.crops(name))
            for key in ids:
                if key in store.frame_counts and store.has_lips(key):
                    strips[key] = lip_strip(store.lips(key))
    return strips


def describe_set(run: Run, name: str, with_lips: bool) -> HeldOutSet:
    results = [row for row in run.results if row.set == name]
    if results:
        log.info("%s: scoring %d rows of results.json", name, len(results))
    unread = run.unread(name)
    found = HeldOutSet(
        name,
        speaker_of=run.table(run.data(name) / "utt2spk"),
        is_unlabelled=not results and not (run.data(name) / "text").exists(),
        conditions=compare(run, results, run.references(name)),
        unread=len(unread),
    )
    shown = []
    if run.best and found.is_unlabelled:
        hypotheses = run.table(run.hypotheses(run.best, name))
        read = sorted((hypotheses.keys() & found.speaker_of.keys()) - unread.keys())
        shown = read[:: max(1, len(read) // SAMPLES)][:SAMPLES]
        found.samples = {key: hypotheses[key] for key in shown}
        found.empty_transcripts = sum(not hypotheses[key] for key in read)
    if own := [row for row in results if row.system == run.best]:
        for row in {each.condition: each for each in (own[0], max(own, key=lambda row: row.error_rate))}.values():
            if rescored := found.conditions[row.condition][row.system].rescored:
                speakers = by_speaker(rescored.score, found.speaker_of) if found.speaker_of else None
                mistakes = find_mistakes(rescored.draws, unread)
                found.errors[row.condition] = Errors(speakers, mistakes)
                shown += [each.id for each in mistakes.worst]
    if with_lips:
        found.strips = _strips(run, name, shown)
    return found

"""Dividing GRID into train, dev and test. The corpus has no official lists, so ours are seeded."""

import hashlib
import logging
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from espnet_ext.corpora.grid.layout import Clip, name_speakers
from espnet_ext.corpora.grid.sentences import spell_out
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError, name_some

SETS = ("train", "dev", "test")
UNSEEN_TEST_SPEAKERS = frozenset({1, 2, 20, 22})
OVERLAPPED_TEST_CLIPS = 255

_LISTED_CLIP = re.compile(r"s([1-9][0-9]*)[_/]([^/.]+)(?:\.mpg|\.mp4)?")

logger = logging.getLogger(__name__)


def split_dependent(clips: Iterable[Clip], seed: int) -> dict[str, list[Clip]]:
    """A tenth of each speaker's clips for test and a tenth for dev. A speaker with under three only trains."""
    sets: dict[str, list[Clip]] = {name: [] for name in SETS}
    for own in _shuffled_by_speaker(clips, seed).values():
        held_out = _tenth(len(own)) if len(own) >= len(SETS) else 0
        _deal(own, sets, test=held_out, dev=held_out)
    if not sets["test"]:
        raise UserError(
            f"--split dependent needs a speaker with at least {len(SETS)} clips, one each for train, dev and test, "
            f"but there are only {name_some(clip.id for clip in sets['train'])}. Add clips or choose other --speakers."
        )
    return sets


def split_overlapped(clips: Iterable[Clip], seed: int) -> dict[str, list[Clip]]:
    """255 of each speaker's clips for test, and a tenth of the rest for dev."""
    by_speaker = _shuffled_by_speaker(clips, seed)
    needed = OVERLAPPED_TEST_CLIPS + 2
    if short := [f"s{speaker} has {len(own)}" for speaker, own in by_speaker.items() if len(own) < needed]:
        raise UserError(
            f"--split overlapped tests on {OVERLAPPED_TEST_CLIPS} clips of each speaker, so each needs at least "
            f"{needed}, but {name_some(short)}. Choose other --speakers, or use --split dependent."
        )
    sets: dict[str, list[Clip]] = {name: [] for name in SETS}
    for own in by_speaker.values():
        _deal(own, sets, test=OVERLAPPED_TEST_CLIPS, dev=_tenth(len(own) - OVERLAPPED_TEST_CLIPS))
    return sets


def split_unseen(clips: Collection[Clip], seed: int) -> dict[str, list[Clip]]:
    """Whole speakers: s1, s2, s20 and s22 for test, and a tenth of the others for dev."""
    speakers = {clip.speaker for clip in clips}
    check_unseen_speakers(speakers)
    if absent := UNSEEN_TEST_SPEAKERS - speakers:
        logger.warning("The test set lacks %s, so it is not the published unseen-speaker one.", name_speakers(absent))
    others = sorted(speakers - UNSEEN_TEST_SPEAKERS, key=lambda speaker: _rank(f"s{speaker}", seed))
    dev = set(others[: _tenth(len(others))])
    members = {"train": set(others) - dev, "dev": dev, "test": UNSEEN_TEST_SPEAKERS}
    return {name: [clip for clip in clips if clip.speaker in members[name]] for name in SETS}


def check_unseen_speakers(speakers: set[int]) -> None:
    if not speakers & UNSEEN_TEST_SPEAKERS or len(speakers - UNSEEN_TEST_SPEAKERS) < 2:
        raise UserError(
            f"--split unseen needs a test speaker (one of {name_speakers(UNSEEN_TEST_SPEAKERS)}) and two other "
            f"speakers, for train and dev, but has only {name_speakers(speakers)}. "
            "Add speakers, as in --speakers 1,3,4 or --speakers all, or use --split dependent."
        )


def read_splits(folder: Path) -> dict[str, dict[Clip, str]]:
    """The clips that a corpus's own lists put in each set, with their transcripts."""
    sets: dict[str, dict[Clip, str]] = {}
    listed_in: dict[Clip, Path] = {}
    for name in SETS:
        path = folder / f"{name}.txt"
        if not path.is_file():
            raise UserError(
                f"{path} is missing: {folder} needs train.txt, dev.txt and test.txt, with an id such as s1_bbaf2n "
                "on each line. Add it, or ignore the folder with --split dependent."
            )
        sets[name] = {}
        for key, written in read_table(path).items():
            clip, transcript = _parse_row(path, key, written)
            if clip in listed_in:
                raise UserError(f"{clip.id} is listed in {listed_in[clip]} and again in {path}. Keep one of the rows.")
            listed_in[clip] = path
            sets[name][clip] = transcript
        if not sets[name]:
            raise UserError(f"{path} is empty. List at least one clip in it, or use --split dependent.")
        if changed := [clip.id for clip, text in sets[name].items() if spell_out(clip.code) not in (text, None)]:
            logger.warning("%s overrides the sentence that the file name spells for %s.", path, name_some(changed))
    return sets


def _parse_row(path: Path, key: str, written: str) -> tuple[Clip, str]:
    match = _LISTED_CLIP.fullmatch(key)
    if not match:
        raise UserError(f"{path}: {key} is not a clip's id. Write the speaker and the file's stem, as in s1_bbaf2n.")
    clip = Clip(int(match[1]), match[2])
    transcript = " ".join(written.lower().split()) or spell_out(clip.code)
    if not transcript:
        raise UserError(
            f"{path}: {key} does not spell a GRID sentence as s1_bbaf2n does. Correct it, or add its transcript."
        )
    return clip, transcript


def _deal(clips: list[Clip], sets: dict[str, list[Clip]], test: int, dev: int) -> None:
    sets["test"] += clips[:test]
    sets["dev"] += clips[test : test + dev]
    sets["train"] += clips[test + dev :]


def _tenth(count: int) -> int:
    return max(1, (count + 5) // 10)


def _shuffled_by_speaker(clips: Iterable[Clip], seed: int) -> dict[int, list[Clip]]:
    by_speaker: dict[int, list[Clip]] = {}
    for clip in sorted(clips, key=lambda clip: (clip.speaker, _rank(clip.id, seed))):
        by_speaker.setdefault(clip.speaker, []).append(clip)
    return by_speaker


def _rank(name: str, seed: int) -> bytes:
    """A shuffling key. Unlike a random generator's order, it survives a lost clip or another choice of speakers."""
    return hashlib.sha256(f"{seed} {name}".encode()).digest()

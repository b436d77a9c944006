"""What LRS2 and LRS3 share: clips as ``<part>/<source video>/<number>.mp4``, each with a transcript beside it."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from tqdm import tqdm

from espnet_ext.corpora.absent_videos import MOST_LOST_SHARE, check_videos
from espnet_ext.corpora.lrs.cutting import cut_at_pauses
from espnet_ext.datadir.tables import read_rows
from espnet_ext.datadir.utterance import Utterance, Word
from espnet_ext.errors import ClipError, UserError, name_some
from espnet_ext.files import read_text

# Two clips of one source video that share this many words in a row are taken for the same footage.
SHARED_WORDS = 4
_AGAIN = "Unpack the corpus again."

logger = logging.getLogger(__name__)


def read_names(path: Path, part: str) -> list[str]:
    """The first column of a list, as ``<source video>/<number>``. A row may start with ``<part>/``."""
    names: dict[str, None] = {}
    for row in read_rows(path):
        name = row.id.removeprefix(f"{part}/").removesuffix(".mp4")
        if name.count("/") != 1 or not name.partition("/")[2].isdecimal():
            raise UserError(f"{path}, line {row.line}: expected a clip of {part} as <folder>/00001, found {row.id}.")
        if name in names:
            raise UserError(f"{path}, line {row.line}: {name} is repeated. Keep one row for each clip.")
        names[name] = None
    if not names:
        raise UserError(f"{path} lists no clips. Download it again.")
    return list(names)


def read_clips(part: Path, names: Sequence[str], held_out: bool = False, timed: bool = False) -> list[Utterance]:
    """The speaker is the source video. A few bad transcripts are named and left out, but never of a held-out set."""
    videos = [part / f"{name}.mp4" for name in names]
    check_videos(videos, part, _AGAIN)
    clips, faults = [], []
    for video in tqdm(videos, desc=f"Reading {part.name}", unit="clip", disable=None, delay=2):
        try:
            text, words = _read_transcript(video.with_suffix(".txt"), timed)
        except UserError as error:
            faults.append(str(error))
            continue
        source = video.parent.name
        clips.append(Utterance(f"{part.name}_{source}_{video.stem}", source, video, text, str(video), words=words))
    if len(faults) > (0 if held_out else MOST_LOST_SHARE * len(videos)):
        raise UserError(f"{len(faults)} of {len(videos)} transcripts in {part} are unusable. {faults[0]} {_AGAIN}")
    for fault in faults:
        logger.warning("  left out of training: %s", fault)
    return clips


def _spelling(text: str) -> str:
    return " ".join(text.lower().replace("{", "").replace("}", "").split())


def _read_transcript(path: Path, timed: bool) -> tuple[str, tuple[Word, ...]]:
    lines = [line for line in map(str.strip, read_text(path).split("\n")) if line]
    if not lines or not lines[0].startswith("Text:"):
        raise ClipError(f"{path} does not start with 'Text:'.")
    text = _spelling(lines[0].removeprefix("Text:"))
    if not timed:
        return text, ()
    header = next((place for place, line in enumerate(lines) if line.startswith("WORD")), len(lines))
    try:
        rows = (line.split()[:3] for line in lines[header + 1 :])
        words = tuple(Word(spelt, float(start), float(end)) for word, start, end in rows if (spelt := _spelling(word)))
    except ValueError:
        words = ()
    in_order = all(early.start_s <= late.start_s for early, late in pairwise(words))
    if not (words and in_order and all(0 <= word.start_s <= word.end_s < math.inf for word in words)):
        raise ClipError(f"{path} lacks a table 'WORD START END' with times in order.")
    return " ".join(word.text for word in words), words


def _runs(clip: Utterance, length: int) -> Iterator[tuple[str, ...]]:
    words = (clip.text or "").split()
    return (tuple(words[place : place + length]) for place in range(len(words) - length + 1))


def read_pretraining(part: Path, names: Sequence[str], held_out: Iterable[Utterance]) -> list[Utterance]:
    """Cut at pauses, and without the clips that show a held-out sentence.

    Sentences and pretraining clips are cut from the same videos, and no file says where. Only the words can tell.
    """
    guarded: dict[str, dict[int, set[tuple[str, ...]]]] = {}  # runs of words, by source video and by length
    for clip in held_out:
        if length := min(SHARED_WORDS, len((clip.text or "").split())):
            guarded.setdefault(clip.speaker, {}).setdefault(length, set()).update(_runs(clip, length))
    pieces, leaks = [], []
    for clip in read_clips(part, names, timed=True):
        if all(runs.isdisjoint(_runs(clip, length)) for length, runs in guarded.get(clip.speaker, {}).items()):
            pieces += cut_at_pauses(clip)
        else:
            leaks.append(clip.id)
    if leaks:
        logger.info("  %d pretraining clips repeat held-out speech and are left out: %s", len(leaks), name_some(leaks))
    return pieces

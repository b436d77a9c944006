"""Reading windows, and reading one again in parts if the model skipped some of its speech."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from espnet_ext.datadir.utterance import Word
from espnet_ext.media.clock import FPS
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.reader import Reader, Request
from espnet_ext.talk.windows import Window

LONGEST_WORD_S = 1.8  # of speech, pauses apart; where no word starts for longer, some were skipped
MOST_SPLITS = 2  # one within another
# A hole up to this long is mostly a hesitation, or a pause that noise fills. So it is first heard by itself.
_LONGEST_HESITATION_S = 2 * LONGEST_WORD_S
_FEWEST_SKIPPED_WORDS = 2


class _Hole(NamedTuple):
    at_s: float  # in the recording
    trial: Window | None = None  # the speech around a brief one


class _Reading(NamedTuple):
    passage: Passage
    holes: list[_Hole]  # the longest first


def read_together(
    reader: Reader, windows: Sequence[tuple[Window, Request]], splits_left: int = MOST_SPLITS
) -> list[Passage]:
    """With times in the recording. Each request's excerpt covers its window's extent."""
    readings = _read_once(reader, windows)
    if not (splits_left and reader.can.hallucinates and any(holes for _, holes in readings)):
        return [passage for passage, _ in readings]
    requests = [request for _, request in windows]
    trials = [
        (hole.trial, request._replace(glossary=None))
        for request, (_, holes) in zip(requests, readings, strict=True)
        for hole in holes
        if hole.trial
    ]
    tried = iter(_read_once(reader, trials))
    splits, passages = [], []
    for (window, _), (passage, holes) in zip(windows, readings, strict=True):
        skips = [hole for hole in holes if not hole.trial or _adds_words(next(tried).passage, hole.trial, passage)]
        splits.append(window.split(skips[0].at_s, reader.rule) if skips else [])
        passages.append(replace(passage, unread_s=[skips[0].at_s]) if skips else passage)
    parts = [(part, request) for request, own in zip(requests, splits, strict=True) for part in own]
    again = iter(read_together(reader, parts, splits_left - 1))
    return [
        join_passages((part.extent, next(again)) for part in own) if own else passage
        for passage, own in zip(passages, splits, strict=True)
    ]


def _adds_words(alone: Passage, trial: Window, whole: Passage) -> bool:
    start_s, end_s = (frame / FPS for frame in trial.extent)
    known = sum(start_s <= word.end_s and word.start_s < end_s for word in whole.words)  # even if cut by its edge
    return len(alone.words) >= _FEWEST_SKIPPED_WORDS + known


def _read_once(reader: Reader, windows: Sequence[tuple[Window, Request]]) -> list[_Reading]:
    joined = [
        request._replace(excerpt=request.excerpt.join([stretch.heard for stretch in window.stretches]))
        for window, request in windows
    ]
    found, readings = iter(reader.read([each for each in joined if not each.excerpt.is_empty])), []
    for (window, _), request in zip(windows, joined, strict=True):
        if request.excerpt.is_empty:
            readings.append(_Reading(Passage(unread_s=[window.longest_hole([])[0]]), []))
        else:
            holes = _holes(reader, window, passage := next(found))
            placed = replace(_placed(window, request, passage), unread_s=[hole.at_s for hole in holes[:1]])
            readings.append(_Reading(placed, holes))
    return readings


def _holes(reader: Reader, window: Window, found: Passage) -> list[_Hole]:
    """Where speech gave no words, and then where a search was cut short."""
    holes: list[_Hole] = []
    if reader.can.hallucinates or not found.words:
        for at_s, length_s in window.holes([word.start_s for word in found.words]):
            if length_s <= LONGEST_WORD_S:
                break
            trial = window.around(at_s, length_s)
            if length_s > _LONGEST_HESITATION_S or trial == window:
                return [*holes, _Hole(at_s)]  # shorter ones no longer matter
            holes.append(_Hole(at_s, trial))
    return [*holes, *(_Hole(window.place(at_s, at_s)[0]) for at_s in found.unread_s)]


def _placed(window: Window, request: Request, found: Passage) -> Passage:
    """From the window's times to the recording's."""
    words = [Word(word.text, *window.place(word.start_s, word.end_s)) for word in found.words]
    changes = found.changes
    if words:
        words[0] = words[0]._replace(text=f" {words[0].text.lstrip()}")
        changes = [change.moved(len(words[0].text) - len(found.words[0].text)) for change in changes]
    lip_frames = int(request.excerpt.lips.face_found.sum()) if request.excerpt.lips else 0
    return Passage(words, changes, [], lip_frames, [request.language] * len(words), confidences=found.confidences)

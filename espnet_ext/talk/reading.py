"""Reading windows, and reading one again in parts if the model skipped some of its speech."""

from collections.abc import Sequence
from typing import NamedTuple

from espnet_ext.datadir.utterance import Word
from espnet_ext.talk.passage import SAME_TIME_S, Passage, join_passages
from espnet_ext.talk.reader import Reader, Request
from espnet_ext.talk.windows import Window

LONGEST_WORD_S = 1.8  # of speech, pauses apart; where no word starts for longer, some were skipped
MOST_SPLITS = 2  # one within another, so that no speech is read more than three times
# A shorter hole that two readings share is a hesitation or noise. On dev, a third reading mended none of eight.
_LONGEST_HESITATION_S = 2 * LONGEST_WORD_S


class _Reading(NamedTuple):
    passage: Passage
    is_brief: bool  # its unread speech, if it has any


def read_together(
    reader: Reader,
    windows: Sequence[tuple[Window, Request]],
    splits_left: int = MOST_SPLITS,
    brief_holes_s: Sequence[float] = (),
) -> list[Passage]:
    """With times in the recording. Each request's excerpt covers its window's extent.

    ``brief_holes_s`` are those that the reading before this one left.
    """
    joined = [
        request._replace(excerpt=request.excerpt.join([stretch.heard for stretch in window.stretches]))
        for window, request in windows
    ]
    found = iter(reader.read([each for each in joined if not each.excerpt.is_empty]))
    passages, splits, holes_s = list[Passage](), list[list[Window]](), list[float]()
    for (window, _), request in zip(windows, joined, strict=True):
        if request.excerpt.is_empty:
            passages.append(Passage(unread_s=[window.longest_hole([])[0]]))
            splits.append([])
            continue
        passage, is_brief = _placed(reader, window, request, next(found))
        due_s = [
            at_s
            for at_s in passage.unread_s
            if not (is_brief and any(abs(at_s - known_s) <= SAME_TIME_S for known_s in brief_holes_s))
        ]
        passages.append(passage)
        splits.append(window.split(due_s[0], reader.rule) if due_s and splits_left and reader.can.hallucinates else [])
        holes_s += due_s if is_brief else []
    parts = [(part, request) for (_, request), own in zip(windows, splits, strict=True) for part in own]
    again = iter(read_together(reader, parts, splits_left - 1, holes_s) if parts else ())
    return [
        join_passages((part.extent, next(again)) for part in own) if own else passage
        for passage, own in zip(passages, splits, strict=True)
    ]


def _placed(reader: Reader, window: Window, request: Request, found: Passage) -> _Reading:
    """From the window's times to the recording's, with where speech was skipped."""
    hole_at_s, hole_s = window.longest_hole([word.start_s for word in found.words])
    skipped = hole_s > LONGEST_WORD_S and (reader.can.hallucinates or not found.words)
    unread_s = [hole_at_s] if skipped else [window.place(at_s, at_s)[0] for at_s in found.unread_s]
    words = [Word(word.text, *window.place(word.start_s, word.end_s)) for word in found.words]
    changes = found.changes
    if words:
        words[0] = words[0]._replace(text=f" {words[0].text.lstrip()}")
        changes = [change.moved(len(words[0].text) - len(found.words[0].text)) for change in changes]
    lip_frames = int(request.excerpt.lips.face_found.sum()) if request.excerpt.lips else 0
    languages = [request.language] * len(words)
    passage = Passage(words, changes, unread_s, lip_frames, languages, confidences=found.confidences)
    return _Reading(passage, not found.unread_s and hole_s <= _LONGEST_HESITATION_S)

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


class _Hole(NamedTuple):
    at_s: float  # in the recording
    is_brief: bool


def read_together(
    reader: Reader,
    windows: Sequence[tuple[Window, Request]],
    splits_left: int = MOST_SPLITS,
    hesitations_s: Sequence[float] = (),
) -> list[Passage]:
    """With times in the recording. Each request's excerpt covers its window's extent.

    ``hesitations_s`` are the brief holes that the reading before this one left.
    """
    joined = [
        request._replace(excerpt=request.excerpt.join([stretch.heard for stretch in window.stretches]))
        for window, request in windows
    ]
    found = iter(reader.read([each for each in joined if not each.excerpt.is_empty]))
    passages, splits, brief_s = list[Passage](), list[list[Window]](), list[float]()
    for (window, _), request in zip(windows, joined, strict=True):
        is_read = not request.excerpt.is_empty
        reading = next(found) if is_read else Passage()
        holes = _holes(reader, window, reading) if is_read else [_Hole(window.longest_hole([])[0], False)]
        passages.append(_placed(window, request, reading, [hole.at_s for hole in holes[:1]]))
        due_s = [
            at_s
            for at_s, is_brief in holes
            if not (is_brief and any(abs(at_s - known_s) <= SAME_TIME_S for known_s in hesitations_s))
        ]
        may_split = is_read and splits_left and reader.can.hallucinates
        splits.append(window.split(due_s[0], reader.rule) if due_s and may_split else [])
        brief_s += [hole.at_s for hole in holes if hole.is_brief]
    parts = [(part, request) for (_, request), own in zip(windows, splits, strict=True) for part in own]
    again = iter(read_together(reader, parts, splits_left - 1, brief_s) if parts else ())
    return [
        join_passages((part.extent, next(again)) for part in own) if own else passage
        for passage, own in zip(passages, splits, strict=True)
    ]


def _holes(reader: Reader, window: Window, found: Passage) -> list[_Hole]:
    """Where speech was skipped, the most first, and then where a search was cut short."""
    holes = window.holes([word.start_s for word in found.words]) if reader.can.hallucinates or not found.words else ()
    return [
        *(_Hole(at_s, length_s <= _LONGEST_HESITATION_S) for at_s, length_s in holes if length_s > LONGEST_WORD_S),
        *(_Hole(window.place(at_s, at_s)[0], False) for at_s in found.unread_s),
    ]


def _placed(window: Window, request: Request, found: Passage, unread_s: list[float]) -> Passage:
    """From the window's times to the recording's."""
    words = [Word(word.text, *window.place(word.start_s, word.end_s)) for word in found.words]
    changes = found.changes
    if words:
        words[0] = words[0]._replace(text=f" {words[0].text.lstrip()}")
        changes = [change.moved(len(words[0].text) - len(found.words[0].text)) for change in changes]
    lip_frames = int(request.excerpt.lips.face_found.sum()) if request.excerpt.lips else 0
    return Passage(words, changes, unread_s, lip_frames, [request.language] * len(words), confidences=found.confidences)

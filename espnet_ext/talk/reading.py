"""Reading windows, and reading one again in parts if the model skipped some of its speech."""

from collections.abc import Sequence

from espnet_ext.datadir.utterance import Word
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.reader import Reader, Request
from espnet_ext.talk.windows import Window

LONGEST_WORD_S = 1.8  # of speech, pauses apart; where no word starts for longer, some were skipped
MOST_SPLITS = 2  # one within another, so that no speech is read more than three times


def read_together(
    reader: Reader, windows: Sequence[tuple[Window, Request]], splits_left: int = MOST_SPLITS
) -> list[Passage]:
    """With times in the recording. Each request's excerpt covers its window's extent."""
    joined = [
        request._replace(excerpt=request.excerpt.join([stretch.heard for stretch in window.stretches]))
        for window, request in windows
    ]
    readings = iter(reader.read([each for each in joined if not each.excerpt.is_empty]))
    passages = [
        Passage(unread_s=[window.longest_hole([])[0]])
        if request.excerpt.is_empty
        else _placed(reader, window, request, next(readings))
        for (window, _), request in zip(windows, joined, strict=True)
    ]
    splits = [
        window.split(passage.unread_s[0], reader.rule)
        if passage.unread_s and splits_left and reader.can.hallucinates and not request.excerpt.is_empty
        else []
        for (window, _), request, passage in zip(windows, joined, passages, strict=True)
    ]
    parts = [(part, request) for (_, request), own in zip(windows, splits, strict=True) for part in own]
    again = iter(read_together(reader, parts, splits_left - 1) if parts else ())
    return [
        join_passages((part.extent, next(again)) for part in own) if own else passage
        for passage, own in zip(passages, splits, strict=True)
    ]


def _placed(reader: Reader, window: Window, request: Request, found: Passage) -> Passage:
    """From the window's times to the recording's, with where speech was skipped."""
    hole_at_s, hole_s = window.longest_hole([word.start_s for word in found.words])
    if hole_s > LONGEST_WORD_S and (reader.can.hallucinates or not found.words):
        unread_s = [hole_at_s]
    else:
        unread_s = [window.place(at_s, at_s)[0] for at_s in found.unread_s]
    words = [Word(word.text, *window.place(word.start_s, word.end_s)) for word in found.words]
    changes = found.changes
    if words:
        words[0] = words[0]._replace(text=f" {words[0].text.lstrip()}")
        changes = [change.moved(len(words[0].text) - len(found.words[0].text)) for change in changes]
    lip_frames = int(request.excerpt.lips.face_found.sum()) if request.excerpt.lips else 0
    return Passage(words, changes, unread_s, lip_frames, [request.language] * len(words), confidences=found.confidences)

"""Reading windows, and reading one again in parts if the model skipped some of its speech."""

from collections.abc import Sequence

from espnet_ext.datadir.utterance import Word
from espnet_ext.talk.excerpt import Excerpt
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
    found = iter(reader.read([each for each in joined if not each.excerpt.is_empty]))
    return [
        Passage(unread_s=[window.longest_hole([])[0]])
        if excerpt.is_empty
        else _checked(reader, window, request, excerpt, next(found), splits_left)
        for (window, request), (excerpt, *_) in zip(windows, joined, strict=True)
    ]


def _checked(
    reader: Reader, window: Window, request: Request, joined: Excerpt, found: Passage, splits_left: int
) -> Passage:
    hole_at_s, hole_s = window.longest_hole([word.start_s for word in found.words])
    skipped = hole_s > LONGEST_WORD_S and (reader.can.hallucinates or not found.words)
    if found.unread_s and not skipped:
        skipped, hole_at_s = True, window.place(found.unread_s[0], found.unread_s[0])[0]
    if skipped and splits_left and reader.can.hallucinates and (parts := window.split(hole_at_s, reader.rule)):
        again = read_together(reader, [(part, request) for part in parts], splits_left - 1)
        return join_passages(zip((part.extent for part in parts), again, strict=True))
    words = [Word(word.text, *window.place(word.start_s, word.end_s)) for word in found.words]
    changes = found.changes
    if words:
        words[0] = words[0]._replace(text=f" {words[0].text.lstrip()}")
        changes = [change.moved(len(words[0].text) - len(found.words[0].text)) for change in changes]
    lip_frames = int(joined.lips.face_found.sum()) if joined.lips else 0
    unread_s = [hole_at_s] if skipped else []
    return Passage(words, changes, unread_s, lip_frames, [request.language] * len(words), confidences=found.confidences)

"""Cutting the long pretraining clips of LRS2 and LRS3 at their pauses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from espnet_ext.datadir.utterance import Segment, Utterance, Word
from espnet_ext.media.clock import FPS

# The first two are AV-HuBERT's.
LONGEST_S = 15
PAUSE_S = 0.4
# Silence kept around a piece. The last piece may so reach past the video's end, which the crop stage allows.
MARGIN_S = 0.2


def cut_at_pauses(clip: Utterance) -> list[Utterance]:
    """Segments that hold each of the clip's timed words once. A short clip is one segment."""
    words = clip.words
    pauses = [place for place in range(1, len(words)) if _gap_s(words, place) > PAUSE_S]
    cuts = [0, *(pauses if words[-1].end_s >= LONGEST_S else []), len(words)]
    spans = [span for first, stop in pairwise(cuts) for span in _shorten(words, first, stop)]
    return [_piece(clip, f"{clip.id}_{number:02d}", *span) for number, span in enumerate(spans)]


def _gap_s(words: Sequence[Word], place: int) -> float:
    """Before ``words[place]``. Rounded, or 1.1 - 0.7 would be a pause of over 0.4 s."""
    return round(words[place].start_s - words[place - 1].end_s, 6)


def _shorten(words: Sequence[Word], first: int, stop: int) -> Iterator[tuple[int, int]]:
    """Split speech that runs on without a pause at the widest gap in its middle half, until all parts are short."""
    if stop - first == 1 or words[stop - 1].end_s - words[first].start_s < LONGEST_S:
        yield first, stop
        return
    quarter = max(1, (stop - first) // 4)
    places = range(first + quarter, stop - quarter + 1)
    cut = max(places, key=lambda place: (_gap_s(words, place), -abs(2 * place - first - stop)))
    yield from _shorten(words, first, cut)
    yield from _shorten(words, cut, stop)


def _piece(clip: Utterance, piece_id: str, first: int, stop: int) -> Utterance:
    words = clip.words[first:stop]
    before_s = _gap_s(clip.words, first) / 2 if first else words[0].start_s
    after_s = _gap_s(clip.words, stop) / 2 if stop < len(clip.words) else MARGIN_S
    start = round((words[0].start_s - min(before_s, MARGIN_S)) * FPS)
    end = max(start + 1, round((words[-1].end_s + min(after_s, MARGIN_S)) * FPS))
    start_s = start / FPS
    return replace(
        clip,
        id=piece_id,
        text=" ".join(word.text for word in words),
        segment=Segment(clip.id, start_s, end / FPS),
        words=tuple(Word(word.text, max(0, word.start_s - start_s), max(0, word.end_s - start_s)) for word in words),
    )

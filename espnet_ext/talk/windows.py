"""Joining speech into the windows that a model reads. Times are in video frames, so that lips and sound cut alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from espnet_ext.media.clock import FPS

CLIP_MARGIN = 2 * FPS  # a recording that fits one window is read as it is, but for longer silences than this
FULL_ENOUGH = 0.7  # a window may end this early for the sake of a clearer pause
LATENESS_S = 0.08  # by which a model's word times may lag
_CONTEXT = FPS // 2
CLEAR_PAUSE = 15  # as good a place to cut as any longer pause


class Span(NamedTuple):
    start: int
    stop: int

    @property
    def frames(self) -> int:
        return self.stop - self.start


class Stretch(NamedTuple):
    """Speech with no pause in it."""

    speech: Span
    heard: Span  # with a margin on both sides


class WindowRule(NamedTuple):
    longest: int
    longest_pause: int  # a longer one ends a window
    margin: int  # what is kept of a pause on either side
    overlap: int  # of the windows over speech with no pause

    def within(self, longest_s: float) -> "WindowRule":
        """For a model that takes no longer clip."""
        longest = int(min(self.longest, longest_s * FPS))
        return self._replace(longest=longest, overlap=self.overlap * longest // self.longest)


# Whisper's encoder costs the same for any window up to 30 s.
PARAGRAPHS = WindowRule(longest=30 * FPS, longest_pause=8 * FPS, margin=6, overlap=5 * FPS)
# For a model that was trained on single sentences.
SENTENCES = WindowRule(longest=15 * FPS, longest_pause=14, margin=10, overlap=4 * FPS)


@dataclass(frozen=True)
class Window:
    """What a model reads at one time: its stretches end to end, without the middle of long pauses."""

    stretches: tuple[Stretch, ...]

    @property
    def extent(self) -> Span:
        return Span(self.stretches[0].heard.start, self.stretches[-1].heard.stop)

    @cached_property
    def _joined(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each stretch's speech starts and stops in what the model reads (stretches, 2), and by how much
        that is earlier than in the recording (stretches,). Both are in seconds."""
        starts = accumulate((stretch.heard.frames for stretch in self.stretches[:-1]), initial=0)
        shifts = np.array([stretch.heard.start - start for stretch, start in zip(self.stretches, starts, strict=True)])
        return (np.array([stretch.speech for stretch in self.stretches]) - shifts[:, None]) / FPS, shifts / FPS

    def place(self, start_s: float, end_s: float) -> tuple[float, float]:
        """A word's times in the recording, from those in the window. It is kept within one stretch."""
        speech, shifts = self._joined
        shared = np.minimum(speech[:, 1], end_s) - np.maximum(speech[:, 0], start_s)
        # The first word after a pause may be given the end of the word before it too, but its own end is right.
        reached = np.flatnonzero(shared > LATENESS_S)
        index = int(reached[-1] if len(reached) else shared.argmax())
        stretch = self.stretches[index]
        low, high = stretch.speech if shared[index] > 0 else stretch.heard
        start, end = np.clip(np.add([start_s, end_s], shifts[index]), low / FPS, high / FPS).round(2).tolist()
        return start, end

    def holes(self, word_starts_s: Sequence[float]) -> Iterator[tuple[float, float]]:
        """Speech in which no word starts, the longest first: its start in the recording, and its length, in seconds."""
        speech, shifts = self._joined
        marks = np.array([0.0, *word_starts_s, math.inf])
        lengths_s = np.diff(np.clip(marks[:, None] - speech[:, 0], 0, speech[:, 1] - speech[:, 0]).sum(axis=1))
        for hole in np.argsort(-lengths_s, kind="stable"):
            index = min(int(np.searchsorted(speech[:, 1], marks[hole])), len(speech) - 1)
            yield float(max(marks[hole], speech[index, 0]) + shifts[index]), float(lengths_s[hole])

    def longest_hole(self, word_starts_s: Sequence[float]) -> tuple[float, float]:
        return next(self.holes(word_starts_s))

    def around(self, start_s: float, speech_s: float) -> "Window":
        """This much speech from a time on, and a little on both sides. A long stretch is cut."""
        start, left, stretches = round(start_s * FPS) - _CONTEXT, round(speech_s * FPS) + 2 * _CONTEXT, []
        for speech, heard in self.stretches:
            first = max(start, speech.start)
            stop = min(speech.stop, first + left)
            if stop > first:
                own = Span(heard.start if first == speech.start else first, heard.stop if stop == speech.stop else stop)
                stretches.append(Stretch(Span(first, stop), own))
                left -= stop - first
        return Window(tuple(stretches) or self.stretches[-1:])

    def split(self, at_s: float, rule: WindowRule) -> list["Window"]:
        """Two windows that meet in the pause nearest to a time, or overlap if there is none. Empty if too short."""
        if len(self.stretches) == 1:
            (only,) = self.stretches
            if only.heard.frames < 2 * rule.overlap:
                return []
            return [Window((part,)) for part in _overlapping(only, 2, rule.overlap)]
        distances = [
            max(before.speech.stop - at_s * FPS, at_s * FPS - after.speech.start)
            for before, after in pairwise(self.stretches)
        ]
        cut = distances.index(min(distances)) + 1
        return [Window(self.stretches[:cut]), Window(self.stretches[cut:])]


def plan_windows(speech: Sequence[Span], frames: int, rule: WindowRule, start: int = 0) -> list[Window]:
    """Windows over all of the speech, in order, from ``start`` on. Only those over speech with no pause overlap."""
    stretches = []
    for stretch in _with_margins(
        speech, Span(start, frames), CLIP_MARGIN if frames - start <= rule.longest else rule.margin
    ):
        parts = math.ceil((stretch.heard.frames - rule.overlap) / (rule.longest - rule.overlap))
        stretches += _overlapping(stretch, parts, rule.overlap) if parts > 1 else [stretch]
    windows, first = [], 0
    while first < len(stretches):
        stop = _window_end(stretches, first, rule)
        windows.append(Window(tuple(stretches[first:stop])))
        first = stop
    return windows


def _with_margins(speech: Sequence[Span], within: Span, margin: int) -> list[Stretch]:
    limits = [within.start, *((before.stop + after.start) // 2 for before, after in pairwise(speech)), within.stop]
    return [
        Stretch(span, Span(max(span.start - margin, limits[index]), min(span.stop + margin, limits[index + 1])))
        for index, span in enumerate(speech)
    ]


def _overlapping(stretch: Stretch, parts: int, overlap: int) -> list[Stretch]:
    """Parts of equal length."""
    speech, heard = stretch
    starts = [heard.start + (heard.frames - overlap) * part // parts for part in range(parts + 1)]
    spans = (Span(start, following + overlap) for start, following in pairwise(starts))
    return [Stretch(Span(max(span.start, speech.start), min(span.stop, speech.stop)), span) for span in spans]


def _window_end(stretches: Sequence[Stretch], first: int, rule: WindowRule) -> int:
    """The index after the last stretch of the window that begins with ``first``."""
    frames, choices = stretches[first].heard.frames, []
    for stop in range(first + 1, len(stretches)):
        pause = stretches[stop].speech.start - stretches[stop - 1].speech.stop
        if not 0 <= pause <= rule.longest_pause:
            return stop
        choices.append((min(pause, CLEAR_PAUSE) if frames >= FULL_ENOUGH * rule.longest else -1, stop))
        frames += stretches[stop].heard.frames
        if frames > rule.longest:
            return max(choices)[1]
    return len(stretches)

"""A stand-in for a model that knows a script, and has Whisper's faults. Its sound is the number of each frame."""

from itertools import accumulate, pairwise

import numpy as np

from espnet_ext.datadir.utterance import Word
from espnet_ext.inference.model import Capabilities
from espnet_ext.slides.proposals import Change, Cues
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.reader import Request
from espnet_ext.talk.reading import read_together
from espnet_ext.talk.windows import PARAGRAPHS, plan_windows

WORD_FRAMES = 8


def script_for(speech, vocabulary=10**6):
    """Words as (text, first frame)."""
    starts = [frame for span in speech for frame in range(span.start, span.stop - WORD_FRAMES + 1, WORD_FRAMES)]
    return [(f" w{index % vocabulary}", frame) for index, frame in enumerate(starts)]


class ScriptedReader:
    rule, can = PARAGRAPHS, Capabilities(("audio",), long_form=True, hallucinates=True)

    def __init__(self, script, jitter_s=0.0, skips=lambda frame, heard: False):
        self.script, self.jitter_s, self.skips, self.calls = script, jitter_s, skips, 0

    def read(self, requests):
        return [self.read_one(each.excerpt) for each in requests]

    def read_one(self, excerpt):
        self.calls += 1
        place = {int(frame): index for index, frame in enumerate(excerpt.samples[::640])}
        assert len(place) <= self.rule.longest
        random, words = np.random.default_rng(excerpt.start), []
        for text, first in self.script:
            heard = [place[frame] for frame in range(first, first + WORD_FRAMES) if frame in place]
            if heard and not self.skips(first, place):
                shift_s = random.uniform(-self.jitter_s, self.jitter_s)
                text = text if len(heard) == WORD_FRAMES else " garbled"
                words.append(Word(text, heard[0] / 25 + shift_s, (heard[-1] + 1) / 25 + shift_s))
        limits = pairwise(accumulate((len(word.text) for word in words), initial=0))
        changes = [
            Change("term", "slide", start + 1, end, word.text[1:], word.text[1:].upper(), Cues())
            for word, (start, end) in zip(words, limits, strict=True)
        ]
        return Passage(words, changes)


def read_all(reader, speech, frames):
    def request(span):
        return Request(Excerpt(span.start, span.frames, np.arange(*span, dtype=np.float32).repeat(640), None))

    windows = plan_windows(speech, frames, reader.rule)
    passages = read_together(reader, [(window, request(window.extent)) for window in windows])
    return join_passages(zip((window.extent for window in windows), passages, strict=True))

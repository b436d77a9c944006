"""A stand-in for a model, whose sound is the number of each frame, reads ten windows of three stretches."""

import numpy as np
import pytest

from espnet_ext.datadir.utterance import Word
from espnet_ext.inference.model import Capabilities, Hypothesis
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.journal import Journal
from espnet_ext.talk.progression import read_windows
from espnet_ext.talk.reader import Reader
from espnet_ext.talk.windows import PARAGRAPHS, Span, plan_windows

SPEECH = [Span(start, start + 200) for start in range(0, 7500, 250)]
ODD = SPEECH[4]
WINDOWS = plan_windows(SPEECH, 7500, PARAGRAPHS)


class Model:
    def __init__(self, alone, batch_size):
        self.capabilities = Capabilities(("audio",), long_form=True, languages=("en", "hu"), batch_size=batch_size)
        self.alone, self.encoded, self.batches = alone, 0, []

    def check(self, clip):
        pass

    def encode_window(self, clip):
        return self.encode([clip])[0]

    def encode(self, clips):
        self.encoded += 1
        return [clip.samples[::640] for clip in clips]

    def detect_languages(self, frames, spans_s):
        def language(heard):
            is_odd = ODD.start <= np.median(heard) < ODD.stop
            return "en" if not is_odd else "hu" if len(heard) < len(frames) else self.alone

        return [{language(frames[round(25 * start) : round(25 * end)]): 1.0} for start, end in spans_s]

    def search(self, encoded, contexts):
        self.batches.append(len(encoded))
        return [[Hypothesis(text="word", language=context.language)] for context in contexts]

    def align_with_confidences(self, frames, best):
        return [Word(f" {frames[0]:.0f}", 0.5, 1.0)], [None]


def reading(model, journal, starts):
    def cut(span):
        starts.append(span.start)
        return Excerpt(span.start, span.frames, np.arange(*span, dtype=np.float32).repeat(640), None)

    return (passage for _, passage in read_windows(Reader(model), WINDOWS, cut, None, journal))


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize(("alone", "languages"), [("en", {"en"}), ("hu", {"en", "hu"})])
def test_a_switch_needs_a_second_opinion_and_costs_later_windows_nothing(alone, languages, batch_size):
    model = Model(alone, batch_size)
    passages = list(reading(model, Journal(), []))
    assert {language for passage in passages for language in passage.languages} == languages
    assert len(WINDOWS) == 10 and model.encoded == 10 + (1 if alone == "en" else 4)
    assert max(model.batches) == batch_size and passages == list(reading(Model(alone, 1), Journal(), []))


def test_a_run_goes_on_with_another_batch_size_and_cuts_only_what_is_left_in_order(tmp_path):
    next(reading(Model("hu", 3), Journal(tmp_path), []))
    model, starts = Model("hu", 4), []
    assert list(reading(model, Journal(tmp_path), starts)) == list(reading(Model("hu", 1), Journal(), []))
    assert starts == [window.extent.start for window in WINDOWS[3:]] and model.batches == [1, 4, 2]

from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.datadir.utterance import Word
from espnet_ext.talk.corrections import apply_changes
from espnet_ext.talk.passage import Passage, join_passages
from espnet_ext.talk.windows import PARAGRAPHS, SENTENCES, Span, plan_windows
from tests.talk.scripted import ScriptedReader, read_all, script_for

# Pauses and stretches of speech in turn, in frames.
RHYTHMS = st.lists(
    st.tuples(st.sampled_from([3, 8, 20, 60, 400]), st.sampled_from([8, 40, 150, 745, 2000])), max_size=9
)
SIX_SENTENCES = [Span(start, start + 96) for start in range(100, 1000, 150)]


def speech_of(rhythm):
    edges = [0, *accumulate(frames for pair in rhythm for frames in pair)]
    return [Span(*pair) for pair in zip(edges[1::2], edges[2::2], strict=True)], edges[-1] + 2


@given(RHYTHMS, st.sampled_from([PARAGRAPHS, SENTENCES]))
def test_windows_fit_the_model_and_cover_all_speech(rhythm, rule):
    speech, frames = speech_of(rhythm)
    windows = plan_windows(speech, frames, rule)
    heard = [[frame for each in window.stretches for frame in range(*each.heard)] for window in windows]
    assert all(len(set(each)) == len(each) <= rule.longest for each in heard)
    assert {frame for span in speech for frame in range(*span)} <= set().union(*heard) <= set(range(frames))
    assert all(one.extent.start < other.extent.start for one, other in pairwise(windows))


def test_a_window_ends_at_the_clearest_pause_and_a_clip_is_read_whole():
    speech, frames = speech_of([(5, 300), (5, 250), (20, 100), (4, 200)])
    assert [len(window.stretches) for window in plan_windows(speech, frames, PARAGRAPHS)] == [2, 2]
    assert [window.extent for window in plan_windows([Span(20, 50)], 75, SENTENCES)] == [(0, 75)]


def test_a_word_that_spans_a_pause_comes_after_it():
    (window,) = plan_windows([Span(6, 50), Span(150, 200)], 1000, PARAGRAPHS)  # read as 0.24-2 s and 2.48-4.48 s
    assert window.place(1.64, 2.6) == (6, 6.12)
    assert window.place(1.64, 2.52) == (1.64, 2)


@given(RHYTHMS, st.sampled_from([1, 2, 10**6]))
def test_every_word_appears_once_at_its_time(rhythm, vocabulary):
    """Even where speech has no pause, the words at a window's edge are garbled, and one word is said throughout."""
    speech, frames = speech_of(rhythm)
    script = script_for(speech, vocabulary)
    whole = read_all(ScriptedReader(script, jitter_s=0.07), speech, frames)
    assert [word.text for word in whole.words] == [text for text, _ in script]
    assert [word.start_s for word in whole.words] == pytest.approx([frame / 25 for _, frame in script], abs=0.08)
    respelt, corrections = apply_changes(whole, whole.changes)
    assert respelt.words == [word._replace(text=word.text.upper()) for word in whole.words]
    assert [each.start_s for each in corrections] == [word.start_s for word in whole.words]
    assert not whole.unread_s


@pytest.mark.parametrize("sentence", SIX_SENTENCES[::2] + SIX_SENTENCES[-1:])
def test_a_sentence_that_a_full_window_drops_is_read_again(sentence):
    script = script_for(SIX_SENTENCES)
    reader = ScriptedReader(script, skips=lambda frame, heard: frame in range(*sentence) and len(heard) > 600)
    whole = read_all(reader, SIX_SENTENCES, 1100)
    assert [word.text for word in whole.words] == [text for text, _ in script]
    assert (reader.calls, whole.unread_s) == (3, [])


def test_speech_that_never_gives_words_is_reported_after_a_few_tries():
    reader = ScriptedReader(script_for(SIX_SENTENCES), skips=lambda frame, heard: frame in range(*SIX_SENTENCES[2]))
    assert read_all(reader, SIX_SENTENCES, 1100).unread_s == pytest.approx([16], abs=0.1)
    assert reader.calls == 5


def test_a_hesitation_is_heard_by_itself_once_and_reported():
    start = SIX_SENTENCES[2].start + 16
    reader = ScriptedReader(script_for(SIX_SENTENCES), skips=lambda frame, heard: start < frame < start + 60)
    assert read_all(reader, SIX_SENTENCES, 1100).unread_s == pytest.approx([start / 25], abs=0.1)
    assert reader.calls == 2


@pytest.mark.parametrize("sentence", [1, 4])
def test_a_brief_skip_is_mended_even_beside_a_longer_hesitation(sentence):
    hesitation, skip = SIX_SENTENCES[0].start + 8, SIX_SENTENCES[sentence].start + 16

    def skips(frame, heard):
        return hesitation < frame < hesitation + 80 or (skip < frame < skip + 56 and len(heard) > 600)

    script = script_for(SIX_SENTENCES)
    whole = read_all(ScriptedReader(script, skips=skips), SIX_SENTENCES, 1100)
    assert [word.text for word in whole.words] == [text for text, frame in script if not skips(frame, ())]


def test_a_window_too_short_to_split_reports_its_skip_before_a_longer_hesitation():
    def skips(frame, heard):
        return 110 < frame < 185 or (230 < frame < 285 and len(heard) > 150)

    speech = [Span(100, 330)]
    reader = ScriptedReader(script_for(speech), skips=skips)
    assert read_all(reader, speech, 2000).unread_s == pytest.approx([230 / 25], abs=0.2)


def test_brief_holes_are_not_tried_beside_a_long_one():
    def skips(frame, heard):
        return len(heard) > 600 and (400 <= frame < 496 or 116 < frame < 172 or 716 < frame < 772)

    reader = ScriptedReader(script := script_for(SIX_SENTENCES), skips=skips)
    assert len(read_all(reader, SIX_SENTENCES, 1100).words) == len(script)
    assert reader.calls == 3


def test_a_search_that_was_cut_short_is_read_again_or_reported():
    class CutInLongWindows(ScriptedReader):
        def read_one(self, excerpt):
            words = super().read_one(excerpt).words
            return Passage(words[:-2], [], [words[-3].start_s]) if excerpt.frames > 100 else Passage(words)

    speech = [Span(100, 148), Span(200, 248)]
    assert len(read_all(CutInLongWindows(script_for(speech)), speech, 1000).words) == 12
    speech = [Span(100, 196)]
    assert read_all(CutInLongWindows(script_for(speech)), speech, 1000).unread_s == [6.88]


def test_readings_that_share_no_word_meet_in_the_middle():
    earlier, later = (
        Passage([Word(f"{name}{s}", s, s + 1) for s in times]) for name, times in (("a", range(6)), ("b", range(2, 8)))
    )
    whole = join_passages([(Span(0, 150), earlier), (Span(50, 200), later)])
    assert [word.text for word in whole.words] == ["a0", "a1", "a2", "a3", "b4", "b5", "b6", "b7"]


@pytest.mark.parametrize(
    ("last", "first", "expected"),
    [
        (" examined.", " and", " examined, and"),
        (" all,", " It", " all, it"),
        (" all.", " It", " all. It"),
        (" all,", " Paris", " all, Paris"),
        (" all,", " I", " all, I"),
        (" e.g.", " this", " e.g. this"),
    ],
)
def test_a_sentence_that_runs_over_a_windows_edge_reads_as_one(last, first, expected):
    parts = [
        (Span(25 * s, 25 * s + 25), Passage([Word(text, s, s + 1)], languages=["en"]))
        for s, text in enumerate([last, first])
    ]
    assert join_passages(parts).text == expected

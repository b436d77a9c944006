import re
import sys
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
import pytest

from espnet_ext import load
from espnet_ext.corpora.generated import spoken_terms
from espnet_ext.corpora.generated.piper_voice import PiperVoice
from espnet_ext.corpora.generated.term_sentences import vocabulary, write_script
from espnet_ext.errors import UserError

SETS = ("train", "dev", "test")


def words(text):
    return set(re.findall("[a-z]+", text.lower()))


def test_the_sets_share_no_term_nor_the_start_of_one():
    stems = [{term[:6] for term in vocabulary()[name]} for name in SETS]
    assert min(map(len, stems)) > 5000
    assert not any(one & other for one, other in combinations(stems, 2))


@pytest.mark.parametrize("name", SETS)
def test_a_slide_has_the_spoken_terms_among_distractors_of_its_own_set(name):
    own = set(vocabulary()[name])
    foreign = {term for other in SETS if other != name for term in vocabulary()[other]}
    for seed in range(50):
        text, slide = write_script(name, 40, Random(seed))
        assert len(set(slide)) == 40 and words(text) & own < set(slide) <= own
        assert not words(text) & foreign
        assert write_script(name, 500, Random(seed)).text == text


def test_only_new_sentences_are_spoken_and_only_held_out_sets_have_slides(tmp_path, monkeypatch):
    spoken = []

    class Voice:
        def __init__(self, name):
            pass

        def speak(self, text):
            spoken.append(text)
            return np.zeros(160, np.float32)

    monkeypatch.setattr("espnet_ext.corpora.generated.piper_voice.PiperVoice", Voice)

    def prepare(**options):
        return spoken_terms.prepare(None, tmp_path, spoken_terms.Options(dev_clips=1, test_clips=1, **options))

    first = prepare(train_clips=2)
    assert sorted(spoken) == sorted(row.text for rows in first.values() for row in rows)
    assert [row.slide for row in first["train"]] == [None, None]
    second = prepare(train_clips=3, slide_terms=100)
    assert len(spoken) == 5 and all(Path(row.audio).exists() for row in second["train"])
    assert [len(sets["test"][0].slide.read_text().splitlines()) for sets in (first, second)] == [40, 100]


def test_whisper_understands_the_voice_which_always_sounds_the_same():
    voice, text = PiperVoice(), "Today we look at three small flowers."
    sound = voice.speak(text)
    assert np.array_equal(sound, voice.speak(text))
    heard = load("openai/whisper-tiny", "cpu", "en", beam_size=1).transcribe(sound).text
    assert words(heard) >= {"today", "we", "look", "small", "flowers"}


def test_without_piper_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    with pytest.raises(UserError, match="pip install piper-tts"):
        PiperVoice()

import re
from itertools import accumulate
from unittest.mock import patch

import numpy as np
import pytest

from espnet_ext import Context, load
from espnet_ext.datadir.tables import read_table
from espnet_ext.inference.settings import WhisperSearch
from espnet_ext.inference.whisper.biasing import gains_of
from espnet_ext.inference.whisper.forced import score
from espnet_ext.inference.whisper.punctuation import punctuate
from espnet_ext.inference.whisper.search import search
from espnet_ext.media.audio import count_sound_frames, read_sound
from espnet_ext.slides.glossary import Glossary
from espnet_ext.slides.proposals import propose
from espnet_ext.text.fold import fold

CLIP = "BAC009S0252W0444"  # 北京三里屯优衣库门口一男子持刀将一女子砍倒
RIGHT = Glossary({"slide 1": ["嫌疑人", "购买力"], "slide 2": ["三里屯", "优衣库", "太阳雨"]})


@pytest.fixture(scope="module")
def model():
    return load("openai/whisper-tiny", "cpu", precision="float32", beam_size=3).model


@pytest.fixture(scope="module")
def engine(model):
    return model.engine


def biased(model, kv, glossaries, language="zh", settings=None):
    contexts = [Context(language, glossary=each) for each in glossaries]
    return [best for (best,) in model.search([kv] * len(contexts), settings, contexts)]


@pytest.fixture(scope="module")
def kv(engine, mandarin_talks):
    path = mandarin_talks / f"dev/audio/{CLIP}.flac"
    return engine.encode_kv([read_sound(path, count_sound_frames(path)).samples])


def test_the_right_slide_spells_its_terms_and_others_change_nothing(model, engine, kv):
    glossaries = [RIGHT, Glossary({"wrong": ["智能手机", "银河证券", "背景", "悲镜"]}), Glossary({}), None]
    right, *others = biased(model, kv, glossaries)
    plain = engine.tokens.decode(search(engine, kv, [engine.tokens.start("zh")], 3)[0][0].tokens)
    assert [each.text for each in others] == [plain.strip()] * 3
    assert "优衣库" not in fold(plain)
    assert "优衣库" in fold(right.text) and "太阳雨" not in fold(right.text)
    changes = model.accept(plain, right.proposals)
    assert ("优衣库", "slide 2") in [(each.term, each.slide) for each in changes]
    for each in reversed(changes):
        assert plain[each.start : each.end] == each.heard and fold(each.term) in fold(each.written)
        plain = plain[: each.start] + each.written + plain[each.end :]
    assert right.text == plain.strip()


def test_slides_leave_the_plain_search_the_same_to_the_last_bit(model, engine, kv):
    plain = search(engine, kv, [engine.tokens.start("zh")], 3)[0][0]
    for each in biased(model, kv, [RIGHT, None]):
        assert (each.tokens, each.score) == (plain.tokens, plain.score)


def test_a_gain_is_the_difference_between_two_whole_scores(engine, kv):
    """The term ends the text, and its characters span tokens."""
    start, before, after = engine.tokens.start("zh"), "北京三里豚", "北京三里屯"
    change = next(each for each in propose(before, RIGHT, "zh") if (each.start, each.end) == (2, 5))
    old, new = (sum(score(engine, kv, 0, start, [engine.tokens.encode(text)])[0]) for text in (before, after))
    assert gains_of(engine, kv, start, engine.tokens.encode(before), [change]) == [pytest.approx(new - old, abs=1e-3)]


def test_a_slide_that_is_read_aloud_keeps_its_words(model, kv, mandarin_talks):
    sentence = read_table(mandarin_talks / "dev/text")[CLIP]
    plain, read = biased(model, kv, [None, Glossary({"slide": [sentence[:10], sentence[10:]]})])
    assert len(fold(read.text)) >= len(fold(plain.text)) - 1 > 15


def test_a_slide_adds_nothing_to_silence(model, engine):
    silence = engine.encode_kv([np.zeros(16000, np.float32)])
    glossary, eager = Glossary({"slide": ["Kubernetes"]}), WhisperSearch(beam_size=1, bias={"threshold": -100})
    with patch("espnet_ext.inference.whisper.biasing.propose") as proposer:
        invented, shown = biased(model, silence, [None, glossary], "en", eager)
    assert shown.text == invented.text != "" and not proposer.called


def test_punctuation_adds_marks_between_words_and_changes_nothing_else(engine, mandarin_talks):
    text = read_table(mandarin_talks / "dev/text")
    names = sorted(text)[:4]
    paths = [mandarin_talks / f"dev/audio/{name}.flac" for name in names]
    kv = engine.encode_kv([np.concatenate([read_sound(path, count_sound_frames(path)).samples for path in paths])])
    said = "".join(text[name] for name in names) + "共3.5万个GPU"
    ids = punctuate(engine, kv, "zh", engine.tokens.encode(said))
    clauses = re.split("[,。、?]", engine.tokens.decode(ids))
    assert "".join(clauses) == said and clauses[-1] == "" and "共3.5万" in clauses[-2] + clauses[-3]
    assert 4 <= len(clauses) - 1 <= len(said) / 4 and max(map(len, clauses)) <= 30
    sentence_ends, marked = (set(accumulate(map(len, each))) for each in ([text[name] for name in names], clauses))
    assert len(sentence_ends & marked) >= 2
    assert punctuate(engine, kv, "zh", ids) == ids

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.cli.main import main
from espnet_ext.scoring.rover import RoverSettings, rover
from espnet_ext.scoring.transcripts import Transcript
from espnet_ext.text.fold import fold
from espnet_ext.text.language import language_of
from espnet_ext.text.normalise import split_units


def fuse(texts, unit, folding=True):
    return rover([{"u": Transcript(text)} for text in texts], unit, RoverSettings(), fold=folding)["u"]


@pytest.mark.parametrize(
    ("options", "fused"), [([], "u 机器学习\n"), (["--no_fold"], "u 鸡器雪洗\n")], ids=["folded", "as written"]
)
def test_two_scripts_vote_together(tmp_path, monkeypatch, options, fused):
    monkeypatch.chdir(tmp_path)
    for name, text in zip("abc", ["鸡器雪洗", "機器學習", "机器学习"], strict=True):
        Path(name).write_text(f"u {text}\n", encoding="utf-8")
    assert main(["rover", *"abc", "--unit", "char", "-o", "out", *options]) == 0
    assert Path("out").read_text(encoding="utf-8") == fused


@pytest.mark.parametrize(
    ("texts", "unit", "fused"),
    [
        (["2015年，两个任来了。", "二零一五年两个人来啦", "2015年兩各人來了"], "char", "2015年，两个人来了。"),
        (["這是機氣學系", "那是机器学系", "这是机器雪习", "这事机器学习", "这是鸡器学习"], "char", "這是機器學習"),
        (["It's 21, Bob sad.", "its twenty-one Bob said", "it's 21 rob said"], "word", "It's 21, Bob said"),
        (["機械を学べ", "機会を学ぶ", "器械を学ぶ"], "char", "機械を学ぶ"),
        (["有25个任", "有二十六各人", "又26个人"], "char", "有二十六个人"),
        (["我用Deep leaning训练", "我有deep learning训练", "我用keep learning训练"], "mixed", "我用Deep learning训练"),
        (["用GPU寻练", "有GPU训练", "用CPU训练"], "han", "用GPU训练"),
    ],
)
def test_the_result_keeps_the_systems_spelling_in_one_script(texts, unit, fused):
    assert fuse(texts, unit) == fused


@pytest.mark.parametrize("folding", [True, False])
def test_words_from_two_systems_stay_two_words(folding):
    assert fuse(["用big吧", "用big data了", "有data吧"], "mixed", folding) == "用big data吧"
    assert fuse(["big date", "data", "big data了"], "mixed", folding) == "big data"


def test_a_number_has_the_confidence_of_its_digits():
    sure, unsure = Transcript("共 25 个。", (0.5, 0.9, 0.9, 0.5, 0.0)), Transcript("共二十六个", (0.5,) * 5)
    assert rover([{"u": unsure}, {"u": sure}], "char", RoverSettings("confidence"), fold=True) == {"u": "共 25 个。"}


PIECES = st.lists(st.sampled_from([*"125.%, aB'ﬁ", "10", "é", "人"]), max_size=8).map("".join)


@given(
    st.lists(PIECES, min_size=3, max_size=3),
    st.sampled_from(["char", "word", "mixed"]),
    st.sampled_from(["", "有几个人在这里呢"]),
)
def test_the_spelt_result_says_what_the_folded_texts_elect(endings, unit, start):
    texts = [start + ending for ending in endings]
    language = language_of(set(texts))
    elected = fuse([fold(text, language) for text in texts], unit, folding=False)
    assert split_units(fold(fuse(texts, unit), language), unit) == split_units(fold(elected, language), unit)

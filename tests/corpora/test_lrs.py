import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.corpora import lrs2, lrs3
from espnet_ext.corpora.lrs.clips import read_clips, read_names
from espnet_ext.corpora.lrs.cutting import cut_at_pauses
from espnet_ext.datadir.utterance import Utterance, Word
from espnet_ext.errors import UserError
from tests.corpora.licensed_trees import lrs_transcript, write, write_lrs_clip

A, B, C = "5535415699068794046", "6300370419826092098", "6330311066473698535"
TALKS = [f"-talk_{number:05d}" for number in range(10)]


def cut(*words):
    return cut_at_pauses(Utterance("clip", "s", Path("clip.mp4"), words=tuple(Word(*word) for word in words)))


def test_a_long_clip_is_cut_at_its_pauses_and_its_words_are_retimed():
    pieces = cut(("a", 0.08, 0.7), ("b", 1.1, 2.0), ("c", 2.48, 3.0), ("d", 14.0, 15.0))
    assert [(piece.id, piece.text, piece.segment) for piece in pieces] == [
        ("clip_00", "a b", ("clip", 0.0, 2.2)),
        ("clip_01", "c", ("clip", 2.28, 3.2)),
        ("clip_02", "d", ("clip", 13.8, 15.2)),
    ]
    assert pieces[2].words[0][1:] == pytest.approx((0.2, 1.2))


def test_a_short_clip_stays_whole_whatever_its_pauses():
    assert [piece.text for piece in cut(("a", 0, 1), ("b", 14, 14.9))] == ["a b"]


def test_speech_without_a_pause_is_cut_at_its_widest_gap():
    words = [(str(second), second + (0.3 if second == 8 else 0.1), second + 1) for second in range(20)]
    assert [piece.words[0].text for piece in cut(*words)] == ["0", "8"]


@given(st.lists(st.tuples(st.sampled_from([0, 0, 0.01, 0.1, 0.41, 3]), st.floats(0.05, 2)), min_size=1, max_size=150))
def test_every_word_is_in_one_short_piece_and_at_its_own_time(gaps_and_lengths):
    words, time = [], 0
    for number, (gap, length) in enumerate(gaps_and_lengths):
        words.append((str(number), time + gap, time := time + gap + length))
    pieces = cut(*words)
    assert " ".join(piece.text for piece in pieces).split() == [word for word, _, _ in words]
    for piece in pieces:
        _, start, end = piece.segment
        assert 0 <= start < end <= start + 15.5
        for word in piece.words:
            assert (start + word.start_s, start + word.end_s) == pytest.approx(words[int(word.text)][1:], abs=0.021)
            assert start + word.end_s <= end + 0.021  # half a frame
    assert all(early.segment.end_s <= late.segment.start_s + 0.041 for early, late in pairwise(pieces))


def test_a_transcript_as_released_and_as_windows_saves_it(tmp_path):
    write(tmp_path / "pretrain/t/00001.mp4", "video")
    text = "Text:  WORD'S {OUT}\nConf:  3\n\nWORD\tSTART\tEND\tASDSCORE\nWORD'S\t0.09\t0.3\t-1.2\n{OUT}\t0.3\t0.62\t5\n"
    for content in (text, "\ufeff" + text.replace("\n", "\r\n").replace("\t", " ")):
        write(tmp_path / "pretrain/t/00001.txt", content)
        (clip,) = read_clips(tmp_path / "pretrain", ["t/00001"], timed=True)
        assert (clip.id, clip.speaker, clip.text) == ("pretrain_t_00001", "t", "word's out")
        assert clip.words == (("word's", 0.09, 0.3), ("out", 0.3, 0.62))


@pytest.mark.parametrize(
    "content",
    [
        "",
        lrs_transcript("a"),
        lrs_transcript("a", [("a", 2, 1)]),
        lrs_transcript("a b", [("a", 2, 3), ("b", 0, 1)]),
        lrs_transcript("a", [("a", 0, 1)]) + "B 1.0",
    ],
)
def test_a_rare_bad_transcript_is_named_and_left_out_but_never_of_a_held_out_set(tmp_path, caplog, content):
    names = [f"t/{number:05d}" for number in range(100)]
    for name in names:
        write_lrs_clip(tmp_path / name, "a b", timed=True)
    write(tmp_path / "t/00007.txt", content)
    assert len(read_clips(tmp_path, names, timed=True)) == 99
    assert "00007.txt" in caplog.text
    for fewer, held_out in ((names, True), (names[:50], False)):
        with pytest.raises(UserError, match="1 of .* transcripts.*00007.txt"):
            read_clips(tmp_path, fewer, held_out, timed=True)


@pytest.mark.parametrize(
    ("text", "message"), [("id\nt/00001", "line 1: expected"), ("t/00001\nt/00001", "repeated"), ("", "no clips")]
)
def test_a_mistake_in_a_list_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_names(write(tmp_path / "train.txt", text), "main")


def texts(sets):
    return {name: {clip.id: clip.text for clip in clips} for name, clips in sets.items()}


@pytest.fixture
def bbc(tmp_path):
    main = {f"{A}/00001": "it's late", f"{B}/00001": "we have been here before", f"{C}/00002": "thank you"}
    pretrain = {
        f"{A}/00001": "well it's late and we have been here before",  # another programme: the same words, said again
        f"{B}/00001": "have been here before today",
        f"{B}/00002": "we have been there",
        f"{C}/00001": "so thank you all",
    }
    for part, clips in (("main", main), ("pretrain", pretrain)):
        for name, text in clips.items():
            write_lrs_clip(tmp_path / "mvlrs_v1" / part / name, text, timed=part == "pretrain")
    lists = {"train": [f"{A}/00001"], "val": [f"{B}/00001"], "test": [f"{C}/00002 NF"], "pretrain": pretrain}
    for name, rows in lists.items():
        write(tmp_path / f"{name}.txt", "\n".join(rows) + "\n")
    return tmp_path


BBC_29H = {
    "train": {f"main_{A}_00001": "it's late"},
    "dev": {f"main_{B}_00001": "we have been here before"},
    "test": {f"main_{C}_00002": "thank you"},
}


def test_lrs2_pretrains_on_all_but_held_out_footage(bbc):
    pretrain = {
        f"pretrain_{A}_00001_00": "well it's late and we have been here before",
        f"pretrain_{B}_00002_00": "we have been there",
    }
    assert texts(lrs2.prepare(bbc, None, lrs2.Options())) == BBC_29H | {"pretrain": pretrain}


@pytest.mark.parametrize("corpus", [".", "mvlrs_v1"])
@pytest.mark.parametrize("lists", [".", "mvlrs_v1"])
def test_lrs2s_29_hours_need_no_pretrain_and_the_lists_may_be_in_either_folder(bbc, corpus, lists):
    shutil.rmtree(bbc / "mvlrs_v1/pretrain")
    for name in ("train.txt", "val.txt", "test.txt"):
        (bbc / name).rename(bbc / lists / name)
    assert texts(lrs2.prepare(bbc / corpus, None, lrs2.Options(subset="29h"))) == BBC_29H
    with pytest.raises(UserError, match="(?s)pretrain is missing.*--subset 29h"):
        lrs2.prepare(bbc / corpus, None, lrs2.Options())


@pytest.fixture
def ted(tmp_path):
    for talk in TALKS:
        for number in (1, 2):
            write_lrs_clip(tmp_path / f"trainval/{talk}/5000{number}", f"this is sentence {number}")
            write_lrs_clip(tmp_path / f"pretrain/{talk}/0000{number}", f"so this is sentence {number} now", timed=True)
    write_lrs_clip(tmp_path / "test/another_one/00001", "the end")
    write(tmp_path / "test/another_one/._00001.mp4", "left by macOS")
    return tmp_path


def talks(clips):
    return {clip.speaker for clip in clips}


def test_lrs3s_dev_is_whole_talks_that_no_training_set_has(ted):
    sets = lrs3.prepare(ted, None, lrs3.Options(dev_clips=3))
    assert {name: len(clips) for name, clips in sets.items()} == {"train": 16, "pretrain": 16, "dev": 4, "test": 1}
    assert talks(sets["train"]) == talks(sets["pretrain"]) == set(TALKS) - talks(sets["dev"])


def test_lrs3s_dev_depends_on_neither_the_subset_nor_the_other_talks(ted):
    # The first two by `printf %s TALK | sha256sum`. Another choice would make scores incomparable between releases.
    chosen = {"-talk_00001", "-talk_00005"}
    assert talks(lrs3.prepare(ted, None, lrs3.Options(dev_clips=3))["dev"]) == chosen
    for folder in ("pretrain", f"trainval/{min(set(TALKS) - chosen)}"):
        shutil.rmtree(ted / folder)
    sets = lrs3.prepare(ted, None, lrs3.Options(dev_clips=3, subset="30h"))
    assert (talks(sets["dev"]), set(sets)) == (chosen, {"train", "dev", "test"})


def test_a_listed_dev_clip_takes_only_its_own_footage_out_of_pretrain(ted):
    options = lrs3.Options(dev_list=str(write(ted / "lrs3-valid.id", f"trainval/{TALKS[3]}/50002\r\n")))
    sets = texts(lrs3.prepare(ted, None, options))
    assert sets["dev"] == {f"trainval_{TALKS[3]}_50002": "this is sentence 2"}
    assert [key for name in ("train", "pretrain") for key in sets[name] if TALKS[3] in key] == [
        f"trainval_{TALKS[3]}_50001",
        f"pretrain_{TALKS[3]}_00001_00",
    ]
    assert len(sets["train"]) == len(sets["pretrain"]) == 19
    write(ted / "lrs3-valid.id", "trainval/unheard/50002\n")
    with pytest.raises(UserError, match="unheard/50002, which trainval lacks"):
        lrs3.prepare(ted, None, options)


def test_dev_cannot_take_all_of_trainval(ted):
    with pytest.raises(UserError, match="Lower --dev_clips"):
        lrs3.prepare(ted, None, lrs3.Options())


@pytest.mark.parametrize(("lost", "message"), [("mp4", "1 of the 1 videos"), ("txt", "1 of 1 transcripts")])
def test_an_lrs3_test_clip_does_not_vanish_with_one_of_its_files(ted, lost, message):
    (ted / f"test/another_one/00001.{lost}").unlink()
    with pytest.raises(UserError, match=message):
        lrs3.prepare(ted, None, lrs3.Options(dev_clips=3))


@pytest.mark.parametrize(("corpus", "layout"), [(lrs2, "mvlrs_v1/main/<"), (lrs3, "trainval/<talk>")])
def test_a_missing_corpus_is_answered_with_the_layout(tmp_path, corpus, layout):
    for folder in (None, tmp_path, tmp_path / "typo"):
        with pytest.raises(UserError, match=f"(?s){layout}.*To unpack"):
            corpus.prepare(folder, None, corpus.Options())

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.utterance import Segment, Utterance
from espnet_ext.datadir.validate import check_disjoint, find_problems
from espnet_ext.errors import UserError

GOOD = {"a.mp4": "video", "video.scp": "u1 a.mp4\nu2 a.mp4\n", "utt2spk": "u1 s\nu2 s\n", "text": "u1 a\nu2 b\n"}
CUT = {"video.scp": "talk a.mp4\n"}


def save(folder, changes):
    for name, text in (GOOD | changes).items():
        if text is not None:
            (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"video.scp": None}, "video.scp is missing"),
        ({"utt2spk": None}, "utt2spk is missing"),
        ({"text": "u1 a\n"}, "id u2: It has no row in text"),
        ({"text": "u1 a\nu2 b\nu3 c\n"}, "id u3: It has no row in video.scp"),
        ({"text": "u1 a\nu2 b\nu1 c\n"}, "line 3: the id u1 is repeated"),
        ({"text": "u1 a\nu2 b\0\n"}, "Save it as UTF-8"),
        ({"utt2spk": "u1 s\n"}, "id u2: It has no row in utt2spk"),
        ({"utt2spk": "u1 s\nu2 Li Wei\n"}, "line 2, id u2: Expected one speaker"),
        ({"video.scp": "u1 a.mp4\nu2\n"}, "id u2: There is no path"),
        ({"video.scp": "u1 a.mp4\nu2 cat a.mp4 |\n"}, "id u2: Only wav.scp"),
        ({"wav.scp": "u3 a.mp4\n"}, "wav.scp, id u3: It has no row in video.scp"),
        ({"utt2region": "u1 0 0 640 480\n"}, "id u1: The region"),
        ({"words.ctm": "u3 1 0 1 a\nu3 1 1 1 b\n"}, "words.ctm, id u3: It has no row"),
        ({"words.ctm": "u1 1 0 -1 a\n"}, "'-1' is not a time"),
        ({"words.ctm": "u1 1 0 1 ice cream\n"}, "Expected 'channel start"),
        (CUT | {"segments": "u1 talk 0 1\nu2 tlak 1 2\n"}, "id u2: Its recording tlak has no row"),
        (CUT | {"segments": "u1 talk 0 1\nu2 talk 2 2\n"}, "id u2: It ends at 2"),
        (CUT | {"segments": "u1 talk 0 1\nu2 talk 1,5 2\n"}, "id u2: '1,5' is not a time"),
        (CUT | {"segments": "u1 talk 0 1\nu2 talk 1 nan\n"}, "id u2: 'nan' is not a time"),
        (CUT | {"segments": "u1 talk 0 1\nu2 1 2\n"}, "id u2: Expected 'recording start end'"),
    ],
)
def test_one_mistake_is_one_problem_and_stops_reading(changes, message, tmp_path):
    (problem,) = find_problems(save(tmp_path, changes))
    assert message in problem
    with pytest.raises(UserError, match=message):
        read_folder(tmp_path)


@pytest.mark.parametrize("name", ["video.scp", "utt2spk", "text", "segments", "utt2region", "words.ctm"])
def test_an_empty_table_is_not_an_absent_one(name, tmp_path):
    (problem,) = find_problems(save(tmp_path, {name: "\n"}))
    assert f"{name} is empty" in problem


def test_a_broken_link_to_text_is_not_an_unlabelled_set(tmp_path):
    (save(tmp_path, {"text": None}) / "text").symlink_to("moved")
    with pytest.raises(UserError, match="Cannot read .*text"):
        read_folder(tmp_path)


def test_all_problems_come_at_once_and_nothing_is_repaired(tmp_path):
    changes = {"text": "u1 a\nu1 b\n", "video.scp": "u1 gone.mp4\nu2 .\n", "utt2region": "u2 left\n"}
    assert len(find_problems(save(tmp_path, changes))) == 5
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == GOOD | changes


def test_missing_media_are_problems_but_do_not_stop_reading(tmp_path):
    save(tmp_path, {"a.mp4": None, "wav.scp": "u1 a.wav\n", "landmarks.scp": "u1 a.npy\n"})
    assert ["does not exist" in problem for problem in find_problems(tmp_path)] == [True] * 4
    assert [utterance.id for utterance in read_folder(tmp_path)] == ["u1", "u2"]


def clip(key, video="/talk.mp4", stretch=None):
    return Utterance(key, "s", Path(video), segment=stretch and Segment("talk", *stretch))


def test_shared_ids_are_named_for_every_held_out_set():
    train = [clip("a", "/a.mp4"), clip("b", "/b.mp4")]
    with pytest.raises(UserError, match="dev has a; test has b"):
        check_disjoint(train, {"dev": [clip("a"), clip("c")], "test": [clip("b")], "clean": [clip("d")]})


def test_the_same_video_under_another_name_is_found(tmp_path):
    (tmp_path / "link.mp4").symlink_to("a.mp4")
    with pytest.raises(UserError, match=r"dev has b \(the same stretch of video as a\)"):
        check_disjoint([clip("a", tmp_path / "a.mp4")], {"dev": [clip("b", tmp_path / "link.mp4", (5, 6))]})


stretches = st.builds(lambda start, length: (start, start + length), st.integers(0, 12), st.integers(1, 5))


@given(train=st.lists(stretches, max_size=4), dev=stretches)
def test_stretches_may_touch_but_not_overlap(train, dev):
    try:
        check_disjoint([clip(f"t{n}", stretch=s) for n, s in enumerate(train)], {"dev": [clip("d", stretch=dev)]})
        refused = False
    except UserError:
        refused = True
    assert refused == any(set(range(*dev)) & set(range(*stretch)) for stretch in train)

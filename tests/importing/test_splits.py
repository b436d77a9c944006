import shutil
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.datadir.utterance import Segment, Utterance
from espnet_ext.errors import UserError
from espnet_ext.importing.splits import hold_out

TABLE = ("--table", "table.csv")
SHARES = {"dev": 0.1, "test": 0.1}


def write_corpus(user, speakers, clips=3, column=True):
    names = [(speaker, f"{speaker}_{clip}") for speaker in range(speakers) for clip in range(clips)]
    user.videos(*(f"{name}.mp4" for _, name in names))
    rows = (f"{name},red{f',{speaker}' if column else ''}\n" for speaker, name in names)
    user.write("table.csv", f"id,text{',speaker' if column else ''}\n" + "".join(rows))


def speakers_of(sets):
    return {name: {each.speaker for each in utterances} for name, utterances in sets.items()}


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1), st.integers(0, 9))
def test_sets_share_no_speaker_or_video_and_lose_nothing(pairs, seed):
    utterances = [Utterance(f"u{n}", f"s{speaker}", Path(f"{video}.mp4")) for n, (speaker, video) in enumerate(pairs)]
    try:
        sets = hold_out(utterances, SHARES, "speaker", seed)
    except UserError:
        islands = []
        for speaker, video in pairs:
            ends = {f"s{speaker}", video}
            islands = [each for each in islands if not each & ends] + [ends.union(*(i for i in islands if i & ends))]
        assert len(islands) < 3
        return
    assert all(sets.values())
    assert sorted(each.id for part in sets.values() for each in part) == sorted(each.id for each in utterances)
    for one, other in combinations(sets.values(), 2):
        assert not {each.speaker for each in one} & {each.speaker for each in other}
        assert not {each.video for each in one} & {each.video for each in other}
    assert hold_out(utterances[::-1], SHARES, "speaker", seed) == sets


def test_overlapping_segments_stay_together():
    segments = [Segment("talk", 10 * pair + shift, 10 * pair + shift + 2) for pair in range(10) for shift in (0, 1)]
    utterances = [Utterance(f"u{n}", "s", Path("talk.mp4"), segment=each) for n, each in enumerate(segments)]
    for seed in range(5):
        first, second = hold_out(utterances, SHARES, "utterance", seed)["dev"]
        assert abs(first.segment.start_s - second.segment.start_s) == 1


def test_the_shares_and_the_seed(user):
    write_corpus(user, 20)
    splits = []
    for seed in "001":
        splits.append(speakers_of(user.imports(*TABLE, "--test", "0.2", "--seed", seed)))
        shutil.rmtree("data")
    assert {name: len(speakers) for name, speakers in splits[0].items()} == {"train": 14, "dev": 2, "test": 4}
    assert splits[0] == splits[1] != splits[2]


def test_unknown_speakers_are_warned_of_or_taken_from_names(user):
    write_corpus(user, 3, column=False)
    user.imports(*TABLE)
    assert "9 of 9 utterances name no speaker" in user.messages
    shutil.rmtree("data")
    assert sorted(map(sorted, speakers_of(user.imports(*TABLE, "--speaker_from", "prefix")).values())) == [
        ["0"],
        ["1"],
        ["2"],
    ]
    assert "no speaker" not in user.messages


def test_too_few_speakers_need_a_choice(user):
    write_corpus(user, 1, clips=10)
    assert "the data has only 1" in user.is_refused(*TABLE)
    assert len(user.imports(*TABLE, "--split_by", "video")["dev"]) == 1
    assert "dev shares speakers with train" in user.messages


def test_one_recording_is_split_only_on_request(user):
    user.videos("talk.mp4")
    user.write("table.csv", "video,start,end,text\n" + "".join(f"talk,{n},{n + 1},red\n" for n in range(10)))
    assert "--split_by utterance" in user.is_refused(*TABLE)
    assert len(user.imports(*TABLE, "--split_by", "utterance")["train"]) == 8
    assert "may share videos" in user.messages


def test_a_set_column_is_kept_and_dev_is_added(user):
    user.videos("a.mp4", "b.mp4", "c.mp4")
    user.write("table.csv", "id,text,split\na,red,Train\nb,red,train\nc,red,test\n")
    assert "--test has no use" in user.is_refused(*TABLE, "--test", "0.3")
    sets = user.imports(*TABLE)
    assert [each.id for each in sets["test"]] == ["c"] and len(sets["dev"]) == len(sets["train"]) == 1


def test_sets_are_added_but_never_replaced_or_leaked(user):
    write_corpus(user, 3)
    user.imports(*TABLE)
    shutil.copy("table.csv", "other.csv")
    assert "To train on both, give --set extra1" in user.is_refused("--table", "other.csv", "--set", "train")
    assert "also in the training set" in user.is_refused(*TABLE, "--set", "train")
    assert "also in the training set" in user.is_refused("--unlabelled")
    shutil.rmtree("videos")
    user.videos(*(f"later/{speaker}_0.mp4" for speaker in range(3)))
    assert "differ in whether" in user.is_refused("--unlabelled", "--mouth")
    assert "--id_prefix" in user.is_refused("--unlabelled")
    added = user.imports("--unlabelled", "--id_prefix", "new_", valid=False)["eval"]
    assert [(each.id, each.text) for each in added] == [(f"new_{speaker}_0", None) for speaker in range(3)]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("dev", "test", "dev are also in a test set"),
        ("test", "dev", "dev are also in a test set"),
        ("extra1", "test", "also in the training set"),
        ("train", "extra1", "trained on twice"),
    ],
)
def test_the_same_videos_are_not_taken_for_two_sets(user, first, second, message):
    write_corpus(user, 2)
    user.imports(*TABLE, "--set", first)
    assert message in user.is_refused(*TABLE, "--set", second, "--id_prefix", "again_")


def test_a_copy_under_another_name_is_the_same_video(user):
    start = bytes(100_000)
    for name, end in {"a": b"1", "copy of a": b"1", "b": b"2", "c": b"3"}.items():
        user.write(f"videos/{name}.mp4", start + end)
    user.write("table.csv", "id,text,set\na,red,dev\nb,blue,train\ncopy of a,red,test\n")
    assert "copy_of_a (the same stretch of video as a)" in user.is_refused(*TABLE)
    user.write("table.csv", "id,text\na,red\nb,blue\nc,green\ncopy of a,red\n")
    sets = [[each.id for each in utterances] for utterances in user.imports(*TABLE).values()]
    assert sorted(sets) == [["a", "copy_of_a"], ["b"], ["c"]]


def test_an_import_can_be_repeated_with_other_options(user):
    user.videos("a.mp4", "b.mp4", "c.mp4")
    user.write("table.csv", "id,text\na,red!\nb,red!\nc,red!\n")
    user.imports(*TABLE)
    sets = user.imports("--table", Path("table.csv").absolute().as_posix(), "--drop_punctuation", "--seed", "1")
    assert {name: each.text for name, (each,) in sets.items()} == dict.fromkeys(("train", "dev", "test"), "red")


def test_the_same_command_replaces_its_sets_unless_they_were_edited(user):
    user.videos("a.mp4", "b.mp4")
    for word in ("red", "blue"):
        user.write("table.csv", f"id,text,set\na,{word},train\nb,{word},train\n")
        assert {name: each.text for name, (each,) in user.imports(*TABLE).items()} == {"train": word, "dev": word}
    user.write("data/train/text", "corrected")
    assert "already has train" in user.is_refused(*TABLE)
    assert Path("data/train/text").read_text() == "corrected"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((*TABLE, "--dev", "10"), "are shares"),
        ((*TABLE, "--dev", "nan"), "are shares"),
        ((*TABLE, "--set", "../x"), "cannot be named"),
        ((*TABLE, "--speaker_from", "folder"), "shows no speaker"),
        (("--unlabelled", "--set", "dev"), "needs transcripts"),
        (("--table", "table.ods"), "Save it as .xlsx or CSV"),
        ((*TABLE, "--set", "train2"), "No recipe would train"),
        (("--subtitles", "nowhere"), "Cannot read the folder nowhere"),
    ],
)
def test_wrong_options(user, words, message):
    write_corpus(user, 3)
    assert message in user.is_refused(*words)

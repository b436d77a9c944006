from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.datadir.folder import read_folder, write_folder
from espnet_ext.datadir.utterance import Region, Segment, Utterance, Word
from espnet_ext.errors import UserError

CLIP = Utterance("u1", "s1", Path("/corpus/u1.mp4"), "hello")
TALK = Utterance(
    id="讲座-2",
    speaker="s1",
    video=Path('/corpus/Li\'s "first" 讲座.mp4'),
    text="good morning",
    audio="/corpus/a b.wav",
    segment=Segment("talk", 3600.04, 3601.5),
    landmarks=Path("/corpus/talk.npy"),
    region=Region(1 / 3, 0, 1, 1),
    words=(Word("good", 0.1, 0.3), Word("morning", 0.3, 0.92)),
)
TALK_START = replace(TALK, id="讲座-1", text="", segment=Segment("talk", 0, 10), region=None, words=())


def save(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def contents(folder):
    return {file.name: file.read_bytes().decode() for file in folder.iterdir()}


def test_every_field_survives_writing(tmp_path):
    write_folder(tmp_path / "data", [TALK, TALK_START])
    assert read_folder(tmp_path / "data") == [TALK_START, TALK]


def test_the_files_are_kaldis_whatever_the_order(tmp_path):
    write_folder(tmp_path / "a", [TALK, TALK_START])
    write_folder(tmp_path / "b", [TALK_START, TALK])
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert contents(tmp_path / "a") == {
        "format_version": "1\n",
        "text": "讲座-1\n讲座-2 good morning\n",
        "utt2spk": "讲座-1 s1\n讲座-2 s1\n",
        "spk2utt": "s1 讲座-1 讲座-2\n",
        "segments": "讲座-1 talk 0 10\n讲座-2 talk 3600.04 3601.5\n",
        "video.scp": 'talk /corpus/Li\'s "first" 讲座.mp4\n',
        "wav.scp": "talk /corpus/a b.wav\n",
        "landmarks.scp": "talk /corpus/talk.npy\n",
        "utt2region": "讲座-2 0.3333333333333333 0.0 1.0 1.0\n",
        "words.ctm": "讲座-2 1 0.1 0.2 good\n讲座-2 1 0.3 0.62 morning\n",
    }


names = st.text(st.characters(exclude_categories=["Z", "C"]), min_size=1, max_size=6)


@given(ids=st.sets(names | st.sampled_from([";;a", "#", "a|", "../b"]), min_size=1, max_size=4), speaker=names)
def test_any_id_without_spaces_survives(ids, speaker, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "any_id"
    utterances = [replace(CLIP, id=key, speaker=speaker, text=key, words=(Word(key, 0, 1),)) for key in sorted(ids)]
    write_folder(folder, utterances)
    assert read_folder(folder) == utterances


def test_tables_are_joined_by_id_and_paths_start_at_the_folder(tmp_path, monkeypatch):
    files = {
        "video.scp": "1_4 b.mp4\n13_1 /c.mp4\n1_2 clips/a.mp4\n",
        "utt2spk": "1_2 one\n1_4 one\n13_1 thirteen\n",
        "text": "13_1 c\n1_2 a\n1_4 b\n",
        "wav.scp": "1_4 b.wav\n",
        "words.ctm": ";; a comment\n1_2 A 0.5 0.25 late 0.9\n1_2 A 0 0.5 early\n",
    }
    folder = save(tmp_path / "data", files)
    monkeypatch.chdir(tmp_path)
    assert read_folder(Path("data")) == [
        Utterance("13_1", "thirteen", Path("/c.mp4"), "c"),
        Utterance("1_2", "one", folder / "clips/a.mp4", "a", words=(Word("early", 0, 0.5), Word("late", 0.5, 0.75))),
        Utterance("1_4", "one", folder / "b.mp4", "b", audio=str(folder / "b.wav")),
    ]


def test_a_relative_path_is_written_as_the_file_that_it_meant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("data"), [replace(CLIP, video=Path("a.mp4"), audio="a.wav")])
    assert read_folder(Path("data")) == [replace(CLIP, video=tmp_path / "a.mp4", audio=str(tmp_path / "a.wav"))]


def test_an_unlabelled_set_keeps_no_table_from_the_set_before(tmp_path):
    write_folder(tmp_path / "data", [TALK])
    write_folder(tmp_path / "data", [replace(CLIP, text=None)])
    assert set(contents(tmp_path / "data")) == {"format_version", "video.scp", "utt2spk", "spk2utt"}
    assert read_folder(tmp_path / "data")[0].text is None


def test_commands_need_allow_pipes(tmp_path):
    piped = replace(CLIP, audio="sox 'a b.flac' -t wav - |")
    write_folder(tmp_path / "data", [piped])
    assert read_folder(tmp_path / "data", allow_pipes=True) == [piped]
    with pytest.raises(UserError, match="id u1: .*--allow_pipes"):
        read_folder(tmp_path / "data")


@pytest.mark.parametrize(
    ("version", "message"), [("2", "format_version 2.*Upgrade"), ("one", "whole number"), ("0", "whole")]
)
def test_another_format_is_refused(version, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_folder(save(tmp_path, {"format_version": version}))


def test_a_long_list_of_problems_is_cut_short(tmp_path):
    files = {"video.scp": "".join(f"u{n} a.mp4\n" for n in range(100)), "utt2spk": "u0 s\n"}
    with pytest.raises(UserError, match="(?s)id u1: .* 89 more; `avsr validate`"):
        read_folder(save(tmp_path, files))


@pytest.mark.parametrize(
    ("utterances", "message"),
    [
        ([], "no utterances"),
        ([CLIP, CLIP], "u1 came more than once"),
        ([CLIP, replace(CLIP, id="u2", text=None)], "no text for u2"),
        ([CLIP, TALK], "no segment for u1"),
        ([TALK, replace(TALK_START, video=Path("/other.mp4"))], "name different files"),
        ([replace(CLIP, id="my clip")], "'my clip' is empty or has a space"),
        ([replace(CLIP, speaker="Li Wei")], "'Li Wei' is empty or has a space"),
        ([replace(CLIP, text="two\nlines")], "line break"),
        ([replace(CLIP, words=(Word("room 1", 0, 1),))], "'room 1'"),
    ],
)
def test_what_would_read_back_wrong_is_not_written(utterances, message, tmp_path):
    write_folder(tmp_path / "data", [CLIP])
    with pytest.raises(UserError, match=message):
        write_folder(tmp_path / "data", utterances)
    assert read_folder(tmp_path / "data") == [CLIP]


def test_a_folder_that_holds_its_recordings_is_not_replaced(tmp_path):
    folder = save(tmp_path / "data", {"video.scp": "u1 a.mp4\n", "utt2spk": "u1 s\n", "a.mp4": "precious"})
    with pytest.raises(UserError, match="holds the recordings"):
        write_folder(folder, read_folder(folder))
    assert (folder / "a.mp4").read_text() == "precious"

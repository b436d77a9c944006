import shutil
from pathlib import Path

import numpy as np
import pytest

from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import read_folder, write_folder
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.datadir.validate import find_problems
from espnet_ext.labelling.transcriber import PieceTranscriber
from espnet_ext.media.mux import write_mp4
from tests.labelling.tones import STEP_S, WORD_S, hear_tones, write_video
from tests.tiny_whisper import write_tiny_whisper

TALK = {1.0: "Red, green.", 4.0: "hong hong", 7.0: "green. twenty-one Red,", 10.0: "mumble", 12.0: "Red, loop"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    write_tiny_whisper(folder / "small")
    write_video(folder / "videos/anna/talk.mp4", TALK, 14)
    write_video(folder / "videos/ben/01.mp4", {0.6: "green. green. Red,"}, 3)
    return folder


@pytest.fixture
def windows(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return hear_tones(monkeypatch)


def label(*words, output="out"):
    return main(["label", *words, "-o", output, "--model", "small", "--mouth"])


def texts(folder="out"):
    return [each.text for each in read_folder(Path(folder))]


def test_pieces_get_their_own_words_and_times_and_the_rest_a_reason(windows, capsys):
    write_video(Path("videos/ben/still.mp4"), {0.6: "Red,"}, 2, talks=False)
    write_video(Path("videos/ben/quiet.mp4"), {}, 2)
    write_mp4(np.zeros((25, 96, 96, 3), np.uint8), Path("videos/ben/silent.mp4"))
    Path("videos/ben/damaged.mp4").write_bytes(b"no video")
    shutil.copy("videos/ben/01.mp4", "videos/ben/02.mp4")
    assert label("videos", "--speaker_from", "folder") == 0

    assert not find_problems(Path("out"))
    short, first, second = read_folder(Path("out"))
    assert texts() == ["green green red", "red green", "green twenty one red"]
    assert [(each.speaker, each.labeller) for each in (short, first)] == [("ben", "small"), ("anna", "small")]
    assert (short.id, short.audio) == ("auto_01_00000000_00003000", str(short.video))
    found = [[second.segment.start_s + time_s for time_s in word[1:]] for word in second.words]
    truth = [[7, 7 + WORD_S], [7 + STEP_S, 7.75], [7.75, 7 + STEP_S + WORD_S], [7.96, 7.96 + WORD_S]]
    np.testing.assert_allclose(found, truth, atol=0.05)
    assert first.segment.start_s < 1 and 1.88 < first.segment.end_s < 3

    reasons = [line.split("videos/", 1)[1] for line in Path("out/left_out.txt").read_text().splitlines()]
    expected = [
        ("anna/talk.mp4, 2.96 to 5.92 s", "another language. It sounds like 'zh'"),
        ("anna/talk.mp4, 9.", 'low confidence. 0.30 for "mumble"'),
        ("anna/talk.mp4, 11.", "low confidence. Whisper repeats itself"),
        ("ben/02.mp4", "repeated. It is a copy of"),
        ("ben/damaged.mp4", "unusable file"),
        ("ben/quiet.mp4", "no speech"),
        ("ben/silent.mp4", "unusable file. It has no sound"),
        ("ben/still.mp4", "no talking face"),
    ]
    for line, (where, why) in zip(reasons, expected, strict=True):
        assert line.startswith(where) and why in line
    assert "model-labelled utterances 3" in capsys.readouterr().out


@pytest.mark.parametrize(("language", "kept"), [("en", "f two"), ("zh", "hong")])
def test_the_chosen_language_is_kept_and_digits_are_spelt_out(windows, language, kept):
    write_video(Path("both.mp4"), {0.5: "F2", 2.5: "hong"}, 4)
    assert label("both.mp4", "--language", language) == 0
    assert texts() == [kept]


def test_a_second_run_hears_only_new_and_changed_videos(windows):
    assert label("videos") == 0
    windows.clear()
    assert label("videos", "--min_confidence", "0.2") == 0
    assert "mumble" in texts() and not windows
    write_video(Path("videos/ben/01.mp4"), {0.6: "Red, Red,"}, 3)
    write_video(Path("videos/new.mp4"), {0.6: "green."}, 2)
    assert label("videos") == 0
    assert texts() == ["red red", "green", "red green", "green twenty one red"]
    assert [len(each) for each in windows] == [3]  # both in one window


def test_a_killed_run_goes_on_to_the_same_folder(windows, monkeypatch):
    for number in range(3):
        write_video(Path(f"long/{number}.mp4"), {0.5: "Red, green. " * 14 + "Red, " * number}, 15.5)
    monkeypatch.setattr("espnet_ext.labelling.transcriber.PACKS_AT_ONCE", 1)
    assert label("long", "--language", "en", output="whole") == 0
    uninterrupted, real = len(windows), PieceTranscriber.label

    def killed(*arguments):
        yield next(real(*arguments))
        raise KeyboardInterrupt

    windows.clear()
    with monkeypatch.context() as patch:
        patch.setattr(PieceTranscriber, "label", killed)
        assert label("long", "--language", "en") == 130
    assert 0 < len(windows) < uninterrupted and not Path("out").exists()
    monkeypatch.setattr("espnet_ext.labelling.passes.why_not_talking", lambda *_, **__: pytest.fail("It looks again."))
    assert label("long", "--language", "en") == 0
    assert len(windows) == uninterrupted and read_folder(Path("out")) == read_folder(Path("whole"))


def test_speech_without_a_pause_is_cut_between_words(windows):
    write_video(Path("flow.mp4"), {0.5: "Red, green. " * 22}, 22)
    assert label("flow.mp4") == 0
    pieces = read_folder(Path("out"))
    assert len(pieces) == 2 and all(each.segment.end_s - each.segment.start_s <= 16 for each in pieces)
    assert " ".join(texts()).split() == ["red", "green"] * 22


def test_the_labelled_sets_give_the_style_and_keep_their_videos(windows):
    write_folder(Path("data/train"), [Utterance("a", "s", Path("a.mp4"), "A WELL-KNOWN FACT")])
    write_folder(Path("data/dev"), [Utterance("b", "s", Path("videos/ben/01.mp4"), "GREEN GREEN RED")])
    assert label("videos", "--like", "data/train", output="data/extra1") == 0
    assert texts("data/extra1") == ["RED GREEN", "GREEN TWENTY-ONE RED"]
    assert "01.mp4: repeated. It is already in data/dev" in Path("data/extra1/left_out.txt").read_text()


def test_nothing_finished_or_edited_is_lost(windows, capsys):
    assert label("videos") == 0
    before = texts()
    assert label("videos/ben") == label("videos", "--min_confidence", "1") == 1
    assert main(["import", "videos", "--unlabelled", "-o", "data"]) == 0
    assert label("videos", output="data/eval") == 1
    assert texts() == before
    Path("out/text").write_text(Path("out/text").read_text().replace("red", "bed"))
    assert label("videos") == 1
    errors = capsys.readouterr().err
    for message in ("talk.mp4, which would be lost", "Nothing was written", "by another command", "was changed after"):
        assert message in errors


def test_scoring_against_the_labels_warns(windows, capsys):
    assert label("videos") == 0
    assert main(["score", "out/text", "out/text", "--unit", "word"]) == 0
    assert "are model-labelled" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "output", "message"),
    [
        (["nowhere.mp4"], "out", "neither a file nor a folder"),
        (["small"], "out", "holds no video"),
        (["videos"], "data/dev", "cannot be dev"),
        (["videos"], "videos", "would destroy an input"),
        (["videos", "--min_confidence", "50"], "out", "from 0 to 1"),
        (["videos", "--language", "english"], "out", "no language 'english'"),
        (["videos", "--speaker_from", "prefix"], "out", "shows no speaker"),
        (["videos", "--like", "videos"], "out", "not a valid data folder"),
    ],
)
def test_a_mistake_is_refused_before_any_work(windows, capsys, words, output, message):
    assert label(*words, output=output) == 1
    assert message in capsys.readouterr().err and not windows


def test_a_folder_keeps_its_whisper_where_another_would_be_the_default(windows, monkeypatch):
    asked = []
    monkeypatch.setattr("espnet_ext.talk.hardware.locate_any", lambda name: asked.append(name) or Path("small"))
    for default in ("openai/whisper-small", "openai/whisper-large-v3-turbo"):
        monkeypatch.setattr("espnet_ext.talk.hardware.choose_whisper", lambda hardware, name=default: name)
        assert main(["label", "videos/ben", "-o", "out", "--mouth"]) == 0
    assert asked == ["openai/whisper-small"] * 2 and read_folder(Path("out"))[0].labeller == "whisper-small"

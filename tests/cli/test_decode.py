"""avsr decode with the stored models, and what a rescored n-best list can be used for."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from espnet_ext.cli.main import INTERRUPTED, main
from espnet_ext.datadir.folder import read_folder, write_folder
from espnet_ext.datadir.picture_kind import write_picture_kind
from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import ClipError
from espnet_ext.files import read_json, write_json, write_text
from espnet_ext.inference.networks import LipReaderModel
from espnet_ext.inference.whisper.model import WhisperModel
from espnet_ext.media.mux import write_mp4_with_sound
from espnet_ext.slides.folder import text_path
from espnet_ext.talk import data_folder
from tests import tiny, tiny_av
from tests.inference.test_packed import GOLDEN

SAID = {"a": "red green", "b": "green blue", "c": "red"}
WHISPER = "whisper_version_1"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for key, said in SAID.items():
        write_mp4_with_sound(tmp_path / f"{key}.mp4", tiny.draw(said).frames, tiny_av.sound(said))
    write_folder(Path("data"), [Utterance(key, "s", tmp_path / f"{key}.mp4", said) for key, said in SAID.items()])


def decode(*words, model="version_1", output="out"):
    return main(["decode", "data", "--model", str(GOLDEN / model), "-o", output, *words])


def lists():
    return [json.loads(line) for line in Path("out/nbest.jsonl").read_text().splitlines()]


def test_a_list_starts_with_the_transcript_and_its_parts_add_up():
    assert decode("--nbest", "3", "--search", "ctc_weight=0.3", "lm_weight=0.2", "penalty=0.5") == 0
    assert {line["id"]: line["hypotheses"][0]["text"] for line in lists()} == read_table(Path("out/text")) == SAID
    weights = {"decoder": 0.7, "ctc": 0.3, "lm": 0.2, "length": 0.5}
    for line in lists():
        assert (line["format_version"], len(line["hypotheses"])) == (1, 3)
        for each in line["hypotheses"]:
            assert each["score"] == pytest.approx(sum(weights[name] * each["scores"][name] for name in weights))
    (row,) = read_json(Path("out/results.json"))
    assert (row["error_rate"], row["ref_len"], row["unit"]) == (0, 5, "word")


def test_a_rescored_list_is_scored_fused_and_submitted_by_its_new_best(capsys):
    assert decode("--nbest", "3") == 0
    rescored = lists()
    (winner := rescored[0]["hypotheses"][2])["score"] = 10.0
    Path("rescored.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in rescored))
    expected = SAID | {"a": winner["text"]}
    assert expected != SAID
    Path("expected").write_text("".join(f"{key} {text}\n" for key, text in expected.items()))

    capsys.readouterr()
    assert main(["score", "expected", "rescored.jsonl", "out/nbest.jsonl", "--unit", "word", "--json"]) == 0
    new, old = json.loads(capsys.readouterr().out)
    assert new["error_rate"] == 0 < old["error_rate"]
    Path("copy.jsonl").write_text(Path("rescored.jsonl").read_text())
    for method in ("votes", "confidence"):
        words = ["out/text", "rescored.jsonl", "copy.jsonl", "--unit", "word", "--method", method]
        assert main(["rover", *words, "-o", "fused"]) == 0
        assert read_table(Path("fused")) == expected
    assert main(["submit", "rescored.jsonl", "--ids", "data/utt2spk", "-o", "submission"]) == 0
    assert read_table(Path("submission")) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a red green", "line 1 is not JSON"),
        ('{"id": "a", "hypotheses": []}', "hypotheses"),
        ('{"id": "a", "hypotheses": [{"text": "red", "score": NaN}]}', "score"),
        ('{"format_version": 2, "id": "a", "hypotheses": [{"text": "red", "score": 0}]}', "format_version 2"),
        ('{"id": "a", "hypotheses": [{"text": "red", "score": 0}]}\n' * 2, "line 2 repeats the id a"),
    ],
)
def test_a_bad_list_is_refused_by_its_line(capsys, line, message):
    Path("bad.jsonl").write_text(line)
    assert main(["score", "data/text", "bad.jsonl", "--unit", "word"]) == 1
    assert message in capsys.readouterr().err


def test_a_list_under_another_name_is_not_fused_as_text(capsys):
    Path("rescored.json").write_text('{"id": "a", "hypotheses": [{"text": "red", "score": 0}]}\n')
    assert main(["rover", "data/text", "rescored.json", "--unit", "word", "-o", "fused"]) == 1
    assert "end its name in .jsonl" in capsys.readouterr().err


def test_an_interrupted_run_goes_on_where_it_stopped(monkeypatch):
    monkeypatch.setattr(data_folder, "_SHARD_CLIPS", 1)
    search, calls = LipReaderModel.search, []

    def stop_at_the_third(*given):
        calls.append(given)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return search(*given)

    monkeypatch.setattr(LipReaderModel, "search", stop_at_the_third)
    assert decode() == INTERRUPTED and not Path("out").exists()
    assert decode() == 0
    assert len(calls) == 4 and read_table(Path("out/text")) == SAID
    assert not list(Path("state").glob("avsr/talks/*"))


def test_only_its_own_unchanged_output_is_replaced(capsys):
    assert decode() == decode("--nbest", "2") == 0
    Path("out/text").write_text("a corrected by hand\n")
    assert decode() == 1
    assert "was changed after avsr wrote it" in capsys.readouterr().err
    assert Path("out/text").read_text() == "a corrected by hand\n"


def test_a_bad_clip_keeps_its_row_but_takes_no_earlier_text_away():
    assert decode() == 0
    Path("b.mp4").rename("away.mp4")
    assert decode() == decode(output="new") == 1
    assert read_table(Path("out/text")) == SAID
    assert read_table(Path("new/text")) == SAID | {"b": ""} and list(read_table(Path("new/failures.txt"))) == ["b"]
    assert read_json(Path("new/results.json"))[0]["del"] == 2
    Path("away.mp4").rename("b.mp4")
    assert decode(output="new") == 0 and read_table(Path("new/text")) == SAID


def test_a_clip_is_tried_again_after_a_repair_that_leaves_its_file_as_it_was():
    assert decode() == 0
    check = LipReaderModel.check

    def fail_the_shortest(model, clip):
        if clip.frames == tiny.WORD_FRAMES:
            raise ClipError("Permission denied.")
        check(model, clip)

    with patch.object(LipReaderModel, "check", fail_the_shortest):
        assert decode() == 1
    with patch.object(LipReaderModel, "encode", autospec=True, side_effect=LipReaderModel.encode) as encode:
        assert decode() == 0
    assert read_table(Path("out/text")) == SAID and [len(call.args[1]) for call in encode.call_args_list] == [1]


def test_the_folder_says_whether_its_videos_show_faces_or_mouths(capsys):
    shutil.copytree(GOLDEN / "version_1", of_faces := Path("of_faces").absolute())
    description = read_json(of_faces / "model.json")
    write_json(of_faces / "model.json", description | {"crop": description["crop"] | {"source": "face"}})
    assert decode("--mouth", model=of_faces, output="told") == 0
    write_picture_kind(Path("data"), mouth=True)
    assert decode(model=of_faces) == 0
    assert read_table(Path("out/text")) == read_table(Path("told/text")) == SAID

    write_picture_kind(Path("data"), mouth=False)
    assert decode() == 1
    assert "No face found" in capsys.readouterr().err


def test_a_folder_of_slides_must_say_what_each_clip_shows(capsys):
    write_folder(Path("data"), [replace(each, slide=Path(f"{each.id}.png")) for each in read_folder(Path("data"))])
    write_text(text_path(Path("slides"), "one"), "Themisto\n")
    for rows, lacking in (("x one\n", "a, b, c"), ("a one\nb\n", "c")):
        Path("slides/utt2slide").write_text(rows)
        assert decode("--slides", "slides", model=WHISPER) == 1
        assert f"utt2slide lacks {lacking}." in capsys.readouterr().err
    Path("slides/utt2slide").write_text("a one\nb\nc\n")
    with patch.object(WhisperModel, "rescorer", return_value=None) as rescorer:
        assert decode("--slides", "slides", model=WHISPER) == 0
    assert sorted(rescorer.call_args_list[0].args[0]) == [(), (), ("Themisto",)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--nbest 0", "from 1 to"),
        ("--search 3", "KEY=VALUE"),
        ("--search beam=3", "has no beam. Its settings are beam_size"),
        ("--search beam_size=0", "beam_size"),
        ("--slides data", "takes no slides"),
        ("--streams audio", "cannot read audio"),
        ("-o -", "cannot go to standard output"),
        ("-o data", "would destroy an input"),
    ],
)
def test_mistakes_get_a_message(capsys, words, message):
    assert decode(*words.split()) == 1
    assert message in capsys.readouterr().err

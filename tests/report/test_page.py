import base64
import io
import os
import random
import shutil

import numpy as np
import pytest
from PIL import Image

from espnet_ext.cli.main import main
from espnet_ext.datadir.tables import write_table
from espnet_ext.files import read_json, write_json
from tests.report.runs import add_set, add_training, finish, new_run, report

DEV = {f"d_{n:02}": "bin blue now" for n in range(20)}
TEST = {"ann_1": "set red at b two", "ann_2": "lay red by b", "bob_1": "bin red soon", "bob_2": "a b c d e f"}
READ = {"ann_1": "set green at two please", "ann_2": "lay green by b", "bob_1": "bin red soon", "bob_2": ""}
REJECTED = {"bob_2": "No face was found."}


def wrong_in(count):
    return {key: "bin blue soon" if place < count else text for place, (key, text) in enumerate(DEV.items())}


@pytest.fixture
def folder(tmp_path):
    """``good`` is best on dev, and worst on test."""
    folder = new_run(tmp_path)
    add_set(folder, "train", {"t_1": "a", "t_2": "b"}, {"t_2": "The file is empty."})
    add_set(folder, "dev", DEV, greys={})
    add_set(folder, "test", TEST, REJECTED, greys={"ann_1": 40, "ann_2": 200, "bob_1": 120})
    add_set(folder, "eval", {"eve_1": None, "eve_2": None})
    unlabelled = {"eve_1": "place white", "eve_2": ""}
    outputs = {
        "poor": {"dev": wrong_in(20), "test": TEST | {"bob_2": ""}, "eval": {"eve_1": "other", "eve_2": "other"}},
        "good": {"dev": wrong_in(2), "test": READ, "eval": unlabelled},
        "tied": {"dev": dict(zip(DEV, reversed(wrong_in(2).values()), strict=True)), "test": READ, "eval": unlabelled},
    }
    add_training(folder / "good", [3.0, 1.0, 2.0])
    finish(folder, outputs, failures={"test": REJECTED})
    return folder


def columns(utterance):
    return [(each.attributes["class"], *each.texts("bdi")) for each in utterance.select(".alignment span")]


def test_systems_are_paired_with_the_best_on_dev(folder):
    page = report(folder)
    poor, good, tied = page.rows("#set-1 .systems")
    assert poor[:3] == ["poor", "33.33", "33.33 to 33.33"]
    # 18 of 20 utterances have one more error; a binomial(20, 0.9) has the 95 % range 15 to 20, of 60 words.
    assert poor[3:] == ["+30.00", "+25.00 to +33.33", "worse", "20", "0", "0"]
    assert good[:2] + good[3:] == ["good", "3.33", "best on dev", "2", "0", "0"]
    assert (tied[3], tied[5]) == ("+0.00", "not significant")
    assert page.rows(".overview") == [["poor", "33.33▲", "33.33"], ["good", "3.33", "55.56"], ["tied", "3.33", "55.56"]]
    assert not page.select(".warning")


def test_a_system_can_be_better_on_test_and_the_search_without_lm_has_its_own_row(tmp_path):
    folder = new_run(tmp_path)
    for name in ("dev", "test"):
        add_set(folder, name, DEV, greys={})
    outputs = {"a": {"dev": DEV, "test": wrong_in(20)}, "b": {"dev": wrong_in(1), "test": DEV}}
    finish(folder, outputs, with_lm=True)
    rows = {row[0]: row for row in report(folder).rows("#set-2 .systems")}
    assert rows["b"][3:6] == ["-33.33", "-33.33 to -33.33", "better"]
    assert rows["a.no_lm"][3:] == ["+66.67", "+66.67 to +66.67", "worse", "0", "60", "0"]


def test_errors_by_speaker_and_confusions(folder):
    (test,) = report(folder).select("#set-2")
    assert test.rows(".speakers") == [
        ["bob", "66.7", "2", "9", "0", "6", "0"],
        ["ann", "44.4", "2", "9", "2", "1", "1"],
    ]
    # The clip without a face has six deletions, and none is a confusion.
    assert test.rows(".substitutions") == [["red → green", "2 / 3"]]
    assert test.rows(".deletions") == [["b", "1 / 2"]]
    assert test.rows(".insertions") == [["please", "1"]]


def test_the_worst_utterances_are_aligned_beside_their_own_lips(folder):
    first, second = report(folder).select("#set-2 .utterance")
    assert (first.texts("b"), second.texts("b")) == (["ann_1"], ["ann_2"])
    assert columns(first) == [
        ("correct", "set", "set"),
        ("substitution", "red", "green"),
        ("correct", "at", "at"),
        ("deletion", "b", ""),
        ("correct", "two", "two"),
        ("insertion", "", "please"),
    ]
    for utterance, grey in ((first, 40), (second, 200)):
        data = base64.b64decode(utterance.select("img")[0].attributes["src"].partition(",")[2])
        assert np.mean(Image.open(io.BytesIO(data))) == pytest.approx(grey, abs=3)
    assert not report(folder, "--no-lips").select(".strip")


def test_one_system_in_chinese(tmp_path):
    folder = new_run(tmp_path)
    add_set(folder, "dev", {"张三_1": "我们 用GPU"})
    finish(folder, {"唇读": {"dev": {"张三_1": "我门用gp"}}}, unit="char")
    page = report(folder)
    assert page.texts(".systems thead th")[:3] == ["system", "CER %", "95 % interval"]
    assert page.rows(".systems") == [["唇读", "33.33", "33.33 to 33.33", "1", "1", "0"]]
    assert "paired" not in page.select("main")[0].text
    assert [column[1:] for column in columns(page)] == list(zip("我们用gpu", [*"我门用gp", ""], strict=True))


def test_an_unlabelled_set_shows_the_best_systems_transcripts(folder):
    (unlabelled,) = report(folder).select("#set-3")
    assert unlabelled.texts(".transcript") == ["place white", ""]
    assert "Empty transcripts: 1." in unlabelled.text
    assert len(unlabelled.select(".strip")) == 2


def test_rejected_clips_have_their_reasons(folder):
    write_table(folder / "crops/dev/notes.txt", {"d_03": "No face in 20 of 75 frames."})
    write_table(folder / "good/train/too_short.train.txt", {"t_1": "needs 6 encoder frames, has 5"})
    page = report(folder)
    assert page.rows(".clips")[:3] == [["train", "2", "1", "0"], ["dev", "20", "0", "1"], ["test", "4", "1", "0"]]
    assert page.rows(".reasons") == [
        ["t_2", "The file is empty."],
        ["bob_2", "No face was found."],
        ["d_03", "No face in 20 of 75 frames."],
        ["t_1", "needs 6 encoder frames, has 5"],
    ]


def test_a_copy_without_crops_or_weights_loses_only_what_they_held(folder):
    whole = report(folder)
    shutil.rmtree(folder / "crops")
    for path in [*folder.rglob("*.pth"), *folder.rglob("*.safetensors")]:
        path.unlink()
    page = report(folder)
    for part in (".systems", ".speakers", ".alignment", "figcaption"):
        assert page.texts(part) == whole.texts(part)
    assert whole.select(".strip") and not page.select(".strip") and not page.select(".warning")
    assert page.rows(".clips")[0] == ["train", "2", "–", "–"]
    assert page.rows(".reasons") == [["bob_2", "No face was found."]]


def test_a_damaged_shard_is_named_and_the_rest_is_shown(folder):
    (folder / "crops/test/1.zip").write_bytes(b"cut short")
    page = report(folder)
    assert "1.zip is damaged" in page.texts(".warning")[0]
    assert len(page.select("#set-2 .alignment")) == 2


def test_what_lingers_from_an_earlier_config_is_not_shown(folder, caplog):
    for name in ("dropped", "lm", "good/pretrain"):
        add_training(folder / name, [1.0])
        os.utime(folder / name / "train/lineage.json", (0, 0))
    write_table(folder / "dropped/decode/dev/text", DEV)
    write_table(folder / "rover/decode/dev/text", DEV)
    page = report(folder)
    assert page.texts("figcaption b") == ["poor", "good", "tied"]
    assert "dropped" not in page.text and "rover" not in page.text
    assert "does not list them: dropped, lm" in caplog.text


def test_a_system_added_since_scoring_shows_its_curves(folder):
    os.utime(folder / "results.json", (0, 0))
    add_training(folder / "added", [1.0])
    page = report(folder)
    assert page.texts("figcaption b")[-1] == "added"
    assert page.texts(".warning") == ["Not scored yet, and shown under Training only: added."]


@pytest.mark.parametrize("change", [lambda path: write_table(path, TEST), os.unlink], ids=["rewritten", "deleted"])
def test_transcripts_that_were_not_scored_are_not_analysed(folder, change):
    change(folder / "good/decode/test/text")
    page = report(folder)
    assert "On test, the transcripts or references of good" in page.texts(".warning")[0]
    assert page.rows("#set-2 .systems")[1][:2] == ["good", "55.56"]
    assert not page.select("#set-2 .speakers") and page.select("#set-1 .speakers")


@pytest.mark.parametrize("change", [lambda path: path.write_text("new"), os.unlink], ids=["finished", "under way"])
def test_a_training_later_than_the_scores_is_pointed_out(folder, change):
    change(folder / "good/model.safetensors")
    (warning,) = report(folder).texts(".warning")
    assert "The weights that were scored for good (" in warning


def test_a_run_at_each_stage_before_scoring(tmp_path):
    folder = new_run(tmp_path)
    assert "has not been scored" in report(folder).texts(".warning")[0]

    add_set(folder, "train", {"t_1": "a", "t_2": "b", "t_3": "c"}, {"t_2": "No face."}, greys={"t_1": 9})
    for name in ("digest", "rejected.txt", "notes.txt"):
        (folder / "crops/train" / name).unlink()
    page = report(folder)
    assert page.texts(".warning")[0] == "The crop stage has not finished train: 1 of 3 have crops."
    assert page.rows(".reasons") == [["t_2", "No face."]]

    add_training(folder / "lm", [2.5])
    add_training(folder / "m1/pretrain", [4.0, 3.0])
    add_training(folder / "m1", [2.0, float("nan")], config="init_from: /elsewhere/m1/pretrain/model.safetensors")
    write_json(folder / "m2/train/lineage.json", {})
    page = report(folder)
    assert page.texts("figcaption") == [
        "m1/pretrain epoch 2 of 9 · lowest dev loss 3 at epoch 2",
        "m1 epoch 2 · lowest dev loss 2 at epoch 1",
        "m2 no finished epoch on record",
        "lm epoch 1 of 9 · lowest dev loss 2.5 at epoch 1",
    ]
    assert len({plot.attributes["src"] for plot in page.select("figure img")}) == 3


def test_the_page_stays_small_for_20000_utterances_of_2500_speakers(tmp_path):
    folder, choose = new_run(tmp_path), random.Random(0).choices
    letters = [chr(0x4E00 + n) for n in range(3000)]
    said = {f"s{n % 2500}_{n}": "".join(choose(letters, k=6)) for n in range(20_000)}
    read = {key: text[:3] + "".join(choose(letters, k=3)) for key, text in said.items()}
    said["s0_0"], read["s0_0"] = "好" * 1000 + "对" * 1000, "好" * 1000 + "错" * 1000
    rejected = {key: f"/videos/{key}.mp4 is empty." for key in list(said)[1:3000]} | {"s999_19999": "x" * 100_000}
    rejected["s999_18499"] = "A rare reason."
    add_set(folder, "dev", said, rejected, greys={})
    finish(folder, {"only": {"dev": read}}, unit="char")
    page = report(folder)
    assert (folder / "report.html").stat().st_size < 100_000
    speakers = page.rows(".speakers")
    assert speakers[15][0] == "2,480 others"
    (row,) = read_json(folder / "results.json")
    sums = [sum(int(cells[place].replace(",", "")) for cells in speakers) for place in range(2, 7)]
    assert sums == [20_000, row["ref_len"], row["sub"], row["del"], row["ins"]]
    assert page.texts(".alignment i") == ["995 before …", "… 855 more"]
    assert ["s999_18499", "A rare reason."] in page.rows(".reasons")
    assert "2,961 more are not shown. See crops/dev/rejected.txt" in page.texts("#rejected")[0]


def test_the_output_goes_where_asked_and_is_the_same_each_time(folder, tmp_path, capsys):
    capsys.readouterr()
    output = tmp_path / "pages/run.html"
    assert main(["report", str(folder), "-o", str(output)]) == 0
    assert capsys.readouterr().out == f"{output}\n"
    assert not (folder / "report.html").exists()
    report(folder)
    assert (folder / "report.html").read_bytes() == output.read_bytes()


@pytest.mark.parametrize(
    ("file", "text", "output", "message"),
    [
        ("report.html", "<p>my notes</p>", "report.html", "report.html already exists"),
        ("notes", "mine", "notes/page.html", "Cannot write"),
        ("results.json", "[{", "report.html", "not valid JSON"),
        ("results.json", '[{"system": "a"}]', "report.html", "results.json, row 1: set: Field required"),
        ("experiment.json", '{"format_version": 2, "task": "vsr"}', "report.html", "has format_version 2"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(tmp_path, capsys, file, text, output, message):
    folder = new_run(tmp_path)
    (folder / file).write_text(text)
    assert main(["report", str(folder), "-o", str(folder / output)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (folder / file).read_text() == text


def test_a_recipes_folder_is_not_its_experiment(tmp_path, capsys):
    folder = new_run(tmp_path)
    assert main(["report", str(tmp_path)]) == 1
    assert f"Try {folder}." in capsys.readouterr().err

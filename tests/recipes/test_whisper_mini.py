"""The Whisper mini recipe as a user runs it, with the hub out of reach."""

import re
import shutil
from collections import defaultdict

import pytest
import soundfile

from espnet_ext import Clip, Context, load
from espnet_ext.augment.corruption import corrupt_audio
from espnet_ext.augment.distorted_set import DistortedSet
from espnet_ext.augment.sources import Sources
from espnet_ext.augment.stored_clips import StoredClips
from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from espnet_ext.lips.store import CropStore
from espnet_ext.scoring.errors import score
from espnet_ext.slides.supplied import read_supplied
from espnet_ext.systems.whisper.systems import System
from tests.recipes.running import ENVIRONMENT, assert_reads_as_the_recipe, run
from tests.report.runs import assert_report_has_the_results

OPTIONS = ["--corpus", "corpus", "--expdir", "my exp", "--nj", 1]  # a second worker would import ESPnet again
EIGHT = [model + texts for model in ("audio", "lips") for texts in ("", "+ocr", "+keywords", "+ocr+keywords")]


@pytest.fixture(scope="module")
def expdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mini_whisper")
    offline = ENVIRONMENT | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "empty cache")}
    run("mini/whisper1", *OPTIONS, cwd=folder, env=offline)
    return folder / "my exp"


def rows(expdir, condition):
    found = read_json(expdir / "results.json")
    return {row["system"]: row for row in found if (row["set"], row["condition"]) == ("test", condition)}


def texts(expdir, system):
    return read_table(expdir / f"decode/test/babble_-5db/{system}.1.txt")


def test_all_eight_combinations_learn_and_lips_help_in_noise(expdir):
    clean, noisy = rows(expdir, "clean"), rows(expdir, "babble_-5db")
    assert all(clean[system]["error_rate"] < 50 for system in EIGHT)  # chance is about 88
    assert all(noisy[each]["paired"]["blank_video"]["difference"] < 0 for each in ("lips", "dual_lips"))
    assert "lips+ocr+keywords" in noisy["dual_lips+ocr+keywords"]["paired"]
    third = (expdir / "RESULTS.md").read_text().partition("### test, clean")[2]
    for number, system in enumerate(EIGHT, 1):
        assert re.search(rf"\| {number} \| {re.escape(system)} \|.* {clean[system]['error_rate']:.2f} \|\n", third)


def test_the_rows_are_the_scores_of_the_transcripts(expdir):
    references = read_table(expdir / "data/test/text")
    for system, row in rows(expdir, "babble_-5db").items():
        expected = score(references, texts(expdir, system), "word")
        assert (row["sub"], row["del"], row["ins"], row["ref_len"]) == expected.total
        assert row["term_errors"] + row["rest_errors"] == expected.errors
        assert 0 < row["term_ref_len"] < row["ref_len"]


@pytest.mark.parametrize("name", ["lips", "dual_lips"])
def test_a_packed_model_given_the_lips_and_the_slide_repeats_the_recipe(expdir, tmp_path, name):
    moved = shutil.copytree(expdir / name / "packed", tmp_path / "moved")
    model = load(moved, "cpu", slide_use="prompt", slide_texts=["ocr", "keywords"]).model
    store, utterances = CropStore(expdir / "crops/test"), read_folder(expdir / "data/test")
    corruptions = DistortedSet.read(expdir / "distortions/test/babble_-5db.jsonl").draws[1]
    sources, clips = Sources(StoredClips(store).donors), []
    for each in utterances:
        samples = corrupt_audio(store.audio(each.id), corruptions[each.id], sources)
        clips.append(Clip(samples, store.lips(each.id)))
    found = model.decode(clips, [Context(slide=read_supplied(each.slide)) for each in utterances])
    assert [best.text for (best,) in found] == list(texts(expdir, f"{name}+ocr+keywords").values())


def test_the_best_model_uses_slides_as_the_best_system_on_dev_did(expdir, tmp_path):
    rates = defaultdict(float)
    for row in read_json(expdir / "results.json"):
        if row["set"] == "dev" and not re.match(r"whisper|blank_video|.*wrong", row["system"]):
            rates[row["system"]] += row["error_rate"]
    best, search = System.named(min(rates, key=rates.get)), read_json(expdir / "best/model.json")["search"]
    assert best.texts and (search["slide_use"], tuple(search["slide_texts"])) == (best.use, best.texts)
    transcripts = expdir / f"decode/test/clean/{best.name}.1.txt"
    assert_reads_as_the_recipe(expdir / "best", expdir / "data/test", transcripts, tmp_path / "out", every=6)


def test_the_best_model_transcribes_a_video(expdir, capsys):
    clips = read_folder(expdir / "data/test")[:10]
    assert (expdir / "best").resolve().parent.name in ("audio", "lips", "dual_lips", "lips_slides")
    assert (
        main(["transcribe", *(str(clip.video) for clip in clips), "--model", str(expdir / "best"), "--slides", "none"])
        == 0
    )
    right = set(capsys.readouterr().out.splitlines()) & {f"{clip.id} {clip.text}" for clip in clips}
    assert len(right) >= 5  # chance is 1 in 8


def test_dual_use_reads_a_video_and_a_file_without_one(expdir, tmp_path):
    transcriber, store = load(expdir / "dual_lips/packed", "cpu"), CropStore(expdir / "crops/test")
    clips, right = read_folder(expdir / "data/test")[:6], defaultdict(int)
    for clip in clips:
        soundfile.write(tmp_path / "sound.wav", store.audio(clip.id), 16000)
        for kind, file in (("video", clip.video), ("sound", tmp_path / "sound.wav")):
            right[kind] += transcriber.transcribe(file).text == clip.text
    assert min(right.values()) >= 3  # chance is 1 in 8


def test_a_second_run_redoes_nothing(expdir):
    logs = {log: log.stat().st_size for log in expdir.glob("log/**/*.log")}
    run("mini/whisper1", *OPTIONS, "--skip_stages", "score", cwd=expdir.parent)
    assert {log: log.stat().st_size for log in expdir.glob("log/**/*.log")} == logs


def test_other_training_options_are_not_printed_over_old_scores(expdir):
    words = [*OPTIONS, "--asr_args", "--seed 1", "--stage", "decode"]
    assert "made train/audio from other inputs" in run("mini/whisper1", *words, cwd=expdir.parent, status=1).stderr
    run("mini/whisper1", *OPTIONS, "--stage", "pack", cwd=expdir.parent)


def test_the_report_has_the_results(expdir, tmp_path):
    assert_report_has_the_results(expdir, tmp_path)

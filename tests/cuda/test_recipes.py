"""The mini recipes with --ngpu 1, in mixed precision, and killed on the way."""

import subprocess

import pytest

from espnet_ext import load
from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from tests.pipeline.work import wait_until
from tests.recipes.running import ENVIRONMENT, command, results, run

pytestmark = pytest.mark.cuda

OPTIONS = ["--corpus", "corpus", "--expdir", "exp", "--ngpu", "1", "--asr_args", "--use_amp true --num_workers 1"]


def run_with_a_kill(recipe, training, folder):
    """The kill comes after the second epoch of ``training``."""
    expdir = folder / "exp"
    with subprocess.Popen(command(recipe, *OPTIONS), cwd=folder, env=ENVIRONMENT) as process:
        wait_until((expdir / training / "train/2epoch.pth").exists, process)
        process.kill()
    run(recipe, *OPTIONS, cwd=folder)
    log = (expdir / f"log/train/{training}.log").read_text()
    assert (log.count("To repeat this job alone"), log.count(" 1epoch results")) == (2, 1)
    assert "gpu_max_cached_mem_GB" in log
    return expdir


def assert_reads_the_same_on_a_cpu(expdir, packed, transcripts):
    transcriber, decoded = load(expdir / packed, "cpu"), read_table(expdir / transcripts)
    for utterance in read_folder(expdir / "data/test")[::6]:
        assert transcriber.transcribe(utterance.video).text == decoded[utterance.id]


def test_lip_reading(tmp_path):
    expdir = run_with_a_kill("mini/vsr1", "e_branchformer_64", tmp_path)
    assert results(expdir, "test")["rover"]["error_rate"] < 20
    assert_reads_the_same_on_a_cpu(expdir, "conformer_80/packed", "conformer_80/decode/test/text")


def test_audio_visual_recognition(tmp_path):
    expdir = run_with_a_kill("mini/avsr1", "pretrain", tmp_path)
    clean = [row["error_rate"] for row in read_json(expdir / "results.json") if row["condition"] == "clean"]
    assert max(clean) < 35  # guessing gives over 80
    assert_reads_the_same_on_a_cpu(expdir, "pcd/packed", "decode/test/clean/pcd.1.txt")


def test_whisper_with_lips_and_slides(tmp_path):
    run("mini/whisper1", *OPTIONS, cwd=tmp_path)
    rows = [row for row in read_json(tmp_path / "exp/results.json") if row["condition"] == "clean"]
    assert max(row["error_rate"] for row in rows if row["system"] in ("audio", "lips+ocr+keywords")) < 50  # chance: 88

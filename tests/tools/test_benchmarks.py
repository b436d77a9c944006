"""The benchmarks at their smallest, on generated data. No time is compared."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[2] / "tools/benchmarks"


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.delenv("AVSR_GRID", raising=False)

    def run(name, *words):
        command = [sys.executable, BENCHMARKS / f"{name}.py", "--json", "--threads", "1", *words]
        outcome = json.loads(subprocess.check_output(command))
        assert outcome["speedup"] == pytest.approx(outcome["peer_s"] / outcome["ours_s"])
        assert min(outcome["ours_peak_mb"], outcome["peer_peak_mb"]) > 10
        return outcome

    return run


def test_both_scorers_count_the_same_errors(benchmark, sctk):
    outcome = benchmark("score", "--sentences", "60")
    assert outcome["ours_errors"] == outcome["peer_errors"] > 0
    assert outcome["ours_fused_cer"] == pytest.approx(outcome["peer_fused_cer"], abs=1)


def test_one_stored_crop_is_smaller_than_fifteen_videos(benchmark):
    outcome = benchmark("prepare", "--clips", "1")
    assert outcome["footage"] == "generated faces"
    assert 0 < outcome["disk_share"] < 0.2


# Both sides in one process: the script itself would import ESPnet four times.
TWO_STEPS = """
import argparse, pathlib, sys, train
folder, unvaried = pathlib.Path(sys.argv[1]), "--model_conf augmentation={} --effective_batch_bins 60"
args = argparse.Namespace(
    corpus=None, clips=2, size="grid", asr_args=unvaried, threads=1, device="cpu", steps=2, epoch=None
)
config = train.prepare(args, train.training_clips(args, folder)[0], folder)
print(*(train.train_epoch(config, videos, 0, 1)[1]["loss"] for videos in (None, folder / "videos")))
"""


def test_the_peer_trains_on_what_we_train_on(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", TWO_STEPS, tmp_path], cwd=BENCHMARKS)
    ours, peer = map(float, output.splitlines()[-1].split())
    assert peer == pytest.approx(ours, rel=0.05)


def test_cnvsrcs_updates_keep_8_and_32_ranks_at_work_on_generated_lengths(tmp_path):
    lengths = np.random.default_rng(0).lognormal(4.7, 0.6, 15000).clip(10, 900).astype(int)
    (tmp_path / "train.csv").write_text("".join(f"set,video.mp4,{frames},5 6\n" for frames in lengths))
    command = [sys.executable, BENCHMARKS / "ranks.py", tmp_path / "train.csv", "--ranks", "8", "32"]
    on_8, on_32 = map(json.loads, subprocess.check_output(command).splitlines()[-2:])
    assert on_8["frames_an_update"] == on_32["frames_an_update"]
    assert all(90 <= each["useful_percent"] < 100 and each["largest_batch"] <= 800 for each in (on_8, on_32))


THREE_TOKENS = """
import argparse, json, decode, torch
torch.set_grad_enabled(False)
(work,) = decode.paper_size_work(argparse.Namespace(device="cpu", utterances=2, frames=10, steps=3, beam_size=4))
found = [side(work)(list(work.encoded.values())) for side in (decode.exact, decode.stock)]
print(json.dumps(decode.agreement(*(decode.spelt(work, each) for each in found))))
"""


def test_both_searches_find_the_same_at_the_papers_size():
    outcome = json.loads(subprocess.check_output([sys.executable, "-c", THREE_TOKENS], cwd=BENCHMARKS).splitlines()[-1])
    assert outcome["same_hypotheses"] == outcome["peer_hypotheses"] == 8
    assert outcome["largest_score_difference"] < 1e-3

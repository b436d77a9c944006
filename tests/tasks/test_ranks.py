"""The same updates from any number of ranks and steps. Plain SGD, so that a gradient of the wrong size shows."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from espnet2.asr.encoder.conformer_encoder import ConformerEncoder
from espnet2.train.distributed_utils import DistributedOption
from espnet2.train.reporter import Reporter

from espnet_ext.config import merged
from espnet_ext.errors import UserError
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.store import writing_shard
from espnet_ext.models.lip_reader import LipReader
from espnet_ext.nets.avhubert.encoder import EncoderShape
from espnet_ext.tasks.accumulation import MixedPrecision
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.batch_norm import synchronise_batch_norm
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.tasks.whisper import WhisperTask
from tests import tiny, tiny_av, tiny_whisper_training

SGD = {"optim": "sgd", "grad_clip": 1e9, "max_epoch": 1, "num_iters_per_epoch": 2, "keep_nbest_models": 1}
WHOLE = SGD | {"effective_batch_bins": 120, "batch_bins": 120, "use_tensorboard": False}  # all eight clips
NO_DROPOUT = {"dropout_rate": 0.0, "positional_dropout_rate": 0.0}
LIP_READER = merged(tiny.CONFIG | WHOLE, {"encoder_conf": NO_DROPOUT, "decoder_conf": NO_DROPOUT}) | {
    "frontend": "resnet18",
    "frontend_conf": {"channels": [4]},
    "model_conf": {"ctc_weight": 0.5},
}
# The task, the ranks, and batch_bins. Whisper's loss is a mean over tokens, and it has no batch norm.
RUNS = {
    "lip reader, whose batch norms see both ranks": (VSRTask, 2, 120),
    "AV-HuBERT, with no face on one rank": (AVSRTask, 2, 120),
    "Whisper, in several steps": (WhisperTask, 1, 30),
    "Whisper, in several steps on two ranks": (WhisperTask, 2, 30),
    "Whisper, with a rank that has no clip in one step": (WhisperTask, 3, 15),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    tiny_av.write_corpus(folder / "corpus")
    tiny_av.write_corpus(folder / "few_faces")
    with writing_shard(folder / "few_faces/crops/1.zip") as shard:
        for number, sentence in enumerate(tiny.SENTENCES):
            lips = tiny.draw(sentence)
            shard.add(f"u{number}", Lips(lips.frames, lips.face_found & (" " not in sentence)), tiny_av.sound(sentence))
    tiny_whisper_training.write_start(folder / "start")
    return folder


def arguments(task, folder, name, **changes):
    if task is WhisperTask:
        return tiny_whisper_training.arguments(folder / "corpus", folder / "start", folder / name, **WHOLE | changes)
    if task is AVSRTask:
        steady = {
            "view_conf": {"margin": 0},
            "encoder_conf": {name: 0.0 for name in EncoderShape.model_fields if "drop" in name},
            "decoder_conf": NO_DROPOUT,
            "model_conf": {
                "frontend_ctc_weight": 0.0,
                "augmentation": {"flip_share": 0},
                "modality_dropout": {"audio": 0, "video": 0},
            },
        }
        output = str(folder / name / "train")
        return tiny_av.arguments(folder / "few_faces", output_dir=output, **WHOLE | steady | changes)
    args = parse_arguments(VSRTask, LIP_READER | changes, [], "the test's config")
    like = vars(tiny_av.arguments(folder / "corpus"))
    vars(args).update({key: like[key] for key in like if key.endswith(("_manifest", "_crops")) or "token_" in key})
    args.output_dir = str(folder / name / "train")
    return args


@pytest.fixture(scope="module")
def trained(folder):
    for task in {task for task, *_ in RUNS.values()}:
        task.main(arguments(task, folder, task.__name__))
    several = []
    for name, (task, ranks, batch_bins) in RUNS.items():
        args = arguments(task, folder, name, batch_bins=batch_bins)
        if ranks > 1:
            several.append((ranks, task, args))
        else:
            task.main(args)
    (folder / "runs").write_bytes(pickle.dumps(several))
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, "-m", "tests.tasks.on_ranks", folder / "runs"]
    subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, check=True, timeout=600)
    return lambda name: torch.load(folder / name / "train/checkpoint.pth")


@pytest.mark.parametrize("name", RUNS)
def test_the_update_is_that_of_one_batch(trained, name):
    whole, split = trained(RUNS[name][0].__name__), trained(name)
    torch.testing.assert_close(split["model"], whole["model"], rtol=1e-3, atol=2e-5)
    for mode in ("train", "valid"):
        losses = [each["reporter"]["stats"][1][mode]["loss"] for each in (whole, split)]
        assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert split["reporter"]["stats"][1]["train"]["grad_norm"] > 0.1


def test_whispers_budget_counts_its_padding(folder):
    def largest(**changes):
        args = arguments(WhisperTask, folder, "padding", batch_bins=1500, **changes)
        Path(args.output_dir).mkdir(parents=True, exist_ok=True)
        epochs = WhisperTask.build_iter_factory(args, DistributedOption(), "train")
        return max(map(len, epochs.build_iter(1).loader.batch_sampler))

    assert (largest(), largest(pad_to_30s=True)) == (8, 2)


@pytest.mark.parametrize("skips", [{}, {"stochastic_depth_rate": 0.1}, {"layer_drop_rate": 0.1}])
def test_on_gpus_all_batch_norms_are_synchronised_but_those_that_a_rank_may_skip(skips):
    encoder = ConformerEncoder(8, 8, 2, 8, num_blocks=2, input_layer="linear", rel_pos_type="latest", **skips)
    parameters, names = set(encoder.parameters()), list(encoder.state_dict())
    synchronise_batch_norm(encoder, on_gpu=True)
    assert sum(isinstance(each, torch.nn.SyncBatchNorm) for each in encoder.modules()) == (0 if skips else 2)
    assert (set(encoder.parameters()), list(encoder.state_dict())) == (parameters, names)


@pytest.mark.parametrize(("frames", "wanted"), [(0, (torch.float32, 0.0)), (2, (torch.bfloat16, 0.1))])
def test_a_gpu_without_frames_sends_float32_like_the_others_and_keeps_its_statistics(monkeypatch, frames, wanted):
    """torch's own forward runs only on GPUs. Of an empty input it sends zeros of that input's type."""
    seen = []
    monkeypatch.setattr(
        torch.nn.SyncBatchNorm, "forward", lambda norm, maps: seen.append((maps.dtype, norm.momentum)) or maps
    )
    synchronise_batch_norm(network := torch.nn.Sequential(torch.nn.BatchNorm2d(3)), on_gpu=True)
    output = network(torch.zeros(frames, 3, 4, 4, dtype=torch.bfloat16))
    assert (seen, output.dtype, network[0].momentum) == ([wanted], torch.bfloat16, 0.1)


@pytest.mark.parametrize(("saved", "scale"), [(False, 2.0**16), (True, 8.0)])
def test_mixed_precision_resumes_from_a_machine_with_or_without_a_gpu(tmp_path, saved, scale):
    model, scaler = torch.nn.Linear(1, 1), torch.GradScaler("cpu")
    states = {"model": model.state_dict(), "reporter": Reporter(3).state_dict(), "optimizers": [], "schedulers": []}
    torch.save(states | {"scaler": torch.GradScaler("cpu", 8.0, enabled=saved).state_dict()}, tmp_path / "saved")
    parts = {"model": model, "reporter": (reporter := Reporter()), "optimizers": [], "schedulers": []}
    VSRTask.trainer.resume(checkpoint=tmp_path / "saved", scaler=scaler, **parts)
    assert (reporter.get_epoch(), scaler.get_scale()) == (3, scale)


@pytest.mark.parametrize(("is_native", "wanted"), [(True, torch.bfloat16), (False, torch.float16)])
def test_emulated_bfloat16_is_not_used(monkeypatch, is_native, wanted):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or is_native
    )
    with torch.autocast("cuda", torch.bfloat16):  # as ESPnet's loop does
        assert MixedPrecision(lambda: torch.get_autocast_dtype("cuda"), enabled=True)() == wanted


def test_running_out_of_memory_names_the_setting(corpus, tmp_path, monkeypatch):
    def too_large(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(LipReader, "forward", too_large)
    with pytest.raises(UserError, match="out of memory on a batch of . clips. Lower batch_bins"):
        corpus.train(tmp_path)

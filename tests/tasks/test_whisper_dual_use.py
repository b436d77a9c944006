"""Dual use: the lips in Whisper's audio encoder as well as its decoder, and a video encoder that learns."""

from pathlib import Path

import numpy as np
import pytest
import torch
from espnet2.train.distributed_utils import DistributedOption

from espnet_ext.errors import UserError
from espnet_ext.inference.model import Clip, Context
from espnet_ext.inference.packed import WhisperDescription
from espnet_ext.inference.whisper.forced import score
from espnet_ext.inference.whisper.packing import pack_whisper
from espnet_ext.lips.clip import Lips
from espnet_ext.models.whisper_parts import LipsBranch, WhisperParts
from espnet_ext.tasks.video_encoder import load_video_encoder
from espnet_ext.tasks.whisper import WhisperTask
from espnet_ext.tasks.whisper_phases import phase_config
from espnet_ext.tasks.whisper_weights import read_parts
from tests import tiny
from tests.tiny_whisper import open_gates, tiny_whisper, whisper_tokens
from tests.tiny_whisper_training import (
    AV_HUBERT,
    DUAL_LIPS,
    GOLDEN,
    LIP_READER,
    LIPS,
    arguments,
    clip,
    corpus_fixture,  # noqa: F401
    load,
    log_probs,
    start_fixture,  # noqa: F401
    train,
    trained_weights,
)

ENCODERS = pytest.mark.parametrize("encoder", [str(AV_HUBERT), str(LIP_READER)], ids=["av_hubert", "lip_reader"])
WITH_A_GAP = clip("blue red green")._replace(lips=Lips(tiny.draw("blue red green").frames, np.arange(15) // 5 != 1))
CLIPS = [clip("red"), WITH_A_GAP, clip("green blue")._replace(lips=None), clip("red green")]


@pytest.fixture(scope="module")
def dual(corpus, start, tmp_path_factory):
    return train(corpus, start, tmp_path_factory.mktemp("dual"), **DUAL_LIPS, num_iters_per_epoch=4, gate_lr_factor=20)


def valid_batch(args):
    _, batch = next(iter(WhisperTask.build_iter_factory(args, DistributedOption(), "valid").build_iter(1).loader))
    return batch


def packed(folder, parts):
    pack_whisper(folder, parts, WhisperDescription(crop=tiny.CROP, language="en"))
    return folder


@ENCODERS
def test_at_its_start_it_is_exactly_the_plain_whisper(corpus, start, tmp_path, encoder):
    args = arguments(corpus, start, tmp_path, **DUAL_LIPS | {"video_encoder": encoder})
    model, plain, batch = (
        WhisperTask.build_model(args),
        WhisperTask.build_model(arguments(corpus, start, tmp_path)),
        valid_batch(args),
    )
    assert torch.equal(model.train()(**batch)[0], plain.train()(**batch)[0])
    english, seeing = [Context("en")] * len(CLIPS), load(packed(tmp_path / "dual", model.parts))
    seen = log_probs(seeing, CLIPS, english)
    assert seen == log_probs(seeing, [Clip(each.samples) for each in CLIPS], english)
    assert seen == pytest.approx(log_probs(load(start), CLIPS, english), abs=1e-4)  # another file may round otherwise


def test_added_to_an_earlier_releases_model_it_starts_as_that_model(corpus, tmp_path):
    stored = GOLDEN / "whisper_version_1"
    parts = WhisperTask.build_model(arguments(corpus, stored, tmp_path, **DUAL_LIPS | {"video_encoder": None})).parts
    assert parts.layout.lips.dual and not read_parts(stored).layout.lips.dual
    assert log_probs(load(packed(tmp_path / "dual", parts)), CLIPS) == pytest.approx(
        log_probs(load(stored), CLIPS), abs=1e-4
    )


@pytest.mark.parametrize("stride", [1, 2])
def test_a_frame_is_added_to_the_sound_of_its_own_time_before_the_positions(stride):
    whisper, branch = tiny_whisper(), LipsBranch(load_video_encoder(LIP_READER), 32, dual=True).requires_grad_(False)
    branch.encoder_gate.fill_(0.5)
    branch.projection.scale.fill_(3)  # the decoder's alone
    face = torch.tensor([True, True, False, True, True, True, True])
    features = torch.randn(-(-len(face) // stride), branch.encoder.width)
    added = branch([features], [face]).added
    for positions in (11, 20):  # the sound is shorter than the video, or longer
        mels, frames = torch.randn(1, 2 * positions, 80), torch.tensor([2 * positions])
        change = whisper.encoder.embed(mels, frames, added).values - whisper.encoder.embed(mels, frames).values
        expected = torch.zeros(positions, 32)
        for place in range(positions):
            if (frame := place * 20 // 40) < len(face) and face[frame]:  # a place has 20 ms, and a frame 40
                expected[place] = 0.5 * branch.projection.linear(features[frame // stride])
        torch.testing.assert_close(change[0], expected)


@ENCODERS
def test_the_video_encoder_learns_and_its_statistics_and_whisper_do_not(corpus, start, tmp_path, encoder):
    muon = {"optim": "muon", "optim_conf": {"weight_decay": 0}, "gate_lr_factor": 5}  # only a gradient moves a weight
    model = train(corpus, start, tmp_path, **DUAL_LIPS | {"video_encoder": encoder}, **muon)
    parts, before = read_parts(model), load_video_encoder(Path(encoder))
    after = parts.lips.encoder.state_dict()
    assert parts.lips.encoder_gate != 0
    assert not any(torch.equal(each, after[name]) for name, each in before.named_parameters() if ".stem." in name)
    assert all(torch.equal(each, after[name]) for name, each in before.named_buffers() if name in after)
    assert all(torch.equal(each, parts.state_dict()[name]) for name, each in read_parts(start).state_dict().items())


def test_the_loss_is_what_the_recogniser_gives_the_transcripts(corpus, dual, tmp_path):
    args = arguments(corpus, dual, tmp_path, **DUAL_LIPS | {"video_encoder": None})
    model, batch, recogniser, forced = WhisperTask.build_model(args).eval(), valid_batch(args), load(dual), []
    for sentence in tiny.SENTENCES:
        kv, tokens = recogniser.encode([clip(sentence)])[0], recogniser.tokens
        forced += score(recogniser.engine, kv, 0, tokens.start("en"), [tokens.encode(f" {sentence}")])[0]
    loss = model(**batch)[0].item()
    model.parts.lips.encoder_gate.data.zero_()
    assert loss == pytest.approx(-np.mean(forced), abs=1e-3) != model(**batch)[0].item()


@pytest.mark.parametrize(("pad_to_30s", "precision"), [(False, "float32"), (True, "float32"), (True, "auto")])
def test_a_batch_changes_no_clip_and_without_a_face_it_is_the_whisper_underneath(tmp_path, pad_to_30s, precision):
    whisper = tiny_whisper(["lips"], encoder_layers=1, decoder_layers=1)
    branch = LipsBranch(load_video_encoder(LIP_READER), 32, dual=True)
    branch.encoder_gate.data.fill_(10)  # the decoder's gates stay shut
    parts = WhisperParts(whisper, whisper_tokens(), pad_to_30s, branch)
    model = load(packed(tmp_path / "model", parts), precision=precision)

    def keys(clips):
        """What the decoder gets of each clip's first 0.2 s."""
        return torch.stack([kv.audio[0].keys[kv.clips[0], :, :10].float() for kv in model.encode(clips)])

    together, tolerance = keys(CLIPS), 1e-4 if precision == "float32" else 0.1
    torch.testing.assert_close(together, torch.cat([keys([each]) for each in CLIPS]), atol=tolerance, rtol=0)
    changes = (together - keys([Clip(each.samples) for each in CLIPS])).abs().flatten(1).amax(dim=1)
    assert (changes > tolerance).tolist() == [each.lips is not None for each in CLIPS]


@pytest.mark.parametrize("trained", [["whisper"], ["lips"], ["slides"]], ids=str)
def test_further_training_keeps_dual_use_and_the_video_encoder(corpus, dual, tmp_path, trained):
    further = train(corpus, dual, tmp_path, trained=trained, terms_conf={"rare_share": 1.0})
    before, after = read_parts(dual).lips, read_parts(further).lips
    assert after.dual and torch.equal(before.encoder_gate, after.encoder_gate) == (trained != ["lips"])
    torch.testing.assert_close(after.encoder.state_dict(), before.encoder.state_dict(), atol=0, rtol=0)


def test_each_part_has_its_own_rate_and_resumes_with_it(corpus, dual, tmp_path):
    changes = DUAL_LIPS | {"video_encoder": None, "optim": "sgd", "optim_conf": {"lr": 0.1}, "num_iters_per_epoch": 1}
    factors = {"gate_lr_factor": 3, "video_encoder_lr_factor": 0.5}
    before = {f"parts.{name}": each for name, each in read_parts(dual).state_dict().items()}
    plain, scaled = (
        trained_weights(train(corpus, dual, tmp_path / name, **changes, **own))
        for name, own in (("plain", {}), ("scaled", factors))
    )
    for name in plain:
        factor = 3 if name.endswith("_gate") else 0.5 if name.startswith("parts.lips.encoder.") else 1
        torch.testing.assert_close(
            scaled[name] - before[name], factor * (plain[name] - before[name]), atol=1e-6, rtol=1e-3
        )
    resumed, whole = (
        trained_weights(train(corpus, dual, tmp_path / name, **changes, **factors, max_epoch=2))
        for name in ("scaled", "whole")
    )
    torch.testing.assert_close(resumed, whole)


@pytest.mark.parametrize("augmentation", [{"shift": 0.2}, {"time_jitter_frames": 3}], ids=str)
def test_a_frozen_encoder_can_be_augmented_too_but_only_in_training(corpus, start, tmp_path, augmentation):
    args = arguments(corpus, start, tmp_path, **LIPS, model_conf={"video_augmentation": augmentation})
    model, batch = open_gates(WhisperTask.build_model(args)), valid_batch(args)
    plain = open_gates(WhisperTask.build_model(arguments(corpus, start, tmp_path, **LIPS)))
    plain.load_state_dict(model.state_dict())
    torch.manual_seed(0)
    assert model.train()(**batch)[0] != model(**batch)[0]
    assert model.eval()(**batch)[0] == plain.train()(**batch)[0]


def test_the_phase_is_trained_as_the_lips_in_all_that_it_does_not_change():
    lips = {"max_epoch": 5, "noise_conf": {"share": 0.5, "snr_db": [0]}}
    config = {"phases": {"lips": lips, "dual_lips": {"noise_conf": {"share": 1}}}}
    own = {"trained": ["lips", "video_encoder"], "blank_video": False, "dual_use": True}
    assert phase_config({"phases": {"lips": lips}}, "dual_lips", "train.yaml") == lips | own
    assert phase_config(config, "dual_lips", "train.yaml") == lips | own | {"noise_conf": {"share": 1, "snr_db": [0]}}
    assert phase_config(config, "lips", "train.yaml")["noise_conf"]["share"] == 0.5
    with pytest.raises(UserError, match="remove dual_use"):
        phase_config({"dual_use": True}, "lips", "train.yaml")


@pytest.mark.parametrize(
    "changes", [{"dual_use": True}, {"trained": ["video_encoder"]}, DUAL_LIPS | {"blank_video": True}]
)
def test_it_needs_lips(corpus, start, tmp_path, changes):
    with pytest.raises(UserError, match="trained must have lips, without blank_video"):
        WhisperTask.build_model(arguments(corpus, start, tmp_path, **changes))

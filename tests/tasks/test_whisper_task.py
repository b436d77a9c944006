import json
import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from espnet2.train.distributed_utils import DistributedOption

from espnet_ext.augment.manifest import read_manifest, write_manifest
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.inference.whisper.forced import score
from espnet_ext.lips.store import writing_shard
from espnet_ext.models.frozen_outputs import FrozenOutputs
from espnet_ext.tasks.whisper import WhisperTask
from espnet_ext.tasks.whisper_phases import PHASES, phase_config, starts_from
from espnet_ext.tasks.whisper_weights import read_parts
from tests import tiny, tiny_av
from tests.tiny_whisper import write_tiny_whisper
from tests.tiny_whisper_training import (
    LIP_READER,
    LIPS,
    arguments,
    clip,
    corpus_fixture,  # noqa: F401
    load,
    log_probs,
    showing,
    start_fixture,  # noqa: F401
    texts,
    train,
    trained_weights,
)

NOISE = {"share": 0.7, "snr_db": [-5]}
ALL_NOISE = {"share": 1, "snr_db": [-40]}


@pytest.fixture(scope="module")
def audio(corpus, start, tmp_path_factory):
    return train(corpus, start, tmp_path_factory.mktemp("audio"), num_iters_per_epoch=80, optim_conf={"lr": 0.005})


@pytest.fixture(scope="module")
def lips(corpus, audio, tmp_path_factory):
    changes = {"num_iters_per_epoch": 100, "gate_lr_factor": 10, "noise_draws": 30, "noise_conf": ALL_NOISE}
    return train(corpus, audio, tmp_path_factory.mktemp("lips"), **LIPS, **changes, optim_conf={"lr": 0.005})


def batches(args, mode="train", epoch=1):
    epochs = WhisperTask.build_iter_factory(args, DistributedOption(), mode)
    return [batch for _, batch in epochs.build_iter(epoch).loader]


def drowned(sentence):
    """In the corpus's own babble, by which nothing of the sentence can be heard."""
    whole = clip(sentence)
    return whole._replace(samples=np.resize(np.roll(tiny_av.sound("blue green red"), 900), len(whole.samples)))


def test_whisper_learns_the_audio(audio):
    assert texts(load(audio), [clip(sentence) for sentence in tiny.SENTENCES]) == tiny.SENTENCES


def test_the_gated_layers_learn_to_read_lips_in_noise(audio, lips):
    clips = [drowned(sentence) for sentence in tiny.SENTENCES]
    right = [sum(map(str.__eq__, texts(load(model), clips), tiny.SENTENCES)) for model in (audio, lips)]
    assert right[1] >= right[0] + 4


def test_all_else_stays_as_it_was_and_is_in_no_checkpoint(audio, lips):
    before, after = read_parts(audio).state_dict(), read_parts(lips).state_dict()
    assert all(torch.equal(tensor, after[name]) for name, tensor in before.items())
    learnt = {f"parts.{name}" for name in after if ".gated." in name or name.startswith("lips.projection.")}
    assert trained_weights(lips).keys() == learnt
    assert torch.load(lips.with_name("train") / "checkpoint.pth", weights_only=True)["model"].keys() == learnt


def test_the_loss_is_what_the_recogniser_gives_the_transcripts(corpus, lips, tmp_path):
    args = arguments(corpus, lips, tmp_path, trained=["lips"])
    (batch,) = batches(args, "valid")
    loss, _, count = WhisperTask.build_model(args).eval()(**batch)
    recogniser, forced = load(lips), []
    for sentence in tiny.SENTENCES:
        kv, tokens = recogniser.encode([clip(sentence)])[0], recogniser.tokens
        forced += score(recogniser.engine, kv, 0, tokens.start("en"), [tokens.encode(f" {sentence}")])[0]
    assert count == len(forced)
    assert loss.item() == pytest.approx(-np.mean(forced), rel=0.03)


def test_the_control_is_blind_and_trained_in_the_same_noise(corpus, audio, tmp_path):
    changes = LIPS | {"noise_conf": NOISE, "distortion_conf": {"eta": 50, "mu": 40, "streams": "video"}}
    seeing, blind = (batches(arguments(corpus, audio, tmp_path, blank_video=each, **changes)) for each in (False, True))
    assert all(torch.equal(one["speech"], other["speech"]) for one, other in zip(seeing, blind, strict=True))
    control = load(train(corpus, audio, tmp_path, blank_video=True, **changes))
    own, other, none = (
        clip("red green")._replace(lips=each) for each in (tiny.draw("red green"), tiny.draw("blue"), None)
    )
    assert (control.capabilities.streams, control.capabilities.crop) == (("audio",), None)
    seen = [control.search(control.encode([each])) for each in (own, other, none)]
    assert seen[0] == seen[1] == seen[2] != load(audio).decode([none])


def test_neither_the_cache_nor_resuming_changes_what_is_learnt(corpus, audio, tmp_path):
    changes = LIPS | {"noise_conf": NOISE, "noise_draws": 2, "model_conf": {"modality_dropout": {"audio": 0.3}}}
    changes |= {"gate_lr_factor": 5, "optim": "sgd", "optim_conf": {"lr": 0.1, "momentum": 0.9}}
    whole = trained_weights(train(corpus, audio, tmp_path / "whole", max_epoch=3, **changes))
    train(corpus, audio, tmp_path / "resumed", feature_cache_size=0, **changes)
    resumed = trained_weights(
        train(corpus, audio, tmp_path / "resumed", max_epoch=3, feature_cache_size=3000, **changes)
    )
    assert whole["parts.whisper.decoder.blocks.0.gated.lips.attn_gate"].abs() > 0.001
    torch.testing.assert_close(resumed, whole, atol=1e-4, rtol=0.01)


@pytest.mark.parametrize(("noise_draws", "most"), [(2, 2 * len(tiny.SENTENCES)), (None, None)])
def test_frozen_encoders_run_once_for_each_version_of_a_clip(corpus, audio, tmp_path, noise_draws, most):
    args = arguments(
        corpus, audio, tmp_path, **LIPS, noise_conf=ALL_NOISE, noise_draws=noise_draws, num_iters_per_epoch=8
    )
    model, heard, seen = WhisperTask.build_model(args), [], []
    model.parts.whisper.encoder.register_forward_hook(lambda _, given, __: heard.extend(given[0]))
    model.parts.lips.encoder.register_forward_hook(lambda _, __, features: seen.extend(features))
    shown = sum(len(batch["speech"]) for batch in batches(args) if model(**batch))
    assert len(seen) == len(tiny.SENTENCES)
    assert len(tiny.SENTENCES) < len(heard) <= most if most else len(heard) == shown


def test_the_cache_keeps_to_its_budget():
    cache, computed = FrozenOutputs(budget_bytes=50), []

    def compute(rows):
        computed.append(rows)
        return [torch.full([10], float(row)) for row in rows]

    for _ in range(2):
        assert [each[0] for each in cache.get([None, "a", "b", "c"], compute, torch.device("cpu"))] == [0, 1, 2, 3]
    assert computed == [[0, 1, 2, 3], [0, 3]] and cache.used_bytes == 40


def test_dropped_audio_is_not_heard_unless_there_is_no_face(corpus, lips, tmp_path):
    args = arguments(corpus, lips, tmp_path, trained=["lips"], model_conf={"modality_dropout": {"audio": 1}})
    model, (batch,) = WhisperTask.build_model(args), batches(args, "valid")
    batch["keys"] = [type(key)() for key in batch["keys"]]
    faceless = batch | {"present": batch["present"] & torch.tensor([True, False])}

    def hears(given):
        return model(**given)[0] != model(**given | {"speech": given["speech"].flip(0)})[0]

    model.train()
    assert not hears(batch) and hears(faceless)
    model.eval()
    assert hears(batch)


def test_the_gates_have_their_own_rate_under_any_schedule(corpus, audio, tmp_path):
    schedule = {"scheduler": "piecewiselinearwarmuplr", "num_iters_per_epoch": 1}
    schedule["scheduler_conf"] = {"warmup_steps_list": [0, 9], "warmup_lr_list": [0.001, 0.001]}
    weights = trained_weights(train(corpus, audio, tmp_path, **LIPS, **schedule, gate_lr_factor=30))
    # Adam's first step is as long as its rate.
    assert weights["parts.whisper.decoder.blocks.0.gated.lips.ff_gate"].abs().item() == pytest.approx(0.03, rel=0.01)


def test_a_slide_encoder_is_trained_on_top_of_the_lips(corpus, lips, tmp_path):
    both = train(corpus, lips, tmp_path, trained=["slides"], terms_conf={"rare_share": 1.0})
    assert {name.split(".")[1] for name in trained_weights(both)} == {"slides"}
    recogniser, one = load(both), drowned("red green")
    assert recogniser.capabilities.crop == tiny.CROP
    blank, shown = log_probs(recogniser, [one, one], [showing(), showing("blue")])
    assert blank == pytest.approx(log_probs(load(lips), [one])[0], abs=1e-5) != shown


def test_a_prompt_is_shown_and_not_learnt(corpus, start, tmp_path):
    terms = {"rare_share": 1.0, "wrong_share": 0, "shown_share": 1, "recased_share": 0}
    (batch,) = batches(arguments(corpus, start, tmp_path, prompt_share=1, terms_conf=terms), "valid")
    tokens = read_parts(start).tokens
    for text, targets in zip(batch["text"].tolist(), batch["targets"].tolist(), strict=True):
        said = tokens.decode(target for target in targets if target >= 0)
        prompt = tokens.decode(text[: text.index(tokens.start_of_transcript)])
        assert said.strip() in tiny.SENTENCES and all(word in prompt for word in said.split())


def test_a_transformers_folder_and_a_lip_reader_are_starts_too(corpus, tmp_path):
    write_tiny_whisper(tmp_path / "whisper", layers=1)
    shutil.copytree(LIP_READER, tmp_path / "reader")
    changes = {"trained": ["whisper", "lips"], "video_encoder": str(tmp_path / "reader"), "pad_to_30s": False}
    packed = train(corpus, tmp_path / "whisper", tmp_path, **changes, freeze_param=["parts.whisper.encoder"])
    assert {name.split(".")[2] for name in trained_weights(packed)} == {"decoder", "projection"}
    for source in ("whisper", "reader"):
        shutil.rmtree(tmp_path / source)
    recogniser = load(packed)
    assert not read_parts(packed).pad_to_30s
    assert recogniser.decode([clip("red")]) != recogniser.decode([clip("red")._replace(lips=None)])
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in packed.iterdir())


def test_what_whisper_cannot_take_is_listed(corpus, start, tmp_path, caplog):
    own = shutil.copytree(corpus, tmp_path / "corpus")
    with writing_shard(own / "crops/2.zip") as shard:
        shard.add("mute", tiny.draw("red"))
    examples = read_manifest(own / "examples.jsonl")
    first = examples[0]
    unfit = [replace(first, id="long", end=751), replace(first, id="wordy", text="red " * 50)]
    unfit.append(replace(first, id="mute", clip="mute"))
    copies = [replace(each, id=f"{each.id}b") for each in examples]
    write_manifest(own / "examples.jsonl", [*examples, *copies, *unfit])
    with caplog.at_level(logging.WARNING):
        shown = batches(arguments(own, start, tmp_path), "valid")
    assert sum(len(batch["speech"]) for batch in shown) == 16 and "3 of 19" in caplog.text
    assert read_table(tmp_path / "train/too_long.valid.txt").keys() == {"long", "wordy", "mute"}
    write_manifest(own / "examples.jsonl", [first, *unfit])
    with pytest.raises(UserError, match="3 of 4 valid examples"):
        batches(arguments(own, start, tmp_path), "valid")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trained": ["lips"]}, "name a video_encoder"),
        ({"trained": ["lips"], "video_encoder": "nowhere"}, "nowhere has no model.safetensors"),
        ({"trained": ["eyes"]}, "trained.0"),
        ({"blank_video": True}, "trained must have lips"),
        ({"language": "english"}, "no language 'english'"),
        ({"model_conf": {"modality_dropuot": {}}}, "modality_dropuot: unknown key"),
        ({"noise_conf": {"snr_db": [0]}}, "needs a share"),
        ({"freeze_param": ["encoder"]}, "freeze_param names encoder"),
        ({"batch_size": 4}, "Remove batch_size"),
    ],
)
def test_mistakes_get_a_message(corpus, start, tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        WhisperTask.build_model(arguments(corpus, start, tmp_path, **changes))


def test_the_control_has_the_settings_of_the_lips():
    config = {"max_epoch": 1, "phases": {"lips": {"after": "audio", "max_epoch": 5}, "slides": None}}
    kept = json.dumps(config)
    lips, control = (phase_config(config, name, "train.yaml") for name in ("lips", "blank_video"))
    assert lips == {"max_epoch": 5, "trained": ["lips"], "blank_video": False} == control | {"blank_video": False}
    assert control["blank_video"] and json.dumps(config) == kept
    assert [starts_from(config, name, "train.yaml") for name in PHASES] == [None, *["audio"] * 3, None, "lips"]
    with pytest.raises(UserError, match="blank_video trains as lips does"):
        phase_config({"phases": {"blank_video": {}}}, "lips", "train.yaml")

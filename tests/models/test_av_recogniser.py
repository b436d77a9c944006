import numpy as np
import pytest
import torch

from espnet_ext.augment.corruption import Corruption
from espnet_ext.errors import UserError
from espnet_ext.models import av_recogniser
from espnet_ext.models.streams import Streams, pad_batch, prepare, true_reliability
from espnet_ext.nets.avhubert import resnet
from espnet_ext.nets.avhubert.encoder import AUDIO, VIDEO
from tests import tiny_av

ATTACHMENTS = ["added", "prepended", "keys_values"]


def random_clip(frames, seed=0):
    random = np.random.default_rng([frames, seed])
    side = tiny_av.VIEW.size
    return Streams(
        random.integers(256, size=(frames, side, side, 1), dtype=np.uint8),
        random.normal(0, 0.1, 640 * frames).astype(np.float32),
        reliability=random.random((frames, 2)),
    )


def with_strong_prompts(**settings):
    model = tiny_av.build(settings)
    for bank in model.prompts.banks:
        torch.nn.init.normal_(bank.shared)
    return model


def encode(model, clip, **options):
    return model.encode_clips([clip], **options)[0].frames


@pytest.mark.parametrize("oracle", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        None,
        {"control": True},
        {"per_frame": False},
        {"estimator_cues": ["fine_cuts", "words"], "gate_cost": 0.1},
        *({"attachment": each} for each in ATTACHMENTS),
    ],
    ids=str,
)
def test_a_padded_batch_gives_what_its_clips_give_alone(settings, oracle):
    model = tiny_av.build() if settings is None else with_strong_prompts(**settings)
    clips = [
        random_clip(1),
        random_clip(23),
        random_clip(9)._replace(frames=None),
        random_clip(12)._replace(samples=None),
        random_clip(14)._replace(face_found=np.arange(14) < 6),
    ]
    for clip, together in zip(clips, model.encode_clips(clips, oracle), strict=True):
        (alone,) = model.encode_clips([clip], oracle)
        torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("oracle", [False, True])
def test_video_that_lags_is_moved_to_the_sound(monkeypatch, oracle):
    model = with_strong_prompts()
    features = model.extract_clips([random_clip(20), random_clip(14)])
    moved = {}
    for name in ("video", "picture_changes", "present", "reliability"):
        given = getattr(features, name)
        moved[name] = torch.zeros_like(given)
        moved[name][0, :17], moved[name][1, 4:14] = given[0, 3:], given[1, :10]
        if name in ("present", "reliability"):
            moved[name][..., AUDIO] = given[..., AUDIO]
    expected = model.encode_extracted(features._replace(**moved), oracle)
    monkeypatch.setattr(av_recogniser, "video_lags", lambda *_: torch.tensor([3, -4]))
    torch.testing.assert_close(model.encode_extracted(features, oracle), expected)


def test_a_long_clip_in_pieces_gives_the_same(monkeypatch):
    model, clip = tiny_av.build(), random_clip(30)
    whole = encode(model, clip)
    monkeypatch.setattr(resnet, "PIECE_FRAMES", 7)
    torch.testing.assert_close(encode(model, clip), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("missing", "projection"), [("samples", "audio_projection"), ("frames", "video_projection")])
def test_a_missing_stream_is_zeros_after_its_projection(missing, projection):
    model, clip = tiny_av.build(), random_clip(10)
    without = encode(model, clip._replace(**{missing: None}))
    assert not torch.allclose(encode(model, clip), without, atol=0.01)
    for parameter in getattr(model.encoder, projection).parameters():
        torch.nn.init.zeros_(parameter)
    torch.testing.assert_close(encode(model, clip), without)


def test_a_gap_without_a_face_is_missing_video_whatever_its_pixels():
    model = with_strong_prompts()
    clip = random_clip(20)._replace(face_found=np.arange(20) < 8)
    other = clip._replace(frames=np.concatenate([clip.frames[:8], random_clip(12).frames]))
    ours, theirs = model.encode_clips([clip, other])
    torch.testing.assert_close(ours, theirs)
    assert (ours.reliability[8:, VIDEO] == 0).all() and (ours.reliability[:8] > 0).all()
    no_face = clip._replace(face_found=np.zeros(20, bool))
    torch.testing.assert_close(encode(model, no_face), encode(model, clip._replace(frames=None)))
    with pytest.raises(UserError, match="neither sound nor a face"):
        model.encode_clips([clip, no_face._replace(samples=None)])


def test_shared_features_give_each_stream_alone():
    model, clip = with_strong_prompts(), random_clip(10)
    features = tiny_av.build().extract_clips([clip])
    for stream, alone in ((AUDIO, clip._replace(frames=None)), (VIDEO, clip._replace(samples=None))):
        torch.testing.assert_close(model.encode_extracted(features.only(stream)), model.encode_clips([alone]))


def test_every_layer_can_be_read_and_no_other():
    model, clip = tiny_av.build(), random_clip(10)
    outputs = []
    for layer in model.encoder.layers:
        layer.register_forward_hook(lambda _, given, result: outputs.extend([given[0][0], result[0]]))
    last = encode(model, clip)
    expected = [outputs[-4], outputs[-3], outputs[-1]]  # each stream is read alone first
    torch.testing.assert_close([encode(model, clip, layer=layer) for layer in range(3)], expected)
    torch.testing.assert_close(model.encoder.final_norm(expected[2].clone()), last)
    for layer in (99, 3, -1):
        with pytest.raises(UserError, match=f"no layer {layer}. Give 1 to 2"):
            encode(model, clip, layer=layer)


@pytest.mark.parametrize("attachment", ATTACHMENTS)
def test_only_the_oracle_reads_the_true_condition(attachment):
    model, clip = with_strong_prompts(attachment=attachment), random_clip(10)
    other = clip._replace(reliability=1 - clip.reliability)
    assert torch.equal(encode(model, clip), encode(model, other))
    assert not torch.allclose(encode(model, clip, oracle=True), encode(model, other, oracle=True), atol=1e-3)
    with pytest.raises(UserError, match="true reliability"):
        encode(model, clip._replace(reliability=None), oracle=True)


def test_the_control_knows_of_no_condition():
    model, clip = with_strong_prompts(control=True), random_clip(10)
    assert torch.equal(encode(model, clip), encode(model, clip, oracle=True))
    assert not torch.allclose(encode(model, clip), encode(tiny_av.build(), clip), atol=0.01)


def test_prompts_without_an_estimator_ask_for_the_oracle():
    with pytest.raises(UserError, match="without an estimator"):
        encode(tiny_av.build({"estimator_width": None}), random_clip(5))


def training_batch(clips):
    targets = {"text": torch.full((len(clips), 1), 2), "text_lengths": torch.ones(len(clips), dtype=torch.long)}
    return pad_batch([prepare(clip) for clip in clips]) | targets


def test_modality_dropout_has_its_shares_and_never_leaves_only_a_damaged_stream():
    model = tiny_av.build(model_conf={"modality_dropout": {"audio": 0.5, "video": 0.2}}).train()
    fuse, seen = model.encoder.fuse, []
    model.encoder.fuse = lambda audio, video, present: seen.append(present[:, 0]) or fuse(audio, video, present)
    intact = random_clip(2)._replace(reliability=None)
    damaged_video = intact._replace(reliability=np.array([[1, 1], [1, 0]]))
    model(**training_batch([intact] * 400 + [damaged_video] * 50 + [intact._replace(samples=None)] * 50))
    (present,) = seen
    assert present.any(dim=1).all()
    assert present[:400].float().mean(dim=0).tolist() == pytest.approx([0.5, 0.8], abs=0.06)
    assert present[400:450, AUDIO].all() and not present[400:450, VIDEO].all()


@pytest.mark.parametrize("attachment", ATTACHMENTS)
def test_every_prompt_weight_learns_and_no_other(attachment):
    model = tiny_av.build({"attachment": attachment, "gate_cost": 0}).train()
    model(**training_batch([random_clip(10, seed) for seed in range(8)]))[0].backward()
    for name, parameter in model.named_parameters():
        assert (parameter.grad is not None and bool(parameter.grad.any())) == name.startswith("prompts."), name


@pytest.mark.parametrize("missing", ["frames", "samples"])
def test_a_training_batch_without_a_stream_spoils_no_statistics(missing):
    model = tiny_av.build().train()
    clip = random_clip(10)._replace(reliability=np.zeros((10, 2)), **{missing: None})
    loss, stats, _ = model(**training_batch([clip]))
    loss.backward()
    assert stats["loss_frontend_ctc"] == 0
    assert all(each.isfinite().all() for each in (loss, *model.state_dict().values()))


@pytest.mark.parametrize("prompts", [None, {}])
def test_a_step_in_mixed_precision_has_finite_gradients(prompts):
    model = tiny_av.build(prompts).train()
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(**training_batch([random_clip(10), random_clip(6)._replace(frames=None)]))[0]
    loss.backward()
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    assert gradients and all(each.isfinite().all() for each in gradients)


def test_noise_leaves_the_speechs_share_of_the_power_and_other_damage_nothing():
    corruptions = [
        Corruption("audio", "replace", 0, 1),
        Corruption("video", "noise", 1, 2, 0.2),
        Corruption("audio", "babble", 0, 2),
    ]
    assert true_reliability(corruptions, 3).tolist() == [[0, 1], [0.5, 0], [1, 1]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder_conf": {"size": "huge"}}, "size must be one of base, large, small"),
        ({"encoder_conf": {"layers": 3}}, "layers: unknown key"),
        ({"encoder_conf": {"attention_heads": 5}}, "multiple of attention_heads"),
        ({"frontend_conf": {"stem_kernel": [4, 7, 7]}}, "must be odd"),
        ({"model_conf": {"modality_dropout": {"audio": 0.9}}}, "add up to 1"),
        ({"model_conf": {"prompts": {"rank": None}}}, "contrast_weight needs a rank"),
    ],
)
def test_a_mistake_in_the_config_is_named(changes, message):
    with pytest.raises(UserError, match=message):
        tiny_av.build(**changes)

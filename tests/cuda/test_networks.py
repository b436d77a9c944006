import pytest
import torch

from espnet_ext.models.streams import pad_batch, prepare
from espnet_ext.tasks.clips import Item, collate
from espnet_ext.tasks.lm import TokenLMTask
from tests import tiny
from tests.cuda.closeness import assert_close, assert_same_step
from tests.models.test_av_recogniser import ATTACHMENTS, random_clip, with_strong_prompts
from tests.tiny_av import build as build_av

pytestmark = pytest.mark.cuda

# ESPnet trains in float16 on a GPU that lacks bfloat16.
precisions = pytest.mark.parametrize("precision", [None, torch.bfloat16, torch.float16], ids=str)

SMALL = {"output_size": 16, "num_blocks": 2, "attention_heads": 2}
BRANCHES = SMALL | {"input_layer": "linear", "cgmlp_linear_units": 32, "cgmlp_conv_kernel": 5}
LIP_READERS = {
    "e_branchformer": {"encoder_conf": BRANCHES, "frontend_conf": {"stem_channels": 8, "channels": [8, 16]}},
    "branchformer": {"encoder_conf": BRANCHES},
    "conformer": {"encoder_conf": SMALL | {"input_layer": "linear", "linear_units": 32, "rel_pos_type": "latest"}},
    "auto_avsr_conformer": {
        "encoder_conf": SMALL | {"linear_units": 32},
        "frontend": "resnet18",
        "frontend_conf": {"channels": [8, 16]},
    },
}
PROMPTS = [
    None,
    {"control": True},
    {"per_frame": False},
    {"estimator_cues": ["fine_cuts", "words"], "gate_cost": 0.1},
    *({"attachment": each} for each in ATTACHMENTS),
]


def lip_batch():
    random = torch.Generator().manual_seed(0)
    clips = [torch.randint(256, (frames, 12, 12, 1), dtype=torch.uint8, generator=random) for frames in (15, 9, 4)]
    return collate([Item("", clip, clip.float().mean(dim=0), torch.tensor([2, 3])) for clip in clips])[1]


def av_clips():
    return [
        random_clip(23),
        random_clip(9)._replace(frames=None),
        random_clip(12)._replace(samples=None),
        random_clip(14)._replace(face_found=torch.arange(14).numpy() < 6),
    ]


def av_model(prompts):
    return build_av() if prompts is None else with_strong_prompts(**prompts)


@precisions
@pytest.mark.parametrize("encoder", LIP_READERS)
def test_a_lip_readers_step(encoder, precision):
    model = tiny.build(encoder=encoder, model_conf={"frontend_ctc_weight": 0.2}, **LIP_READERS[encoder])
    assert_same_step(model, lip_batch(), precision)


@precisions
def test_a_step_with_the_second_targets_and_the_reverse_decoder(precision):
    conf = {"reverse_decoder": {}, "audio_tokens": {"clusters": 4}, "pinyin": {}, "mirror_average": True}
    batch = lip_batch()
    batch |= {"audio_tokens": torch.arange(90).view(3, 30) % 4, "audio_tokens_lengths": 2 * batch["speech_lengths"]}
    batch |= {"pinyin": batch["text"], "pinyin_lengths": batch["text_lengths"]}
    assert_same_step(tiny.build(model_conf={"ctc_weight": 0.3, **conf}), batch, precision)


@precisions
def test_a_language_models_step(precision):
    batch = {"text": torch.tensor([[2, 3, 4], [4, 2, 0]]), "text_lengths": torch.tensor([3, 2])}
    assert_same_step(tiny.build(TokenLMTask), batch, precision)


@precisions
@pytest.mark.parametrize("prompts", PROMPTS, ids=str)
def test_av_huberts_step(prompts, precision):
    model = av_model(prompts)
    if model.prompts:
        model.prompts.train()  # cuDNN's LSTM has no gradient otherwise
    targets = {"text": torch.tensor([[2, 3], [4, -1], [3, 2], [2, -1]]), "text_lengths": torch.tensor([2, 1, 2, 1])}
    assert_same_step(model, pad_batch([prepare(clip) for clip in av_clips()]) | targets, precision)


@pytest.mark.parametrize("oracle", [False, True])
@pytest.mark.parametrize("prompts", PROMPTS, ids=str)
def test_av_huberts_encodings(prompts, oracle):
    model, clips = av_model(prompts), [*av_clips(), random_clip(1)]
    expected = model.encode_clips(clips, oracle)
    for found, on_cpu in zip(model.cuda().encode_clips(clips, oracle), expected, strict=True):
        assert_close(found.frames, on_cpu.frames)
        if on_cpu.reliability is not None:
            assert_close(found.reliability, on_cpu.reliability)

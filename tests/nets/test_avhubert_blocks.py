"""Each block of AV-HuBERT against an implementation that others wrote."""

import re

import numpy as np
import pytest
import python_speech_features
import torch
from espnet2.asr.encoder.avhubert_encoder import ResEncoder
from torch.nn.utils.rnn import pad_sequence
from transformers import Wav2Vec2Config
from transformers.models.m2m_100.modeling_m2m_100 import M2M100Config, M2M100Decoder
from transformers.models.wav2vec2.modeling_wav2vec2 import Wav2Vec2EncoderStableLayerNorm

from espnet_ext.nets.avhubert.decoder import AVHubertDecoder
from espnet_ext.nets.avhubert.encoder import AVHubertEncoder
from espnet_ext.nets.avhubert.filterbank import Filterbank
from espnet_ext.nets.avhubert.resnet import AVHubertResNet
from espnet_ext.nets.frontend import frame_mask
from tests.convert.av_hubert_files import stacked_filterbanks
from tests.convert.releases import random_weights

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(0, 3000, 8000)
SOUNDS = {
    "noise": NOISE,
    "faint noise": NOISE / 2000,
    "a loud vowel over a faint hiss": 20000 * np.sin(np.arange(8000) * 0.06) + NOISE / 300,
    "digital silence, then noise": NOISE * (np.arange(8000) > 3000),
}


def share_weights(theirs, ours, renamed):
    """Both get the same random weights. ``renamed`` has patterns in their names, and what we write instead."""
    weights = random_weights({name: weight.shape for name, weight in theirs.state_dict().items()})
    theirs.load_state_dict(weights)
    for old, new in renamed.items():
        weights = {re.sub(old, new, name): weight for name, weight in weights.items()}
    missing, unexpected = ours.load_state_dict(weights, strict=False)
    assert not unexpected
    theirs.eval()
    ours.eval()
    return {name.partition(".")[0] for name in missing}


@pytest.mark.parametrize("sound", SOUNDS)
@pytest.mark.parametrize("count", [1, 400, 401, 560, 7999])
def test_the_filterbank_is_that_of_python_speech_features(sound, count):
    samples = SOUNDS[sound][:count].astype(np.int16)
    found = Filterbank().log_energies(torch.from_numpy(samples / 32768)[None])[0]
    np.testing.assert_allclose(found, python_speech_features.logfbank(samples), atol=1e-3)


def test_a_batch_is_stacked_and_normalised_as_its_clips_are():
    lengths = [12, 1, 7, 10]
    clips = [sound[: 640 * frames].astype(np.int16) for sound, frames in zip(SOUNDS.values(), lengths, strict=True)]
    batch = pad_sequence([torch.from_numpy(clip / 32768) for clip in clips], batch_first=True)
    for found, clip, frames in zip(Filterbank()(batch, torch.tensor(lengths)), clips, lengths, strict=True):
        torch.testing.assert_close(found[:frames], stacked_filterbanks(clip, frames), atol=1e-3, rtol=0)


@torch.no_grad()
def test_the_position_convolution_and_layers_are_transformers_pre_norm_wav2vec2():
    sizes = {"hidden_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 40}
    theirs = Wav2Vec2EncoderStableLayerNorm(Wav2Vec2Config(**sizes, attn_implementation="eager"))
    ours = AVHubertEncoder(8, output_size=48, num_blocks=3, attention_heads=4, linear_units=40)
    renamed = {
        "pos_conv_embed.conv.": "position.",
        "parametrizations.weight.original0": "weight_g",
        "parametrizations.weight.original1": "weight_v",
        "attention.": "self_attn.",
        r"^layer_norm": "final_norm",
        r"\.layer_norm": ".self_attn_layer_norm",
        "feed_forward.intermediate_dense": "fc1",
        "feed_forward.output_dense": "fc2",
    }
    unshared = share_weights(theirs, ours, renamed)
    assert unshared == {"audio_projection", "video_projection", "fusion_norm", "fusion_projection"}
    frames, lengths = torch.randn(2, 150, 48, generator=torch.manual_seed(0)), torch.tensor([150, 31])
    inside = frame_mask(lengths, 150)
    expected = theirs(frames.clone(), attention_mask=inside).last_hidden_state
    torch.testing.assert_close(ours(frames, lengths)[0][inside], expected[inside], atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_video_trunk_is_espnets_resnet():
    theirs, ours = ResEncoder("prelu", None), AVHubertResNet(88, 1)
    stem = {"frontend3D.0": "stem", "frontend3D.1": "stem_norm", "frontend3D.2": "stem_activation"}
    assert not share_weights(theirs, ours, stem)
    clips = torch.randn(1, 6, 1, 88, 88, generator=torch.manual_seed(0))
    expected = theirs(clips.transpose(1, 2)).transpose(1, 2)
    torch.testing.assert_close(ours(clips, torch.tensor([6]))[0], expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_decoder_is_transformers_port_of_fairseqs():
    """M2M-100's decoder has the same design, once its embeddings are left unscaled."""
    sizes = {"vocab_size": 11, "d_model": 24, "decoder_layers": 2, "decoder_attention_heads": 3, "decoder_ffn_dim": 20}
    theirs = M2M100Decoder(M2M100Config(**sizes, scale_embedding=False, attn_implementation="eager"))
    ours = AVHubertDecoder(11, 24, num_blocks=2, attention_heads=3, linear_units=20)
    renamed = {
        "embed_tokens": "embed.0",
        "layers.": "decoders.",
        "self_attn_layer_norm": "norm1",
        "encoder_attn_layer_norm": "norm2",
        "final_layer_norm": "norm3",
        "layer_norm": "after_norm",
        "encoder_attn": "src_attn",
        "fc": "feed_forward.w_",
        **{f"{part}_proj": f"linear_{part}" for part in ("q", "k", "v", "out")},
    }
    assert share_weights(theirs, ours, renamed) == {"output_layer"}
    encoded, tokens = torch.randn(1, 5, 24, generator=torch.manual_seed(0)), torch.tensor([[2, 7, 4, 4, 10, 3]])
    expected = theirs(tokens, encoder_hidden_states=encoded).last_hidden_state @ theirs.embed_tokens.weight.T
    torch.testing.assert_close(ours(encoded, torch.tensor([5]), tokens, torch.tensor([6]))[0], expected)

"""Whisper's networks and their loading, against transformers' with random weights."""

import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

from espnet_ext.errors import ClipError, UserError
from espnet_ext.nets.whisper.attention import Memory
from espnet_ext.nets.whisper.loading import load_whisper
from tests.convert.releases import Calls
from tests.tiny_whisper import noise, open_gates, tiny_whisper, write_tiny_whisper

TOKENS = torch.tensor([[5, 9, 2, 7, 7, 1], [3, 3, 8, 1, 4, 6], [9, 8, 7, 6, 5, 4]])


def theirs(mels=80, decoder_layers=2):
    torch.manual_seed(0)
    sizes = {"d_model": 16, "encoder_layers": 2, "decoder_layers": decoder_layers, "vocab_size": 20}
    sizes |= {
        f"{part}_{key}": n for part in ("encoder", "decoder") for key, n in [("attention_heads", 2), ("ffn_dim", 24)]
    }
    special = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
    model = WhisperForConditionalGeneration(WhisperConfig(num_mel_bins=mels, **sizes, **special)).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # no norm or bias stays neutral
            parameter += 0.2 * torch.randn_like(parameter)
    return model


def hear(whisper, clips, pad_to_30s=False):
    waves = pad_sequence([torch.from_numpy(clip) for clip in clips], batch_first=True, padding_value=0.9)
    return whisper.encoder(*whisper.log_mel(waves, torch.tensor([len(clip) for clip in clips]), pad_to_30s))


@pytest.mark.parametrize("saved", ["whole", "like turbo, in shards of float16", "as a pickle"])
@torch.no_grad()
def test_shut_gates_give_the_logits_of_transformers(saved, tmp_path):
    model = theirs(128, 1) if "turbo" in saved else theirs()
    if "turbo" in saved:
        model.half().save_pretrained(tmp_path, max_shard_size="20KB")
        assert len(list(tmp_path.glob("*.safetensors"))) > 1
    elif saved == "whole":
        model.save_pretrained(tmp_path)
    else:
        model.config.save_pretrained(tmp_path)
        torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    whisper, clips = load_whisper(tmp_path, gated=["lips", "slides"]), noise(1.3)
    features = WhisperFeatureExtractor(model.config.num_mel_bins)(clips, sampling_rate=16000, return_tensors="pt")
    expected = model.float()(features.input_features, decoder_input_ids=TOKENS[:1]).logits

    audio, memory = hear(whisper, clips, pad_to_30s=True), Memory(torch.randn(1, 4, 16))
    logits = whisper.decoder(TOKENS[:1], audio, {"lips": memory, "slides": memory})
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)
    assert logits.equal(whisper.decoder(TOKENS[:1], audio))


@torch.no_grad()
def test_a_padded_batch_equals_its_clips_alone():
    whisper, clips, frames = open_gates(tiny_whisper(["lips"])), noise(0.51, 1.0, 0.001), [3, 7, 5]
    lips = [torch.randn(count, 32) for count in frames]
    padded = Memory.of(pad_sequence(lips, batch_first=True, padding_value=torch.nan), torch.tensor(frames))
    audio = hear(whisper, clips)
    assert audio.mask.sum(dim=1).tolist() == [26, 50, 1]
    for row, together in enumerate(whisper.decoder(TOKENS, audio, {"lips": padded})):
        alone = whisper.decoder(TOKENS[None, row, :4], hear(whisper, [clips[row]]), {"lips": Memory(lips[row][None])})
        torch.testing.assert_close(together[:4], alone[0], atol=1e-5, rtol=0)


def test_an_empty_memory_adds_nothing_and_spoils_no_gradient():
    whisper = open_gates(tiny_whisper(["lips", "slides"]))
    audio, lips = hear(whisper, noise(0.3, 0.3, 0.3)), Memory.of(torch.randn(3, 4, 32), torch.tensor([4, 0, 2]))
    logits = whisper.decoder(TOKENS, audio, {"lips": lips, "slides": Memory(torch.empty(3, 0, 32))})
    assert [row.equal(plain) for row, plain in zip(logits, whisper.decoder(TOKENS, audio), strict=True)] == [0, 1, 0]
    logits.square().sum().backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in whisper.gated_parameters("lips"))
    assert all(each.grad is None for each in whisper.gated_parameters("slides"))
    with pytest.raises(ValueError, match="no gated blocks for lip"):
        whisper.decoder(TOKENS, audio, {"lip": lips})


def test_a_clip_over_30_seconds_is_refused_and_not_cut():
    with pytest.raises(ClipError, match="30.01 s"):
        hear(tiny_whisper(), noise(30.01))


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def add_weight(folder, name):
    weights = {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}
    save_file(weights | {name: torch.ones(2)}, folder / "model.safetensors")


def swap_weights(folder, name, write):
    (folder / "model.safetensors").unlink()
    write(folder / name)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda at: change_config(at, model_type="bert"), "is not a Whisper"),
        (lambda at: change_config(at, d_model=None), "whole number for d_model"),
        (lambda at: change_config(at, decoder_attention_heads=4), "decoder_attention_heads is 4"),
        (lambda at: change_config(at, decoder_layers=3), "lack decoder.blocks.2"),
        (lambda at: change_config(at, vocab_size=9), "another shape for decoder.token_embedding"),
        (lambda at: add_weight(at, "lora_A.weight"), "lora_A.weight"),
        (lambda at: add_weight(at, "proj_out.weight"), "output layer apart"),
        (lambda at: (at / "model.safetensors").unlink(), "has no weights"),
        (lambda at: (at / "model.safetensors").write_text("version https://git-lfs"), "is damaged"),
        (
            lambda at: swap_weights(
                at,
                "model.safetensors.index.json",
                lambda path: path.write_text('{"weight_map": {"a": "2.safetensors"}}'),
            ),
            "lacks 2.safetensors",
        ),
        (
            lambda at: swap_weights(
                at, "pytorch_model.bin", lambda path: torch.save({"a": Calls(open, str(at / "ran"), "w")}, path)
            ),
            "holds more than tensors",
        ),
    ],
)
def test_a_faulty_folder_is_explained(damage, message, tmp_path):
    write_tiny_whisper(tmp_path, width=8)
    damage(tmp_path)
    with pytest.raises(UserError, match=message):
        load_whisper(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_mistyped_folder_is_explained(tmp_path):
    with pytest.raises(UserError, match="neither a folder here nor a model"):
        load_whisper(tmp_path / "absent")


def test_decoding_imports_nothing_slow(tmp_path):
    write_tiny_whisper(tmp_path)
    code = (
        "import sys; from espnet_ext.inference.whisper import engine, forced, search, word_times\n"
        "engine.Engine.load(sys.argv[1]); print(*{'espnet2', 'transformers', 'torch._dynamo'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split() == []

"""Reading a Whisper that transformers saved, from a folder or the hub. No code in its files is run."""

import pickle
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json
from espnet_ext.nets.whisper.folders import CONFIG, weight_files, whisper_folder
from espnet_ext.nets.whisper.network import Whisper
from espnet_ext.nets.whisper.sizes import WhisperSizes

__all__ = ["load_whisper", "read_sizes", "whisper_folder"]

SIZE_KEYS = {
    "mels": "num_mel_bins",
    "width": "d_model",
    "heads": "encoder_attention_heads",
    "hidden": "encoder_ffn_dim",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "vocabulary": "vocab_size",
    "audio_positions": "max_source_positions",
    "text_positions": "max_target_positions",
}
# From the names of transformers to OpenAI's, in this order.
_RENAMINGS = (
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    (r"\.embed_positions\.weight", ".positional_embedding"),
    (r"\.embed_tokens\.", ".token_embedding."),
    (r"^encoder\.layer_norm\.", "encoder.ln_post."),
    (r"^decoder\.layer_norm\.", "decoder.ln."),
    (r"\.final_layer_norm\.", ".mlp_ln."),
    (r"_layer_norm\.", "_ln."),
    (r"\.self_attn", ".attn"),
    (r"\.encoder_attn", ".cross_attn"),
    (r"\.q_proj\.", ".query."),
    (r"\.k_proj\.", ".key."),
    (r"\.v_proj\.", ".value."),
    (r"\.out_proj\.", ".out."),
    (r"\.fc1\.", ".mlp.0."),
    (r"\.fc2\.", ".mlp.2."),
)
_EMBEDDING, _OUTPUT = "decoder.token_embedding.weight", "proj_out.weight"


def read_sizes(folder: Path) -> WhisperSizes:
    config = read_json(folder / CONFIG)
    if missing := [key for key in SIZE_KEYS.values() if not isinstance(config.get(key), int)]:
        raise UserError(f"{folder / CONFIG} must give a whole number for {name_some(missing)}.")
    sizes = WhisperSizes(**{ours: config[theirs] for ours, theirs in SIZE_KEYS.items()})
    as_in_whisper = {
        "decoder_attention_heads": sizes.heads,
        "decoder_ffn_dim": sizes.hidden,
        "activation_function": "gelu",
    }
    for key, expected in as_in_whisper.items():
        if config.get(key, expected) != expected:
            raise UserError(f"{folder / CONFIG}: {key} is {config[key]}, and only {expected} is supported.")
    return sizes


def load_whisper(name: str | Path, gated: Sequence[str] = (), to_decode: bool = False) -> Whisper:
    """In float32 on the CPU, with new gated blocks whose gates are shut.

    With ``to_decode``, the blocks' matrices stay as the file has them, for an ``Engine`` to convert one at a time.
    """
    folder = whisper_folder(name)
    with torch.device("meta"):
        whisper = Whisper(read_sizes(folder))
    weights = {_our_name(key): value for file in weight_files(folder) for key, value in _read_weights(file).items()}
    if (output := weights.pop(_OUTPUT, None)) is not None and not weights.setdefault(_EMBEDDING, output).equal(output):
        raise UserError(f"{folder} has an output layer apart from its token embedding, which Whisper does not have.")
    shapes = {key: value.shape for key, value in whisper.state_dict().items()}
    faults = {
        "lack": [key for key in shapes if key not in weights],
        "have no place for": [key for key in weights if key not in shapes],
        "have another shape for": [key for key in shapes if key in weights and weights[key].shape != shapes[key]],
    }
    for fault, keys in faults.items():
        if keys:
            raise UserError(
                f"The weights in {folder} do not fit its {CONFIG}: they {fault} {name_some(keys, 3)}. "
                "Give a whole Whisper, with any adapter merged into it."
            )
    kept = {key for key, value in weights.items() if to_decode and ".blocks." in key and value.dim() == 2}
    whisper.load_state_dict({key: each if key in kept else each.float() for key, each in weights.items()}, assign=True)
    for each in gated:
        whisper.decoder.add_gated(each)
    return whisper.eval()


def _our_name(key: str) -> str:
    for theirs, ours in _RENAMINGS:
        key = re.sub(theirs, ours, key)
    return key


def _read_weights(file: Path) -> dict[str, torch.Tensor]:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        return torch.load(file, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, OSError, EOFError):
        raise UserError(f"{file} is damaged, or holds more than tensors. Fetch or copy it again.") from None

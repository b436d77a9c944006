"""A Whisper and its additions in a folder: one safetensors file with their layout, and Whisper's tokens."""

import hashlib
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file

from espnet_ext.config import parse_settings
from espnet_ext.errors import UserError
from espnet_ext.files import read_text
from espnet_ext.models.whisper_parts import LIPS, Layout, LipsBranch, SlidesBranch, WhisperParts
from espnet_ext.nets.whisper.folders import whisper_folder
from espnet_ext.nets.whisper.loading import load_whisper, read_sizes
from espnet_ext.nets.whisper.network import Whisper
from espnet_ext.tasks.file_names import WHISPER_WEIGHTS
from espnet_ext.tasks.tensor_file import as_metadata, check_fit, open_tensors
from espnet_ext.text.whisper_tokens import TOKENIZER, WhisperTokens


def find_parts(source: str | Path) -> Path:
    """The folder of a packed Whisper, or of one that transformers saved, which may be given by its hub name."""
    return Path(source) if (Path(source) / WHISPER_WEIGHTS).is_file() else whisper_folder(source)


def _tokens_digest(folder: Path) -> str:
    return hashlib.sha256(read_text(folder / TOKENIZER).encode()).hexdigest()[:16]


def write_parts(folder: Path, parts: WhisperParts) -> None:
    parts.tokens.write(folder)
    tensors = {name: tensor.contiguous() for name, tensor in parts.state_dict().items()}
    about = {"layout": parts.layout.model_dump(mode="json"), "tokens": _tokens_digest(folder)}
    save_file(tensors, folder / WHISPER_WEIGHTS, as_metadata(about))
    shutil.copymode(folder / TOKENIZER, folder / WHISPER_WEIGHTS)  # the library lets only the owner read


def read_layout(folder: Path) -> Layout:
    if not (path := folder / WHISPER_WEIGHTS).is_file():
        return Layout(sizes=read_sizes(folder))
    with open_tensors(path) as (_, about):
        return parse_settings(Layout, about["layout"], path)


def read_parts(folder: Path, to_decode: bool = False) -> WhisperParts:
    """From either kind of folder, on the CPU and in evaluation mode. It is float32, but see ``load_whisper``."""
    tokens = WhisperTokens.read(folder)
    if not (path := folder / WHISPER_WEIGHTS).is_file():
        return WhisperParts(load_whisper(folder, to_decode=to_decode), tokens).eval()
    with open_tensors(path) as (file, about):
        tensors, digest = file.get_tensors(), about["tokens"]
    if digest != _tokens_digest(folder):
        raise UserError(f"{path} was trained with other tokens than {folder / TOKENIZER}. Copy the model again.")
    parts = _build(read_layout(folder), tokens, path)
    expected = parts.state_dict()
    check_fit(tensors, expected, path)
    parts.load_state_dict({name: tensor.to(expected[name].dtype) for name, tensor in tensors.items()}, assign=True)
    return parts.eval()


def _build(layout: Layout, tokens: WhisperTokens, origin: Path) -> WhisperParts:
    with torch.device("meta"):
        parts = WhisperParts(Whisper(layout.sizes, [LIPS] if layout.lips else []), tokens, layout.pad_to_30s)
    if layout.lips:
        from espnet_ext.tasks.video_encoder import build_video_encoder  # ESPnet takes seconds to import

        encoder = build_video_encoder(layout.lips.video_encoder, origin)
        parts.lips = LipsBranch(encoder, layout.sizes.width, layout.lips.blank, layout.lips.dual)
    if layout.slides:
        try:
            parts.slides = SlidesBranch(layout.slides, layout.sizes.width)
        except (TypeError, ValueError) as error:
            raise UserError(f"{origin}: {error}. If its slide encoder is a plugin, install that.") from None
    return parts

"""From a checkpoint of Whisper-Flamingo, or of the Whisper that it fine-tunes on audio first, to a packed model."""

import re
from pathlib import Path

import torch

from espnet_ext.convert.av_hubert import CROP
from espnet_ext.convert.av_hubert_layout import AVHubertLayout
from espnet_ext.convert.checkpoint import Checkpoint, count_blocks, size_of
from espnet_ext.convert.fairseq_file import FairseqFile
from espnet_ext.convert.mapping import Account, take_weights
from espnet_ext.errors import UserError
from espnet_ext.inference.packed import WhisperDescription, WhisperSearch
from espnet_ext.inference.whisper.packing import pack_whisper
from espnet_ext.models.whisper_parts import LIPS, LipsBranch, WhisperParts
from espnet_ext.nets.whisper.folders import whisper_folder
from espnet_ext.nets.whisper.loading import read_sizes
from espnet_ext.nets.whisper.network import Whisper
from espnet_ext.nets.whisper.sizes import WhisperSizes
from espnet_ext.tasks.video_encoder import build_video_encoder
from espnet_ext.text.whisper_tokens import WhisperTokens

SEARCH = WhisperSearch(beam_size=15)  # the paper's
_HEAD_WIDTH = 64  # in every size of Whisper and of AV-HuBERT; no weight shows it
_SIZE_NAMES = {384: "tiny", 512: "base", 768: "small", 1024: "medium", 1280: "large-v2"}
_ENGLISH_VOCABULARY, _LARGE_V3_VOCABULARY = 51864, 51866
_VIDEO_MODEL, _INSIDE_FINETUNED = "encoder.video_model.", "w2v_model."
_SCALE = "encoder.video_projection_scalar"
_READER = "lips.encoder.reader."
# From our names to theirs, in this order.
_RENAMINGS = (
    (r"^whisper\.", ""),
    (rf"\.gated\.{LIPS}\.attn(\.|_ln\.)", r".gated_x_attn\1"),
    (rf"\.gated\.{LIPS}\.", "."),
    (r"^lips\.projection\.linear\.", "encoder.video_projection."),
    (r"^lips\.projection\.scale$", _SCALE),
)


def convert(checkpoint: Checkpoint, original: str | None, folder: Path) -> Account:
    """Write the model, in place of any ``folder`` there is. The tokens come from the Whisper ``original``."""
    sizes = _sizes(checkpoint)
    original = original or _original_name(sizes, checkpoint.path)
    tokens = _read_tokens(original, sizes, checkpoint.path)
    start, video = _video_layout(checkpoint)
    with torch.device("meta"):
        lips = LipsBranch(build_video_encoder(video.architecture(), checkpoint.path), sizes.width) if video else None
        parts = WhisperParts(Whisper(sizes, [LIPS] if lips else []), tokens, pad_to_30s=False, lips=lips)

    def released_name(name: str) -> str:
        if video and name.startswith(_READER):
            return start + video.released_name(name.removeprefix(_READER))
        for ours, theirs in _RENAMINGS:
            name = re.sub(ours, theirs, name)
        return name

    by_reason = video.dropped_weights() if video else {}
    dropped = {reason: [start + name for name in names] for reason, names in by_reason.items()}
    unused = [name for names in dropped.values() for name in names]
    # The earliest releases have no scale, and their own scripts then leave it at 1.
    tensors = ({_SCALE: torch.ones(())} if lips else {}) | checkpoint.tensors
    taken = take_weights(Checkpoint(checkpoint.path, tensors, []), parts.state_dict(), released_name, unused)
    parts.load_state_dict(taken, assign=True)
    pack_whisper(folder, parts, WhisperDescription(crop=CROP if lips else None, language="en", search=SEARCH))

    dropped["Lightning's training state"] = checkpoint.training_state
    reads = "audio and lips" if lips else "audio alone"
    result = f"a Whisper that reads {reads}, with the tokens of {original}. It writes English unless given --language"
    return Account(len(checkpoint.tensors) - len(unused), dropped, None, result)


def _heads(width: int, network: str, path: Path) -> int:
    if width % _HEAD_WIDTH:
        raise UserError(
            f"{path} has {network} of width {width}, which does not divide into heads of {_HEAD_WIDTH}. "
            "Only the releases' own network can be converted."
        )
    return width // _HEAD_WIDTH


def _sizes(checkpoint: Checkpoint) -> WhisperSizes:
    width = size_of(checkpoint, "encoder.conv1.weight")
    return WhisperSizes(
        mels=size_of(checkpoint, "encoder.conv1.weight", axis=1),
        width=width,
        heads=_heads(width, "a Whisper", checkpoint.path),
        hidden=size_of(checkpoint, "encoder.blocks.0.mlp.0.weight"),
        encoder_layers=count_blocks(checkpoint, "encoder.blocks."),
        decoder_layers=count_blocks(checkpoint, "decoder.blocks."),
        vocabulary=size_of(checkpoint, "decoder.token_embedding.weight"),
        audio_positions=size_of(checkpoint, "encoder.positional_embedding"),
        text_positions=size_of(checkpoint, "decoder.positional_embedding"),
    )


def _original_name(sizes: WhisperSizes, path: Path) -> str:
    if sizes.width not in _SIZE_NAMES:
        raise UserError(f"{path} has none of Whisper's sizes. Name the model that it started from with --whisper.")
    if sizes.vocabulary == _LARGE_V3_VOCABULARY:
        return "openai/whisper-large-v3" + ("-turbo" if sizes.decoder_layers < sizes.encoder_layers else "")
    return f"openai/whisper-{_SIZE_NAMES[sizes.width]}" + (".en" if sizes.vocabulary == _ENGLISH_VOCABULARY else "")


def _read_tokens(original: str, sizes: WhisperSizes, path: Path) -> WhisperTokens:
    try:
        folder = whisper_folder(original, weights=False)
    except UserError as error:
        raise UserError(f"{path} holds no tokens, so they are taken from --whisper {original}. {error}") from None
    theirs = read_sizes(folder)
    if (theirs.vocabulary, theirs.width) != (sizes.vocabulary, sizes.width):
        raise UserError(
            f"{path} has {sizes.vocabulary} tokens and width {sizes.width}, but {original} has {theirs.vocabulary} "
            f"and {theirs.width}. Name the model that it started from with --whisper."
        )
    return WhisperTokens.read(folder)


def _video_layout(checkpoint: Checkpoint) -> tuple[str, AVHubertLayout | None]:
    """What the names of the AV-HuBERT inside start with, and that network as if it had a file of its own."""
    finetuned = any(name.startswith(_VIDEO_MODEL + _INSIDE_FINETUNED) for name in checkpoint.tensors)
    start = _VIDEO_MODEL + (_INSIDE_FINETUNED if finetuned else "")
    inside = {name.removeprefix(start): value for name, value in checkpoint.tensors.items() if name.startswith(start)}
    if not inside:
        return start, None
    heads = _heads(size_of(checkpoint, f"{start}post_extract_proj.weight"), "an AV-HuBERT", checkpoint.path)
    # The file keeps none of AV-HuBERT's settings. These are the same in all of its releases.
    settings = {"model": {"layer_norm_first": True, "encoder_attention_heads": heads}, "task": {"normalize": True}}
    return start, AVHubertLayout(FairseqFile(Checkpoint(checkpoint.path, inside, []), {"cfg": settings}), False)

"""Whisper's video encoder, from a packed lip reader or AV-HuBERT."""

from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from espnet_ext.config import parse_settings
from espnet_ext.errors import UserError
from espnet_ext.lips.view import View
from espnet_ext.models.av_recogniser import AVRecogniser
from espnet_ext.models.video_encoder import VideoEncoder
from espnet_ext.tasks.arguments import blaming, parse_arguments
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.file_names import WEIGHTS
from espnet_ext.tasks.plugins import TABLES
from espnet_ext.tasks.tensor_file import check_fit
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.tasks.weights import Weights

_PARTS = ("frontend", "normalize", "preencoder", "encoder", "postencoder")
_KEPT_KEYS = ("model", "view_conf", *_PARTS, *(f"{part}_conf" for part in _PARTS))
# Of model_conf, only the normalisation and a plugin's own settings can change what the encoder gives.
_STOCK_SETTINGS = {name for kind in AVRecogniser.__mro__[:-1] for name in signature(kind).parameters}
# ESPnet warns of a model without one.
_UNUSED_DECODER = {"decoder": "transformer", "decoder_conf": {"attention_heads": 1, "linear_units": 1, "num_blocks": 1}}
# An encoder that is conditioned on its own CTC output keeps that layer, which is as wide as the token list.
_CONDITIONING, _TOKEN_COUNT, _FEWEST_TOKENS = "encoder.conditioning_layer.weight", "token_count", 3


def build_video_encoder(architecture: Mapping[str, Any], origin: object) -> VideoEncoder:
    """With random weights. ``architecture`` is that of a whole model's ``Weights``, or of another video encoder."""
    with blaming(str(origin)):
        config = {key: architecture[key] for key in _KEPT_KEYS if key in architecture}
        settings = dict(architecture.get("model_conf", {}))
        own = {key: value for key, value in settings.items() if key not in _STOCK_SETTINGS}
        config["model_conf"] = {"normalisation": settings.get("normalisation"), **own}
        tokens = {_TOKEN_COUNT: architecture[_TOKEN_COUNT]} if _TOKEN_COUNT in architecture else {}
        task = (
            AVSRTask if issubclass(TABLES["model"].classes.get(config.get("model"), object), AVRecogniser) else VSRTask
        )
        args = parse_arguments(task, config | _UNUSED_DECODER, [], "the video encoder")
        args.token_list = list(map(str, range(tokens.get(_TOKEN_COUNT, _FEWEST_TOKENS))))
        args.model_conf["ctc_weight"] = 0.5
        reader = task.build_model(args)
    reader.decoder = None
    if not tokens:
        reader.ctc = None
    return VideoEncoder(reader, parse_settings(View, args.view_conf, origin), config | tokens)


def read_reader_weights(folder: Path) -> Weights:
    if not (folder / WEIGHTS).is_file():
        raise UserError(
            f"The video encoder {folder} has no {WEIGHTS}. Give the folder of a packed avsr1 or vsr1 model, "
            "such as exp/best, or of an AV-HuBERT from 'avsr convert'."
        )
    return Weights.read(folder / WEIGHTS)


def load_video_encoder(folder: Path) -> VideoEncoder:
    """Without the model's decoder, and without PCD's prompts, which serve to weigh two streams."""
    stored = read_reader_weights(folder)
    tokens = {_TOKEN_COUNT: stored.tensors[_CONDITIONING].size(1)} if _CONDITIONING in stored.tensors else {}
    encoder = build_video_encoder(stored.architecture | tokens, stored.origin)
    expected = encoder.reader.state_dict()
    parts = {name.partition(".")[0] for name in expected}
    tensors = {name: tensor for name, tensor in stored.tensors.items() if name.partition(".")[0] in parts}
    check_fit(tensors, expected, stored.origin)
    encoder.reader.load_state_dict(tensors)
    return encoder

"""Writing a packed Whisper: a folder with all that decoding needs, and no path or hub name."""

import argparse
from pathlib import Path

import torch

from espnet_ext.config import parse_settings
from espnet_ext.files import read_json, replacing, write_json
from espnet_ext.inference.packed import DESCRIPTION, WhisperDescription, read_whisper
from espnet_ext.inference.settings import WhisperSearch
from espnet_ext.lips.settings import CropSettings
from espnet_ext.models.whisper_parts import WhisperParts
from espnet_ext.tasks.whisper_weights import find_parts, write_parts


def pack_whisper(folder: Path, parts: WhisperParts, description: WhisperDescription) -> None:
    """In place of any ``folder`` there is."""
    with replacing(folder) as scratch:
        scratch.mkdir()
        write_json(scratch / DESCRIPTION, description.model_dump(mode="json"))
        write_parts(scratch, parts)


def pack_trained(folder: Path, args: argparse.Namespace, checkpoint: Path) -> None:
    """Joins a checkpoint of ``WhisperTask``, which has only the trained weights, to the frozen ones."""
    from espnet_ext.tasks.whisper import WhisperTask  # ESPnet takes seconds to import

    model = WhisperTask.build_model(args)
    model.load_state_dict(torch.load(checkpoint, map_location="cpu", weights_only=True))
    start = read_whisper(find_parts(args.init_from))
    crop = start.crop
    if "lips" in args.trained:
        settings = Path(args.train_crops[0]) / "settings.json"
        crop = None if args.blank_video else parse_settings(CropSettings, read_json(settings), settings)
    search = WhisperSearch(beam_size=start.search.beam_size, length_penalty=start.search.length_penalty)
    pack_whisper(folder, model.parts, WhisperDescription(crop=crop, language=args.language, search=search))

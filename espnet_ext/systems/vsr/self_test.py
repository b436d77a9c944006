"""For `avsr doctor`: the recipes' own training jobs and search, with the smallest networks, on two clips of noise."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from espnet_ext.augment.manifest import list_examples, write_manifest
from espnet_ext.datadir.tables import write_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.files import write_json
from espnet_ext.inference.model import Clip
from espnet_ext.inference.networks import LipReaderModel
from espnet_ext.inference.packed import Description
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.store import writing_shard
from espnet_ext.systems.vsr.training_jobs import lm_job, system_job
from espnet_ext.text.tokens import TokenSettings, learn_tokens

_TEXTS = {"first": "yes no", "second": "no"}
_FRAMES, _SIDE = 10, 48
_ONE_STEP = {"max_epoch": 1, "num_iters_per_epoch": 1, "keep_nbest_models": 1, "num_workers": 0}
_BLOCK = {"attention_heads": 1, "linear_units": 8, "num_blocks": 1}
_LIP_READER = {
    "view_conf": {"crop": _SIDE, "scale": 0.25},
    "frontend_conf": {"stem_channels": 4, "channels": [4], "projection": 8},
    "encoder": "transformer",
    "encoder_conf": _BLOCK | {"output_size": 8, "input_layer": "linear"},
    "decoder": "transformer",
    "decoder_conf": _BLOCK,
    "batch_bins": len(_TEXTS) * _FRAMES,
}
_LM = {"lm_conf": {"pos_enc": "sinusoidal", "embed_unit": 8, "att_unit": 8, "head": 1, "unit": 8, "layer": 1}}


def train_and_search(folder: Path) -> None:
    pixels = np.random.default_rng(0).integers(256, size=(_FRAMES, _SIDE, _SIDE, 3), dtype=np.uint8)
    lips, tokens = Lips(pixels, np.ones(_FRAMES, bool)), learn_tokens(list(_TEXTS.values()), TokenSettings(type="word"))
    crops, manifest, text = folder / "crops", folder / "examples.jsonl", folder / "text"
    with writing_shard(crops / "1.zip") as shard:
        for key in _TEXTS:
            shard.add(key, lips)
    crop = CropSettings(source="mouth", mouth_view=_SIDE)
    write_json(crops / "settings.json", crop.model_dump())
    utterances = [Utterance(key, "speaker", None, sentence) for key, sentence in _TEXTS.items()]
    write_manifest(manifest, list_examples(utterances, dict.fromkeys(_TEXTS, _FRAMES), [1.0]))
    write_table(text, _TEXTS)
    tokens.save(folder / "tokens")

    def arguments(config: dict[str, Any], weights: Path) -> tuple[dict[str, Any], str, str, str, Any, int]:
        setup = {"config": config | _ONE_STEP, "words": [], "origin": __spec__.name}
        return setup, "noise", str(weights), str(folder / "tokens"), tokens.type, 0

    lm, reader = folder / "lm/model.safetensors", folder / "reader/model.safetensors"
    lm_job(*arguments(_LM, lm), train_texts=[str(text)], valid_text=str(text), more_text=None)
    examples: dict[str, Any] = {
        f"{use}_{kind}": [str(path)]
        for use in ("train", "valid")
        for kind, path in (("manifest", manifest), ("crops", crops))
    }
    system_job(*arguments(_LIP_READER, reader), start=None, **examples)
    description = Description(crop=crop, token_type=tokens.type, search=SearchSettings(beam_size=2, lm_weight=0.5))
    LipReaderModel(description, tokens, reader, lm, "cpu").decode([Clip(lips=lips)])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        train_and_search(Path(scratch))

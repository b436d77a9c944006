"""A generated corpus of crops and a network so small that tests can train it in seconds.

Each word is a bright bar at a height of its own.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from espnet_ext.augment.manifest import list_examples, write_manifest
from espnet_ext.datadir.utterance import Utterance, Word
from espnet_ext.files import write_json
from espnet_ext.inference.model import Clip
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.store import writing_shard
from espnet_ext.systems.vsr.training_jobs import system_job
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.lm import TokenLMTask
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.text.tokens import TokenSettings, learn_tokens

WORDS = ["red", "green", "blue"]
SENTENCES = [
    "red green",
    "green red",
    "blue red green",
    "green blue",
    "red blue red",
    "blue green blue",
    "red",
    "green red blue",
]
TOKENS = learn_tokens(SENTENCES, TokenSettings(type="word"))
SIDE, WORD_FRAMES = 48, 5
CROP = CropSettings(source="mouth", mouth_view=SIDE)

CONFIG = {
    "view_conf": {"crop": SIDE, "scale": 0.25, "colour": False},
    "frontend_conf": {"stem_channels": 4, "channels": [8], "downsample": "stride", "projection": 16},
    "encoder": "transformer",
    "encoder_conf": {
        "output_size": 16,
        "attention_heads": 2,
        "num_blocks": 1,
        "linear_units": 32,
        "input_layer": "linear",
    },
    "decoder": "transformer",
    "decoder_conf": {"attention_heads": 2, "linear_units": 32, "num_blocks": 1},
    "model_conf": {"ctc_weight": 0.5, "augmentation": {"rotation_degrees": 3, "brightness": 0.05}},
    "batch_bins": 80,
    "num_iters_per_epoch": 4,
    "max_epoch": 2,
    "optim": "adam",
    "optim_conf": {"lr": 0.01},
    "keep_nbest_models": 2,
    "num_workers": 0,
}
LM_CONFIG = {
    "lm_conf": {"pos_enc": "sinusoidal", "embed_unit": 8, "att_unit": 8, "head": 2, "unit": 16, "layer": 1},
    "batch_size": 4,
    "max_epoch": 2,
    "keep_nbest_models": 1,
    "num_workers": 0,
}


def draw(sentence):
    frames = np.full((len(sentence.split()), WORD_FRAMES, SIDE, SIDE, 3), 60, np.uint8)
    for word, pictures in zip(sentence.split(), frames, strict=True):
        top = 4 + 16 * WORDS.index(word)
        pictures[1:-1, top : top + 8] = 220
    return Lips(np.concatenate(frames), np.ones(len(frames) * WORD_FRAMES, bool))


def encode(model, lips, samples=None):
    """A loaded model's encoder output for one clip."""
    return model.encode([Clip(samples, lips)])[0].frames


def build(task=VSRTask, tokens=TOKENS, **changes):
    """An untrained network, with the same weights on every call."""
    config = (CONFIG if task is VSRTask else LM_CONFIG) | changes | {"token_list": list(tokens.symbols)}
    torch.manual_seed(0)
    return task.build_model(parse_arguments(task, config, [], "the test's config")).eval()


def build_lm():
    return build(TokenLMTask).lm


@dataclass(frozen=True)
class Corpus:
    folder: Path

    @classmethod
    def write(cls, folder, tokens=TOKENS, speeds=(1.0,)):
        utterances, frame_counts = [], {}
        with writing_shard(folder / "crops/1.zip") as shard:
            for number, sentence in enumerate(SENTENCES):
                words = [Word(word, place / 5, (place + 1) / 5) for place, word in enumerate(sentence.split())]
                utterances.append(Utterance(f"u{number}", "s", Path("unused.mp4"), sentence, words=tuple(words)))
                frame_counts[f"u{number}"] = len(words) * WORD_FRAMES
                shard.add(f"u{number}", draw(sentence))
        write_json(folder / "crops/settings.json", CROP.model_dump())
        (folder / "crops/digest").write_text("tiny")
        write_manifest(folder / "examples.jsonl", list_examples(utterances, frame_counts, speeds))
        tokens.save(folder / "tokens")
        return cls(folder)

    def job_arguments(self, system, start=None, token_type="word", **changes):
        return {
            "setup": {"config": CONFIG | changes, "words": [], "origin": "the test's config"},
            "data": "tiny",
            "weights": str(system / "model.safetensors"),
            "token_dir": str(self.folder / "tokens"),
            "token_type": token_type,
            "ngpu": 0,
            "start": start and str(start),
            **{f"{mode}_manifest": [str(self.folder / "examples.jsonl")] for mode in ("train", "valid")},
            **{f"{mode}_crops": [str(self.folder / "crops")] for mode in ("train", "valid")},
        }

    def train(self, system, **changes):
        """Returns the file of the weights."""
        system_job(**self.job_arguments(system, **changes))
        return system / "model.safetensors"

"""The corpus of ``tiny`` with sound, in which each word is also a tone of its own, and a tiny AV-HuBERT."""

from pathlib import Path

import numpy as np
import torch

from espnet_ext.config import merged
from espnet_ext.lips.store import writing_shard
from espnet_ext.lips.view import View
from espnet_ext.models.streams import Streams
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.avsr import AVSRTask
from espnet_ext.tasks.weights import Weights
from tests import tiny

CONFIG = tiny.CONFIG | {
    "view_conf": {"crop": tiny.SIDE, "margin": 2, "scale": 0.25, "colour": False},
    "frontend_conf": {"size": "small", "stem_channels": 4, "stem_stride": 2, "channels": [8], "projection": 16},
    "encoder": "av_hubert",
    "encoder_conf": {"size": "small", "output_size": 32, "num_blocks": 2, "linear_units": 32, "position_kernel": 4},
    "model_conf": {"ctc_weight": 0.5, "frontend_ctc_weight": 0.2, "augmentation": {"flip_share": 0.5}},
    "noise_conf": {"snr_db": [20]},
    "use_tensorboard": False,
}
PROMPTS = {"clusters": 3, "length": 2, "rank": 2, "estimator_width": 8}
VIEW = View(**CONFIG["view_conf"])


def sound(sentence):
    time_s = np.arange(tiny.WORD_FRAMES * 640) / 16000
    sounding = np.repeat([0, 0.3, 0.3, 0.3, 0], 640)
    tones = [sounding * np.sin(2 * np.pi * 400 * 3 ** tiny.WORDS.index(word) * time_s) for word in sentence.split()]
    tones = np.concatenate(tones)
    return (tones + np.random.default_rng(0).normal(0, 0.003, len(tones))).astype(np.float32)


def streams(sentence):
    return Streams(VIEW.apply(tiny.draw(sentence).frames), sound(sentence))


def write_corpus(folder, speeds=(1.0,)):
    tiny.Corpus.write(folder, speeds=speeds)
    with writing_shard(folder / "crops/1.zip") as shard:
        for number, sentence in enumerate(tiny.SENTENCES):
            shard.add(f"u{number}", tiny.draw(sentence), sound(sentence))
    return folder


def arguments(corpus=None, **changes):
    config = merged(CONFIG, changes) | {"token_list": list(tiny.TOKENS.symbols), "token_type": "word"}
    if corpus:
        config["token_dir"] = str(corpus / "tokens")
        for mode in ("train", "valid"):
            config |= {f"{mode}_manifest": [str(corpus / "examples.jsonl")], f"{mode}_crops": [str(corpus / "crops")]}
    return parse_arguments(AVSRTask, config, [], "the test's config")


def build(prompts=None, **changes):
    """An untrained network, with the same backbone on every call."""
    torch.manual_seed(0)
    if prompts is not None:
        changes = merged(changes, {"model_conf": {"prompts": PROMPTS | prompts}})
    return AVSRTask.build_model(arguments(**changes)).eval()


def train(corpus, folder: Path, **changes):
    args = arguments(corpus, output_dir=str(folder), **changes)
    AVSRTask.main(args)
    Weights.from_training(folder / "valid.loss.ave.pth", args, tiny.TOKENS).write(folder / "model.safetensors")
    return Weights.read(folder / "model.safetensors")

"""Training a tiny Whisper on the corpus of ``tiny_av``, with the stored tiny models as video encoders."""

from pathlib import Path

import pytest
import torch

from espnet_ext.config import merged
from espnet_ext.inference.model import Clip, Context
from espnet_ext.inference.packed import WhisperDescription
from espnet_ext.inference.whisper.model import WhisperModel
from espnet_ext.inference.whisper.packing import pack_trained, pack_whisper
from espnet_ext.models.whisper_parts import WhisperParts
from espnet_ext.nets.whisper.untrained import own_tokens
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.supplied import SlideTexts
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.whisper import WhisperTask
from tests import tiny, tiny_av
from tests.tiny_whisper import tiny_whisper

GOLDEN = Path(__file__).parent / "inference/golden"
AV_HUBERT, LIP_READER = GOLDEN / "avsr_version_1", GOLDEN / "version_1"
CONFIG = {
    "language": "en",
    "batch_bins": 120,
    "num_iters_per_epoch": 2,
    "max_epoch": 1,
    "optim": "adam",
    "optim_conf": {"lr": 0.01},
    "keep_nbest_models": 1,
    "num_workers": 0,
    "use_tensorboard": False,
}
LIPS = {"trained": ["lips"], "video_encoder": str(AV_HUBERT)}
DUAL_LIPS = LIPS | {"trained": ["lips", "video_encoder"], "dual_use": True}


def write_start(folder):
    """An untrained Whisper for clips of about a second, in whose tokens each word of the corpus is whole."""
    tokens = own_tokens(f" {sentence}" for sentence in tiny.SENTENCES)
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "audio_positions": 64, "text_positions": 48}
    whisper = tiny_whisper(vocabulary=len(tokens), **sizes)
    pack_whisper(folder, WhisperParts(whisper, tokens, pad_to_30s=False), WhisperDescription())
    return folder


@pytest.fixture(scope="module", name="corpus")
def corpus_fixture(tmp_path_factory):
    return tiny_av.write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module", name="start")
def start_fixture(tmp_path_factory):
    return write_start(tmp_path_factory.mktemp("start") / "packed")


def arguments(corpus, start, folder, **changes):
    config = merged(CONFIG, changes) | {"init_from": str(start), "output_dir": str(folder / "train"), "resume": True}
    for mode in ("train", "valid"):
        config |= {f"{mode}_manifest": [str(corpus / "examples.jsonl")], f"{mode}_crops": [str(corpus / "crops")]}
    return parse_arguments(WhisperTask, config, [], "the test's config")


def train(corpus, start, folder, **changes):
    """Returns the packed model."""
    args = arguments(corpus, start, folder, **changes)
    WhisperTask.main(args)
    pack_trained(folder / "packed", args, folder / "train/latest.pth")
    return folder / "packed"


def trained_weights(packed):
    return torch.load(packed.with_name("train") / "latest.pth", weights_only=True)


def load(packed, device="cpu", **search):
    return WhisperModel.load(packed, device, {"precision": "float32", "beam_size": 1, "lines_are_terms": True} | search)


def clip(sentence):
    return Clip(tiny_av.sound(sentence), tiny.draw(sentence))


def showing(*terms):
    return Context(slide=SlideTexts(Slide(terms)))


def best_of(model, clips, contexts=()):
    """A model that reads no lips is given the sound alone."""
    clips = clips if model.capabilities.crop else [Clip(each.samples) for each in clips]
    return [best for (best,) in model.decode(clips, contexts)]


def texts(model, clips, contexts=()):
    return [each.text for each in best_of(model, clips, contexts)]


def log_probs(model, clips, contexts=()):
    return [each.scores["decoder"] for each in best_of(model, clips, contexts)]

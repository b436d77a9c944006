"""What an hour of video costs at the paper's size on one core, and from that, what each full recipe needs.

Cropping is timed on the videos given. The networks have random weights, so the search is held to a usual length.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from espnet_ext.config import read_yaml
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.inference.search.joint import Search
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.shard import crop_shard
from espnet_ext.lips.store import CropStore
from espnet_ext.media.clock import FPS
from espnet_ext.systems.vsr.recipe import load_recipe, training_config
from espnet_ext.tasks.arguments import parse_arguments
from espnet_ext.tasks.lm import TokenLMTask
from espnet_ext.tasks.vsr import VSRTask

PAPER = load_recipe(Path(__file__).parents[2] / "egs2/TEMPLATE/vsr1/conf/recipe.yaml")
TOKENS = ["<blank>", "<unk>", *map(str, range(4497)), "<sos/eos>"]
TRAINING_FRAMES, DECODING_FRAMES, DECODED_TOKENS = 50, 150, 25
# Hours of training video. Those of CNVSRC are about 300 of CN-CVS, and the task's own.
CORPORA = {
    "lrs2, 29 h": 29,
    "lrs2, 224 h": 224,
    "lrs3, 30 h": 30,
    "lrs3, 433 h": 433,
    "cnvsrc multi": 320,
    "cnvsrc single": 380,
}


def cpu_s(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def crop_rates(videos: list[Path]) -> tuple[float, float]:
    """CPU seconds and stored bytes for a second of video."""
    utterances = [Utterance(str(number), "s", video, audio=str(video)) for number, video in enumerate(videos)]
    with tempfile.TemporaryDirectory() as folder:
        shard = Path(folder) / "1.zip"
        crop_shard(utterances[:1], shard, CropSettings(), False)  # loads the face models
        spent_s = cpu_s(lambda: crop_shard(utterances, shard, CropSettings(), False))
        video_s = sum(CropStore(Path(folder)).frame_counts.values()) / FPS
        return spent_s / video_s, shard.stat().st_size / video_s


def network_rates() -> tuple[float, float, int]:
    """CPU seconds to train on and to decode a second of video with M3, and the bytes of its weights."""
    configs = {VSRTask: training_config(PAPER, PAPER.systems["M3"]), TokenLMTask: read_yaml(PAPER.lm_config)}
    model, lm = (
        task.build_model(parse_arguments(task, config | {"token_list": TOKENS}, [], "the paper's config"))
        for task, config in configs.items()
    )
    clip, lengths = torch.randint(256, (1, DECODING_FRAMES, 96, 96, 3)), torch.tensor([DECODING_FRAMES])
    text = torch.arange(2, 10)[None], torch.tensor([8])
    training_s = cpu_s(lambda: model(clip, torch.tensor([TRAINING_FRAMES]), clip[:, 0], *text)[0].backward())
    settings = SearchSettings(beam_size=48, lm_weight=0.4, maxlenratio=-DECODED_TOKENS)
    search = Search(model.eval(), lm.lm.eval())
    search([torch.zeros(1, model.encoder.output_size())], settings)  # packs the weights

    @torch.inference_mode()
    def decode() -> None:
        encoded = model.encode_features(*model.read_lips(clip, lengths, clip[:, 0]))[0]
        search(encoded, settings)

    size = sum(weight.nbytes for weight in model.state_dict().values())
    return training_s * FPS / TRAINING_FRAMES, cpu_s(decode) * FPS / DECODING_FRAMES, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO")
    torch.set_num_threads(1)
    cropping, stored_bytes = crop_rates(parser.parse_args().videos)
    training, decoding, weight_bytes = network_rates()
    stored_gb = stored_bytes * 3600 / 1e9
    print(f"For an hour of video: {cropping:.2f} core-hours to crop, {stored_gb:.2f} GB of crops and sound,")
    print(
        f"{training:.1f} core-hours to train on once, {decoding:.1f} to decode. Weights: {weight_bytes / 1e6:.0f} MB.\n"
    )
    print("| recipe | crops, GB | cropping, core-hours | an epoch at three speeds: million frames | core-hours |")
    print("|---|---:|---:|---:|---:|")
    for name, hours in CORPORA.items():
        seen = hours * sum(1 / speed for speed in PAPER.speeds)
        costs = f"{hours * stored_gb:.0f} | {hours * cropping:.0f} | {seen * 3600 * FPS / 1e6:.0f}"
        print(f"| {name} | {costs} | {round(seen * training, -2):,.0f} |")


if __name__ == "__main__":
    main()

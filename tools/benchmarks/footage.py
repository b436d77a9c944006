"""The videos that benchmarks work on: GRID's if they are at hand, and else the mini recipe's drawn faces."""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from espnet_ext.corpora import grid
from espnet_ext.corpora.generated import mini
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.lips.opencv import load_opencv
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.shard import crop_shard

# Takes some clips and the folder to write in.
Step = Callable[[Sequence[Utterance], Path], Any]


def add_footage_arguments(parser: argparse.ArgumentParser, clips: int) -> None:
    parser.add_argument(
        "--corpus",
        type=Path,
        default=os.environ.get("AVSR_GRID") or None,
        help="GRID, as its recipe takes it (default: $AVSR_GRID, or else generated faces)",
    )
    parser.add_argument(
        "--clips", type=int, default=clips, help="how many of its training clips (default: %(default)s)"
    )


def read_grid(corpus: Path) -> dict[str, list[Utterance]]:
    return grid.prepare(corpus, corpus, grid.Options())


def training_clips(args: argparse.Namespace, scratch: Path) -> tuple[list[Utterance], str]:
    """The clips, spread evenly over the set, and what to call them."""
    if args.corpus is None:
        options = mini.Options(train_clips=args.clips, dev_clips=1, test_clips=1)
        return mini.prepare(None, scratch, options)["train"], "generated faces"
    clips = read_grid(args.corpus)["train"]
    return clips[:: max(1, len(clips) // args.clips)][: args.clips], "GRID"


def store_crops(clips: Sequence[Utterance], folder: Path) -> None:
    crop_shard(clips, folder / f"{clips[0].id}.zip", CropSettings(), allow_pipes=False)


def _timed(step: Step, clips: Sequence[Utterance], folder: Path, warm_up: bool) -> tuple[float, Any]:
    if warm_up:
        step(clips[:1], folder.with_name(f"{folder.name}.warm_up"))
    started = time.perf_counter()
    result = step(clips, folder)
    return time.perf_counter() - started, result


def share_out(
    step: Step, clips: Sequence[Utterance], folder: Path, processes: int, warm_up: bool = False
) -> tuple[float, list[Any]]:
    """Run a step in several processes at once. Returns the seconds of the slowest, and the result of each.

    With ``warm_up``, each first does one clip off the clock, which loads its libraries and models.
    """
    load_opencv()  # ends OpenCV's threads, for which a forked process would wait for ever
    shares = [clips[first::processes] for first in range(min(processes, len(clips)))]
    with ProcessPoolExecutor(len(shares)) as pool:
        running = [pool.submit(_timed, step, share, folder, warm_up) for share in shares]
    seconds, results = zip(*(each.result() for each in running), strict=True)
    return max(seconds), list(results)

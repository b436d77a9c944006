"""From raw video to five crop sizes at three speeds, against the usual way. Neither side handles sound.

The usual way finds landmarks on every frame, writes a video for each size, and retimes those with moviepy.
Ours stores one crop and derives sizes and speeds as it reads. Its time includes deriving all fifteen once.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from footage import add_footage_arguments, read_grid, share_out, store_crops, training_clips
from side_by_side import make_parser, measure, report, run
from usual_way import SPEEDS, read_video, video_path, write_lip_videos, write_video

from espnet_ext.augment.speed import change_speed
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.geometry import CROP_SIZES
from espnet_ext.lips.opencv import load_opencv
from espnet_ext.lips.store import CropStore
from espnet_ext.lips.view import View
from espnet_ext.media.codecs import EXACT_COLOUR, X264_OPTIONS
from espnet_ext.media.mux import RECORDING_OPTIONS
from espnet_ext.scoring.errors import paired_interval, pooled, score

HD_WIDTH, HD_HEIGHT = 1280, 720
SEARCH_BATCH = 50  # clips


def enlarge(clips: Sequence[Utterance], folder: Path) -> None:
    """Scale each video to 720 rows, and widen it by repeating its outer columns."""
    cv2 = load_opencv()
    for clip in clips:
        pictures = read_video(clip.video)
        width = min(HD_WIDTH, round(pictures.shape[2] * HD_HEIGHT / pictures.shape[1] / 2) * 2)
        sides = [(HD_WIDTH - width) // 2] * 2
        scaled = (cv2.resize(picture, (width, HD_HEIGHT), interpolation=cv2.INTER_CUBIC) for picture in pictures)
        frames = np.stack([cv2.copyMakeBorder(picture, 0, 0, *sides, cv2.BORDER_REPLICATE) for picture in scaled])
        write_video(frames, folder / f"{clip.id}.mp4", RECORDING_OPTIONS)


def store_and_derive(clips: Sequence[Utterance], folder: Path) -> float:
    """Returns the seconds that storing took."""
    started = time.perf_counter()
    store_crops(clips, folder)
    storing_s = time.perf_counter() - started
    store = CropStore(folder)
    for clip in clips:
        frames = store.lips(clip.id).frames
        for size in CROP_SIZES:
            seen = View(crop=size).apply(frames)
            for speed in SPEEDS:
                change_speed(seen, speed)
    return storing_s


def compare_errors(args: argparse.Namespace, x264: dict[str, str], scratch: Path) -> dict[str, Any]:
    """Word error rates on dev and test from both kinds of crop, pooled over the models."""
    from espnet_ext.inference.model import Clip
    from espnet_ext.inference.networks import LipReaderModel

    sets = read_grid(args.corpus)
    clips = [replace(clip, audio=None) for clip in sets["dev"] + sets["test"]]
    share_out(store_crops, clips, scratch / "stored", args.threads)
    usual_way = partial(write_lip_videos, sizes=CROP_SIZES, speeds=[1.0], x264=x264)
    share_out(usual_way, clips, scratch / "videos", args.threads)
    store = CropStore(scratch / "stored")

    def from_video(clip_id: str, size: int) -> Lips:
        frames = read_video(video_path(scratch / "videos", clip_id, size, 1.0), interpolation=EXACT_COLOUR)
        return Lips(frames, np.ones(len(frames), bool))

    said = {clip.id: clip.text or "" for clip in clips}
    scores: dict[str, list] = {"ours": [], "peer": []}
    for model in args.wer:
        reader = LipReaderModel.load(model, "cpu", {})
        for side, read in {"ours": store.lips, "peer": partial(from_video, size=reader.view.crop)}.items():
            heard = {}
            for batch in batched(said, SEARCH_BATCH):
                found = reader.decode([Clip(lips=read(key)) for key in batch])
                heard |= {key: best.text for key, (best,) in zip(batch, found, strict=True)}
            scores[side].append(score(said, heard, "word"))
    ours, peer = map(pooled, scores.values())
    return {
        "ours_wer": ours.error_rate,
        "peer_wer": peer.error_rate,
        "wer_difference_interval": [round(end, 2) for end in paired_interval(ours, peer)],
        "wer_clips": len(clips),
        **{f"{side}_wer_by_model": [round(each.error_rate, 2) for each in scores[side]] for side in scores},
    }


def kilobytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.iterdir()) / 1000


def main() -> None:
    parser = make_parser(__doc__)
    add_footage_arguments(parser, clips=32)
    parser.add_argument("--hd", action="store_true", help="enlarge the videos to 1280x720 first")
    parser.add_argument(
        "--x264_defaults", action="store_true", help="the peer writes at x264's default quality, not at that of ours"
    )
    parser.add_argument(
        "--wer", type=Path, nargs="+", metavar="MODEL", help="also decode both kinds of crop with these packed models"
    )
    args = parser.parse_args()
    if args.wer and not args.corpus:
        parser.error("--wer needs GRID's dev and test clips. Give --corpus.")
    x264 = {} if args.x264_defaults else X264_OPTIONS
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        clips, footage = training_clips(args, scratch)
        clips = [replace(clip, audio=None) for clip in clips]
        if args.hd:
            share_out(enlarge, clips, scratch / "hd", args.threads)
            clips = [replace(clip, video=scratch / "hd" / f"{clip.id}.mp4") for clip in clips]
        usual_way = partial(write_lip_videos, sizes=CROP_SIZES, speeds=SPEEDS, x264=x264)
        ours, peer = (
            measure(share_out, step, clips, scratch / side, args.threads, True, threads=args.threads)
            for side, step in (("ours", store_and_derive), ("peer", usual_way))
        )
        ours_kb, peer_kb = kilobytes(scratch / "ours"), kilobytes(scratch / "peer")
        report(
            args,
            ours,
            peer,
            footage=footage + ", enlarged to 720p" * args.hd,
            clips=len(clips),
            ours_storing_s=max(ours.result),
            ours_disk_kb=round(ours_kb),
            peer_disk_kb=round(peer_kb),
            disk_share=ours_kb / peer_kb,
            **(compare_errors(args, x264, scratch) if args.wer else {}),
        )


if __name__ == "__main__":
    run(main)

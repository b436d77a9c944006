"""Cut the lip crops out of one video."""

import argparse
import sys
from pathlib import Path

from espnet_ext.errors import UserError

FORMATS = (".npy", ".mp4", ".png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", type=Path, metavar="VIDEO", help="a local video file")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help=".npy (uint8 RGB, frames first), .mp4 (25 fps, silent) or .png (a contact sheet); a FOLDER/ gets .npy",
    )
    parser.add_argument("--size", type=int, default=96, help="field of view: 48, 64, 80, 96 or 112 (default: 96)")
    parser.add_argument("--speed", type=float, default=1.0, help="speed factor, such as 0.9 or 1.1 (default: 1.0)")
    parser.add_argument(
        "--region", metavar="L,T,R,B", help="where the speaker's face is, in fractions of the width and height"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--landmarks", type=Path, metavar="FILE", help="68 points a frame (.npy, .npz or .pkl), instead of tracking"
    )
    source.add_argument("--mouth", action="store_true", help="the video is already a 96 px view of the mouth")


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from espnet_ext.augment.speed import change_speed, check_speed
    from espnet_ext.datadir.region import parse_region
    from espnet_ext.datadir.utterance import Utterance
    from espnet_ext.lips.contact_sheet import write_contact_sheet
    from espnet_ext.lips.extract import Lips, extract_lips
    from espnet_ext.lips.geometry import CROP_SIZES, centre_crop
    from espnet_ext.lips.settings import CropSettings
    from espnet_ext.media.mux import write_mp4
    from espnet_ext.outputs import OutputFile

    settings = CropSettings(source="mouth" if args.mouth else "face")
    sizes = [size for size in CROP_SIZES if size <= settings.view]
    if args.size not in sizes:
        raise UserError(
            f"--size {args.size} is not a field of view of {settings.source} video. "
            f"Choose from {', '.join(map(str, sizes))}."
        )
    if args.landmarks and args.region:
        raise UserError("--landmarks already says where the face is. Leave out --region.")
    check_speed(args.speed)
    output = OutputFile(args.output, f"{args.video.stem}.npy", [args.video, args.landmarks])
    if (kind := output.path.suffix.lower() or (".npy" if output.is_stream else "")) not in FORMATS:
        raise UserError(f"Cannot tell the format of {output.path}. End its name with one of {', '.join(FORMATS)}.")
    output.check()
    region = None if args.region is None else parse_region(args.region)

    name = args.video.stem
    lips = extract_lips(Utterance(name, name, args.video, landmarks=args.landmarks, region=region), settings)
    if note := lips.gap_note():
        print(f"{args.video}: {note}", file=sys.stderr)
    frames = change_speed(centre_crop(lips.frames, args.size), args.speed)

    with output.writing() as scratch:
        if kind == ".png":
            write_contact_sheet({name: Lips(frames, change_speed(lips.face_found, args.speed))}, scratch)
        elif kind == ".mp4":
            write_mp4(frames, scratch)
        else:
            with scratch.open("wb") as file:
                np.save(file, frames)
    print(f"{output.path}: {len(frames)} frames of {args.size}x{args.size}", file=sys.stderr)
    return 0

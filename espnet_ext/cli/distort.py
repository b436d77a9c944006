"""Make a distorted copy of a data folder, to watch, hear, transcribe or train on.

  avsr distort data/test eta70_mu80 -o distorted
  avsr distort data/test babble_-5db --noise musan -o noisy

The copy is a data folder of mouth videos with sound. Its distortions.jsonl says what was done to which frames.
The recipes need no copy: they distort in memory.
"""

import argparse
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.outputs import OutputFolder, folder_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DATA", help="a data folder")
    add("condition", metavar="CONDITION", help="such as eta70_mu80, babble_0db or video_blur_mu40; or a YAML file")
    add("-o", "--output", type=folder_argument, required=True, metavar="DIR", help="the folder for the copy")
    add("--noise", type=Path, metavar="DIR", help="MUSAN, or any sound files (default: babble of DATA's utterances)")
    add("--noise_part", choices=("train", "dev", "test"), help="only the files that a recipe would use for that set")
    add("--seed", type=int, default=0, help="default: 0")
    add("--draw", type=int, default=1, help="which of a recipe's draws to make (default: 1)")
    add("--manifest_only", action="store_true", help="write distortions.jsonl, and no video or sound")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--crops", type=Path, metavar="DIR", help="DATA's crops, as exp/crops/test, to save tracking")
    source.add_argument("--mouth", action="store_true", help="the videos show only the mouth (default: as imported)")
    add("--allow_pipes", action="store_true", help="run the commands in wav.scp")


def run(args: argparse.Namespace) -> int:
    import tempfile

    from espnet_ext.augment.conditions import read_condition
    from espnet_ext.augment.distorted_copy import crop_all, write_copy
    from espnet_ext.augment.sources import NoiseFolder
    from espnet_ext.datadir.folder import read_folder
    from espnet_ext.datadir.picture_kind import read_picture_kind
    from espnet_ext.datadir.utterance import with_video_sound
    from espnet_ext.lips.settings import CropSettings
    from espnet_ext.lips.store import CropStore

    output = OutputFolder(args.output, [args.folder, args.noise, args.crops])
    output.check()
    if args.noise_part and not args.noise:
        raise UserError("--noise_part chooses among the files of --noise. Give that too.")
    distortions = read_condition(args.condition)
    for distortion in distortions:
        distortion.check_noise(args.noise is not None)
    noise = NoiseFolder(args.noise, args.noise_part) if args.noise else None
    utterances = with_video_sound(read_folder(args.folder, args.allow_pipes))
    is_mouth = args.mouth or read_picture_kind(args.folder) == "mouth"
    beside = args.output.resolve().parent
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".crops.", dir=beside) as scratch:
        if not args.crops:
            crop_all(utterances, Path(scratch), CropSettings(source="mouth" if is_mouth else "face"), args.allow_pipes)
        store = CropStore(args.crops or Path(scratch))
        with output.writing() as folder:
            write_copy(folder, utterances, store, distortions, noise, args.seed, args.draw, not args.manifest_only)
    print(args.output)
    return 0

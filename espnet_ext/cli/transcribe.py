"""Recognise the speech in recordings with a packed model: from the lips, the sound or both.

Writes one "id words" line a file; the id is the file's name without its ending.
A file that cannot be read is named on standard error, keeps an empty line, and makes the status 1.
An audio-visual model goes on with one stream where the other is missing, and says so on standard error.
"""

import argparse
import contextlib
import io
import json
import logging
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from espnet_ext.errors import ClipError, UserError, find_repeated, name_some

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="recordings of one sentence each")
    parser.add_argument(
        "--model", required=True, help="a packed model: a folder such as exp/best, an archive, a URL or a hub name"
    )
    parser.add_argument("--streams", choices=("audio", "video", "both"), help="what to read (default: the model's own)")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="default: standard output")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--fast", action="store_true", help="search with low precision and pruning")
    search.add_argument("--greedy_ctc", action="store_true", help="take the best CTC path, with no search")
    parser.add_argument("--region", metavar="L,T,R,B", help="where the speaker's face is, in fractions of the picture")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--landmarks", type=Path, metavar="FILE", help="68 points a frame of the one video")
    source.add_argument(
        "--mouth",
        action=argparse.BooleanOptionalAction,
        help="whether the videos are already cropped to the mouth (default: as in the model's training)",
    )


def _ids(files: Sequence[Path]) -> list[str]:
    ids = ["_".join(file.stem.split()) for file in files]  # a space would end the id
    if repeated := find_repeated(ids):
        raise UserError(f"Several files would have the id {name_some(repeated)}. Rename them, or give them apart.")
    return ids


def _check(args: argparse.Namespace) -> None:
    if args.landmarks and len(args.files) > 1:
        raise UserError("--landmarks belongs to one video. Give one file, or decode a data folder with a recipe.")
    if args.landmarks and not args.landmarks.is_file():
        raise UserError(f"The landmarks file {args.landmarks} is missing.")
    if args.output and args.output.is_dir():
        raise UserError(f"{args.output} is a folder. Give the name of a file with -o.")
    if args.output and args.output.resolve() in {path.resolve() for path in [*args.files, args.landmarks] if path}:
        raise UserError(f"Writing {args.output} would destroy an input. Choose another name with -o.")
    if args.output and args.output.is_file():
        with args.output.open("rb") as file:  # "-o *.mp4" puts a recording here
            if b"\0" in file.read(4096):
                raise UserError(f"{args.output} is not a text file, and would be destroyed. Give -o another name.")


def run(args: argparse.Namespace) -> int:
    from espnet_ext.datadir.region import parse_region
    from espnet_ext.files import write_text
    from espnet_ext.inference.packed import AVDescription, read_description
    from espnet_ext.inference.zoo import locate_model

    _check(args)
    ids = _ids(args.files)
    region = parse_region(args.region) if args.region else None
    model = locate_model(args.model)
    description = read_description(model)  # refuses a wrong folder before the slow imports
    streams = description.choose_streams(args.streams)
    if isinstance(description, AVDescription) and description.streams not in ("both", streams):
        log.warning("The model is meant for %s alone, and may read the other stream badly.", description.streams)
    with contextlib.redirect_stderr(io.StringIO()):  # ESPnet remarks on Flash Attention as it is imported
        from espnet_ext.inference.recogniser import Recogniser

    changes = {name: True for name in ("fast", "greedy_ctc") if getattr(args, name)}
    recogniser = Recogniser.load(model, args.device, **changes)
    rows, started, read_s = [], time.perf_counter(), 0.0
    for name, file in zip(ids, args.files, strict=True):
        row = {"id": name, "text": ""}
        try:
            recognition = recogniser.recognise(file, streams, region, args.landmarks, args.mouth)
            row["text"] = recognition.text
            read_s += recognition.length_s
            if isinstance(description, AVDescription):
                row["streams"] = recognition.streams
            for note in recognition.notes:
                log.warning("%s: %s", name, note)
        except ClipError as error:
            log.error("%s: %s", name, error)
            row["error"] = str(error)
        rows.append(row)
    if read_s:
        log.info("Read %.1f s, real-time factor %.2f", read_s, (time.perf_counter() - started) / read_s)

    if args.format == "json":
        result = json.dumps(rows, indent=1, ensure_ascii=False) + "\n"
    else:
        result = "".join(f"{row['id']} {row['text']}".rstrip() + "\n" for row in rows)
    if args.output:
        write_text(args.output, result)
    else:
        sys.stdout.write(result)
    return int(any("error" in row for row in rows))

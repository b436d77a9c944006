"""What the commands that read a recording with a model share: their options, and the formats that they write."""

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_ext.datadir.region import parse_region
from espnet_ext.errors import UserError
from espnet_ext.subtitles.style import CueStyle

if TYPE_CHECKING:
    from espnet_ext.media.part import Part
    from espnet_ext.talk.transcriber import Transcriber
    from espnet_ext.talk.transcription import Transcription

log = logging.getLogger(__name__)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        help="a Whisper such as openai/whisper-small, or a packed model: a folder such as exp/best, an archive, "
        "a URL or a hub name (default: a Whisper that suits this machine)",
    )
    parser.add_argument(
        "--start", metavar="TIME", help="read from here, such as 90 or 1:30; times stay those of the whole recording"
    )
    parser.add_argument("--end", metavar="TIME", help="read up to here")
    parser.add_argument(
        "--track", type=int, metavar="N", help="the audio track, counted from 1 (default: the main one, unless silent)"
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    parser.add_argument("--beam_size", type=int, metavar="N", help="1 is fastest (default: the model's own)")
    parser.add_argument(
        "--language",
        metavar="CODE",
        help="for a Whisper, such as zh or en (default: detected for each stretch of speech)",
    )

    lips = parser.add_argument_group("for a model that reads lips")
    lips.add_argument("--streams", choices=("audio", "video", "both"), help="what to read (default: the model's own)")
    lips.add_argument("--region", metavar="L,T,R,B", help="where the speaker's face is, in fractions of the picture")
    source = lips.add_mutually_exclusive_group()
    source.add_argument("--landmarks", type=Path, metavar="FILE", help="68 points a frame of the one video")
    source.add_argument(
        "--mouth",
        action=argparse.BooleanOptionalAction,
        help="whether the videos are already cropped to the mouth (default: as in the model's training)",
    )


def add_exact_argument(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--exact", action="store_true", default=argparse.SUPPRESS, help="no token merging and no pruning (a Whisper)"
    )


def recording_id(file: Path) -> str:
    return "_".join(file.stem.split())  # a space would end the id


def _part(args: argparse.Namespace) -> "Part":
    from espnet_ext.importing.table import parse_time
    from espnet_ext.media.part import Part

    def seconds(option: str) -> float | None:
        given = getattr(args, option)
        try:
            return None if given is None else parse_time(given, ",")
        except UserError:
            raise UserError(
                f"--{option} {given} is not a time. Give it as 90.5 (seconds), 1:30.5 or 0:01:30.5."
            ) from None

    return Part(seconds("start") or 0.0, seconds("end"))


def check(args: argparse.Namespace) -> None:
    if args.landmarks and not args.landmarks.is_file():
        raise UserError(f"The landmarks file {args.landmarks} is missing.")
    if args.track is not None and args.track < 1:
        raise UserError("--track counts from 1.")
    if args.region:
        parse_region(args.region)
    _part(args)


def load(args: argparse.Namespace, script: Any = None, **search: Any) -> "Transcriber":
    from espnet_ext.talk.transcriber import load

    if args.beam_size is not None:
        search["beam_size"] = args.beam_size
    if "exact" in args:
        search["exact"] = True
    return load(args.model, args.device, args.language, script, args.streams, **search)


def transcribe(args: argparse.Namespace, transcriber: "Transcriber", file: Path, **others: Any) -> "Transcription":
    """Its notes go to standard error."""
    region, part = parse_region(args.region) if args.region else None, _part(args)
    result = transcriber.transcribe(
        file,
        region=region,
        landmarks=args.landmarks,
        mouth=args.mouth,
        track=args.track,
        start_s=part.start_s,
        end_s=part.end_s,
        **others,
    )
    for note in result.notes:
        log.warning("%s: %s", recording_id(file), note)
    return result


def as_json(rows: list[dict[str, Any]]) -> str:
    return json.dumps(rows, indent=1, ensure_ascii=False) + "\n"


def formatted(
    result: "Transcription", form: str, style: CueStyle, file: Path, output: Path, slides: Path | None = None
) -> str:
    """The file of one recording. ``slides`` are those that the user gave."""
    name = recording_id(file)
    if form == "html":
        from espnet_ext.proofreading.page import render

        return render(result, name, style, file, slides or file, output.parent)
    if form == "json":
        return as_json([{"id": name, **result.as_json()}])
    if form == "ctm":
        return result.as_ctm(name)
    return result.as_srt(style) if form == "srt" else result.as_vtt(style)

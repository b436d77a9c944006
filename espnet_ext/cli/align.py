"""Time a script that you already have, and mark where the speech departs from it.

The words are the script's own. A passage that was skipped is left out of subtitles and CTM, and speech that was added
gets no subtitle. Standard error lists the longest departures; every format but SubRip has them all.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_ext.cli import talk_options
from espnet_ext.cli.cue_options import OWN_TEXT, SUBTITLES, add_cue_arguments, cue_style, one_format
from espnet_ext.outputs import OutputFile

if TYPE_CHECKING:
    from espnet_ext.subtitles.departures import Departure

log = logging.getLogger(__name__)

FORMATS = (*SUBTITLES, "json", "ctm", "html")
_MOST_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="video or sound, of any length")
    parser.add_argument(
        "transcript",
        type=Path,
        metavar="TRANSCRIPT",
        help="plain text; or .srt, .vtt or .json, whose times are not used",
    )
    parser.add_argument("-o", "--output", default="-", metavar="OUT", help="default: standard output")
    parser.add_argument("--format", choices=FORMATS, help="default: by the ending of OUT, or else srt")
    talk_options.add_model_arguments(parser)
    talk_options.add_exact_argument(parser)
    add_cue_arguments(parser)


def _shortened(departure: "Departure") -> "Departure":
    script, heard = (
        text if len(text) <= 80 else f"{text[:50]}…{text[-25:]}" for text in (departure.script, departure.heard)
    )
    return departure._replace(script=script, heard=heard)


def _report(name: str, departures: Sequence["Departure"]) -> None:
    from espnet_ext.talk.meter import clock

    longest = set(sorted(departures, key=lambda each: -max(len(each.script), len(each.heard)))[:_MOST_LISTED])
    for each in filter(longest.__contains__, departures):
        log.warning("%s: %s %s", name, clock(each.start_s), _shortened(each))
    counts = ", ".join(f"{count} {kind}" for kind, count in Counter(each.kind for each in departures).most_common())
    rest = f" The {_MOST_LISTED} longest are above." if len(departures) > _MOST_LISTED else ""
    log.info("%s: departures from the script: %s.%s", name, counts or "none", rest)


def run(args: argparse.Namespace) -> int:
    from espnet_ext.media.long_sound import read_outline
    from espnet_ext.subtitles.script import read_script

    form, style, name = one_format(args, FORMATS), cue_style(args), talk_options.recording_id(args.file)
    talk_options.check(args)
    inputs = [args.file, args.transcript, args.landmarks]
    output = OutputFile(args.output, f"{args.file.stem}.{form}", inputs, OWN_TEXT)
    output.check()
    script = read_script(args.transcript, name)
    read_outline(args.file, args.track)  # a mistake here is told before the model is loaded
    with talk_options.load(args) as transcriber:
        heard = talk_options.transcribe(args, transcriber, args.file, slides=False, split=True)
        aligned = heard.aligned_to(script)
        output.write_text(talk_options.formatted(aligned, form, style, args.file, output.path))
    _report(name, aligned.departures)
    return 0

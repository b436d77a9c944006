"""Turn recordings into text or subtitles: from the sound, the slides and the lips.

With no --model, a Whisper that suits this machine reads a talk of any length, and spells terms as its slides do.
A run that was killed goes on where it stopped when the same command is given again.

As text, it writes one "id words" line a file; the id is the file's name without its ending.
A file that cannot be read is named on standard error, keeps an empty line, and makes the status 1.
No file that you made or edited is replaced, and a run that fails or finds no speech takes no text away.
An audio-visual model goes on with one stream where the other is missing, and says so on standard error.
"""

import argparse
import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_ext.datadir.region import parse_region
from espnet_ext.errors import ClipError, UserError, find_repeated, name_some
from espnet_ext.files import read_text
from espnet_ext.outputs import OutputFile, names_folder

if TYPE_CHECKING:
    from espnet_ext.talk.transcriber import Transcriber

log = logging.getLogger(__name__)

SUBTITLES = ("srt", "vtt")
FORMATS = ("text", *SUBTITLES, "json")
_ENDINGS = {"text": "txt"}  # of the formats that are not named after theirs
_NO_SETTINGS = ("files", "output", "device", "run_verb")  # the arguments that do not change a recording's result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="video or sound, of any length")
    parser.add_argument(
        "--model",
        help="a Whisper such as openai/whisper-small, or a packed model: a folder such as exp/best, an archive, "
        "a URL or a hub name (default: a Whisper that suits this machine)",
    )
    parser.add_argument("--format", choices=FORMATS, help="default: by the ending of OUT, or else text")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a file, or a FOLDER/ that gets a file for each recording (default: standard output)",
    )
    parser.add_argument(
        "--track", type=int, metavar="N", help="the audio track, counted from 1 (default: the main one, unless silent)"
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    parser.add_argument("--beam_size", type=int, metavar="N", help="1 is fastest (default: the model's own)")
    parser.add_argument(
        "--script",
        choices=("simplified", "traditional"),
        help="of Chinese (default: a packed model's own, or simplified)",
    )

    whisper = parser.add_argument_group("for a Whisper")
    whisper.add_argument(
        "--language", metavar="CODE", help="such as zh or en (default: detected for each stretch of speech)"
    )
    whisper.add_argument(
        "--slides",
        metavar="FILE|none",
        help="a video of the slides, a PDF, a .pptx, a picture or a word list "
        "(default: those in the recording's picture)",
    )
    whisper.add_argument(
        "--terms", type=Path, metavar="LIST", help="a word list of your own terms, used beside the slides or alone"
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

    sentences = parser.add_argument_group("for a packed model")
    sentences.add_argument(
        "--split", action="store_true", help="split text and JSON at pauses too, however short the file is"
    )
    search = sentences.add_mutually_exclusive_group()
    search.add_argument("--fast", action="store_true", help="search with low precision and pruning (vsr1, avsr1)")
    search.add_argument(
        "--greedy_ctc", action="store_true", help="take the best CTC path, with no search (vsr1, avsr1)"
    )


def _ids(files: Sequence[Path]) -> list[str]:
    ids = ["_".join(file.stem.split()) for file in files]  # a space would end the id
    if repeated := find_repeated(ids):
        raise UserError(f"Several files would have the id {name_some(repeated)}. Rename them, or give them apart.")
    return ids


def _slides_file(args: argparse.Namespace) -> Path | None:
    return None if args.slides is None or args.slides.lower() == "none" else Path(args.slides)


def _check(args: argparse.Namespace) -> None:
    slides = _slides_file(args)
    if args.landmarks and len(args.files) > 1:
        raise UserError("--landmarks belongs to one video. Give one file, or a data folder to avsr decode.")
    if args.landmarks and not args.landmarks.is_file():
        raise UserError(f"The landmarks file {args.landmarks} is missing.")
    if slides and not slides.exists():
        raise UserError(f"{slides} is missing. Give --slides a video, a PDF, a .pptx, a picture, a word list or none.")
    if args.terms and not args.terms.is_file():
        raise UserError(f"{args.terms} is missing. Give --terms a file with one term a line.")
    if args.track is not None and args.track < 1:
        raise UserError("--track counts from 1.")
    if args.region:
        parse_region(args.region)


def _settings(args: argparse.Namespace) -> object:
    """All that a result depends on, but its recording."""
    from espnet_ext.talk.journal import identity

    named = (Path(args.model) if args.model else None, _slides_file(args), args.terms, args.landmarks)
    return [{name: value for name, value in vars(args).items() if name not in _NO_SETTINGS}, *map(identity, named)]


def _plan(args: argparse.Namespace) -> list[tuple[OutputFile, dict[str, Path]]]:
    """Each output that is still to be written, with its recordings by id."""
    from espnet_ext.talk.journal import identity

    files = dict(zip(_ids(args.files), args.files, strict=True))
    inputs = [args.landmarks, args.terms, _slides_file(args)]
    is_folder = bool(args.output) and names_folder(args.output)
    if not is_folder and (args.format not in SUBTITLES or len(files) == 1):
        output = OutputFile(args.output or "-", "", [*args.files, *inputs])
        output.check()
        return [(output, files)]
    if not is_folder and (args.output in (None, "-") or Path(args.output).exists() or _ending(args) in SUBTITLES):
        raise UserError(f"Each recording has subtitles of its own. Give --format {args.format} -o FOLDER.")
    plan, settings = [], _settings(args)
    for name, file in files.items():
        own_name = f"{file.stem}.{_ENDINGS.get(args.format, args.format)}"
        output = OutputFile(f"{args.output}/", own_name, [file, *inputs], [identity(file), settings])
        if output.is_current():
            log.info("%s: %s is up to date.", name, output.path)
        elif output.is_the_users():
            log.warning("%s: %s is yours, and is kept. Delete it to transcribe the file again.", name, output.path)
        else:
            output.check()
            plan.append((output, {name: file}))
    return plan


def _ending(args: argparse.Namespace) -> str:
    return Path(args.output).suffix.lower()[1:] if args.output and not names_folder(args.output) else ""


def _load(args: argparse.Namespace) -> "Transcriber":
    from espnet_ext.talk.transcriber import load

    search: dict[str, Any] = {name: True for name in ("fast", "greedy_ctc") if getattr(args, name)}
    if args.beam_size is not None:
        search["beam_size"] = args.beam_size
    return load(args.model, args.device, args.language, args.script, args.streams, **search)


def _row(args: argparse.Namespace, transcriber: "Transcriber", name: str, file: Path) -> dict[str, Any]:
    """Of the JSON; "subtitles" is their file's text."""
    slides, split = args.slides and (_slides_file(args) or False), args.split or args.format in SUBTITLES
    region = parse_region(args.region) if args.region else None
    try:
        result = transcriber.transcribe(file, slides, region, args.landmarks, args.mouth, args.terms, args.track, split)
    except ClipError as error:
        log.error("%s: %s", name, error)
        return {"id": name, "text": "", "error": str(error)}
    for note in result.notes:
        log.warning("%s: %s", name, note)
    subtitles = {"srt": result.as_srt, "vtt": result.as_vtt}.get(args.format)
    return {"id": name, **result.as_json(), **({"subtitles": subtitles()} if subtitles else {})}


def _formatted(rows: list[dict[str, Any]], form: str) -> str:
    if form in SUBTITLES:
        return "".join(row.get("subtitles", "") for row in rows)
    if form == "json":
        return json.dumps(rows, indent=1, ensure_ascii=False) + "\n"
    return "".join(f"{row['id']} {row['text']}".rstrip() + "\n" for row in rows)


def _would_lose_text(output: OutputFile, rows: list[dict[str, Any]]) -> bool:
    """Whether an earlier run's output has text for a recording, and this run, which failed or is empty, has none."""
    has_text = {row["id"] for row in rows if row["text"]}
    if not output.holds_something() or (has_text and not any("error" in row for row in rows)):
        return False
    try:
        earlier = read_text(output.path)
    except UserError:
        return True
    if " --> " in earlier:
        return True
    try:
        had_text = {row["id"] for row in json.loads(earlier) if row["text"]}
    except (ValueError, TypeError, KeyError):
        had_text = {words[0] for words in map(str.split, earlier.split("\n")) if len(words) > 1}
    return not had_text <= has_text


def _write(output: OutputFile, rows: list[dict[str, Any]], form: str) -> bool:
    """Returns whether all went well."""
    failed = [row for row in rows if "error" in row]
    if _would_lose_text(output, rows):
        log.error("%s is kept as it was, since it has text that this run did not give.", output.path)
        if any(row["text"] for row in rows):
            OutputFile("-", "").write_text(_formatted(rows, form))
        return False
    if output.is_stream or len(failed) < len(rows):
        output.write_text(_formatted(rows, form))
    return not failed


def run(args: argparse.Namespace) -> int:
    args.format = args.format or (_ending(args) if _ending(args) in FORMATS else "text")
    _check(args)
    if not (plan := _plan(args)):
        return 0
    went_well, read_s = True, 0.0
    with _load(args) as transcriber:
        started = time.perf_counter()
        for output, files in plan:
            rows = [_row(args, transcriber, name, file) for name, file in files.items()]
            went_well &= _write(output, rows, args.format)
            read_s += sum(row.get("length_s", 0) for row in rows)
            transcriber.discard_progress()
        if read_s:
            log.info("Read %.1f s, real-time factor %.2f", read_s, (time.perf_counter() - started) / read_s)
    return int(not went_well)

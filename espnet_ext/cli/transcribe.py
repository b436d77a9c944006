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
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from espnet_ext.cli import talk_options
from espnet_ext.cli.cue_options import OWN_TEXT, SUBTITLES, add_cue_arguments, cue_style, ending_of
from espnet_ext.errors import ClipError, UserError, find_repeated, name_some
from espnet_ext.files import read_text
from espnet_ext.outputs import OutputFile, names_folder
from espnet_ext.subtitles.style import USUAL_STYLE

if TYPE_CHECKING:
    from espnet_ext.slides.ocr import Ocr
    from espnet_ext.talk.transcriber import Transcriber

log = logging.getLogger(__name__)

_WITH_CUES = (*SUBTITLES, "html")  # a file of these holds one recording
FORMATS = ("text", *SUBTITLES, "json", "html")
_ENDINGS = {"text": "txt"}  # of the formats that are not named after theirs
_FORMAT_OF = {ending: form for form, ending in _ENDINGS.items()}
# The arguments that do not change a recording's words.
_NO_SETTINGS = ("files", "output", "format", "device", "run_verb", *vars(USUAL_STYLE))


class _Job(NamedTuple):
    files: dict[str, Path]  # by id
    outputs: dict[str, OutputFile]  # by format


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="video or sound, of any length")
    parser.add_argument(
        "--format",
        type=_formats,
        help=f"{', '.join(FORMATS)}, or several as in srt,json; html is a page for proofreading, which holds the sound "
        "(default: by the ending of OUT, or else text)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a file, or a FOLDER/ that gets a file for each recording (default: standard output)",
    )
    talk_options.add_model_arguments(parser)
    parser.add_argument(
        "--script",
        choices=("simplified", "traditional"),
        help="of Chinese (default: a packed model's own, or simplified)",
    )

    whisper = parser.add_argument_group("for a Whisper")
    whisper.add_argument(
        "--slides",
        metavar="FILE|none",
        help="a video of the slides, a PDF, a .pptx, a picture or a word list "
        "(default: those in the recording's picture)",
    )
    whisper.add_argument(
        "--terms", type=Path, metavar="LIST", help="a word list of your own terms, used beside the slides or alone"
    )

    sentences = parser.add_argument_group("for a packed model")
    sentences.add_argument(
        "--split", action="store_true", help="split text and JSON at pauses too, however short the file is"
    )
    search = parser.add_argument_group("speed").add_mutually_exclusive_group()
    search.add_argument(
        "--fast",
        action="store_true",
        help="at the price of some errors: token merging in a small Whisper too; "
        "low precision and pruning in vsr1 and avsr1",
    )
    talk_options.add_exact_argument(search)
    search.add_argument(
        "--greedy_ctc", action="store_true", help="take the best CTC path, with no search (vsr1, avsr1)"
    )
    add_cue_arguments(parser)


def _formats(text: str) -> list[str]:
    formats = list(dict.fromkeys(_FORMAT_OF.get(each, each) for each in map(str.strip, text.lower().split(","))))
    if unknown := [each for each in formats if each not in FORMATS]:
        raise argparse.ArgumentTypeError(f"there is no format {unknown[0]!r}; choose from {', '.join(FORMATS)}")
    return formats


def _ids(files: Sequence[Path]) -> list[str]:
    ids = list(map(talk_options.recording_id, files))
    if repeated := find_repeated(ids):
        raise UserError(f"Several files would have the id {name_some(repeated)}. Rename them, or give them apart.")
    return ids


def _slides_file(args: argparse.Namespace) -> Path | None:
    return None if args.slides is None or args.slides.lower() == "none" else Path(args.slides)


def _check(args: argparse.Namespace) -> None:
    slides = _slides_file(args)
    if args.landmarks and len(args.files) > 1:
        raise UserError("--landmarks belongs to one video. Give one file, or a data folder to avsr decode.")
    if slides and not slides.exists():
        raise UserError(f"{slides} is missing. Give --slides a video, a PDF, a .pptx, a picture, a word list or none.")
    if args.terms and not args.terms.is_file():
        raise UserError(f"{args.terms} is missing. Give --terms a file with one term a line.")
    talk_options.check(args)
    cue_style(args)


def _settings(args: argparse.Namespace) -> object:
    """All that a result depends on, but its recording."""
    from espnet_ext.talk.journal import identity

    named = (Path(args.model) if args.model else None, _slides_file(args), args.terms, args.landmarks)
    return [{name: value for name, value in vars(args).items() if name not in _NO_SETTINGS}, *map(identity, named)]


def _plan(args: argparse.Namespace) -> list[_Job]:
    """The outputs that are still to be written, with their recordings."""
    files = dict(zip(_ids(args.files), args.files, strict=True))
    inputs, (form, *others) = [args.landmarks, args.terms, _slides_file(args)], args.format
    is_folder = bool(args.output) and names_folder(args.output)
    if not is_folder and not others and (form not in _WITH_CUES or len(files) == 1):
        output = OutputFile(args.output or "-", "", [*args.files, *inputs])
        output.check()
        return [_Job(files, {form: output})]
    is_file = (
        args.output in (None, "-") or Path(args.output).exists() or ending_of(args.output) in (*FORMATS, *_FORMAT_OF)
    )
    if is_file and not is_folder:
        reason = "Each format has a file of its own." if others else "Each recording has subtitles of its own."
        raise UserError(f"{reason} Give --format {','.join(args.format)} -o FOLDER/.")
    settings = _settings(args)
    jobs = (_Job({name: file}, dict(_due_in_folder(args, file, inputs, settings))) for name, file in files.items())
    return [job for job in jobs if job.outputs]


def _due_in_folder(
    args: argparse.Namespace, file: Path, inputs: Sequence[Path | None], settings: object
) -> Iterator[tuple[str, OutputFile]]:
    from espnet_ext.talk.journal import identity

    name = talk_options.recording_id(file)
    for form in args.format:
        origin = [identity(file), settings, form in _WITH_CUES and cue_style(args)]
        output = OutputFile(f"{args.output}/", f"{file.stem}.{_ENDINGS.get(form, form)}", [file, *inputs], origin)
        if output.is_current():
            log.info("%s: %s is up to date.", name, output.path)
        elif output.is_the_users() or OutputFile(output.path, "", origin=OWN_TEXT).is_current():
            log.warning("%s: %s is yours, and is kept. Delete it to transcribe the file again.", name, output.path)
        else:
            output.check()
            yield form, output


def _early_ocr(args: argparse.Namespace, first: Path) -> "Ocr":
    """Its process takes as long to start as the model to load, so it begins first where it will likely be needed."""
    from espnet_ext.media.long_sound import read_outline
    from espnet_ext.slides.ocr import Ocr

    ocr = Ocr()
    if args.slides is None and "whisper" in (args.model or "whisper").lower():
        with suppress(ClipError):
            if read_outline(first, args.track).picture_start_s is not None:
                ocr.warm_up()
    return ocr


def _transcribe(
    args: argparse.Namespace, transcriber: "Transcriber", name: str, file: Path, outputs: Mapping[str, OutputFile]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Its row of the JSON, and the text of each output that has cues."""
    slides = args.slides and (_slides_file(args) or False)
    try:
        result = talk_options.transcribe(args, transcriber, file, slides=slides, terms=args.terms, split=args.split)
        return {"id": name, **result.as_json()}, {
            form: talk_options.formatted(result, form, cue_style(args), file, output.path, _slides_file(args))
            for form, output in outputs.items()
            if form in _WITH_CUES
        }
    except ClipError as error:
        log.error("%s: %s", name, error)
        return {"id": name, "text": "", "error": str(error)}, {}


def _table(rows: list[dict[str, Any]], form: str) -> str:
    if form == "json":
        return talk_options.as_json(rows)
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


def _write(output: OutputFile, rows: list[dict[str, Any]], text: str) -> bool:
    """Returns whether all went well."""
    failed = [row for row in rows if "error" in row]
    if _would_lose_text(output, rows):
        log.error("%s is kept as it was, since it has text that this run did not give.", output.path)
        if any(row["text"] for row in rows):
            OutputFile("-", "").write_text(text)
        return False
    if output.is_stream or len(failed) < len(rows):
        output.write_text(text)
    return not failed


def run(args: argparse.Namespace) -> int:
    args.format = args.format or [ending if (ending := ending_of(args.output)) in FORMATS else "text"]
    args.split |= any(form in _WITH_CUES for form in args.format)
    _check(args)
    if not (plan := _plan(args)):
        return 0
    went_well, read_s = True, 0.0
    search = {name: True for name in ("fast", "greedy_ctc") if getattr(args, name)}
    first = next(iter(plan[0].files.values()))
    with _early_ocr(args, first) as ocr, talk_options.load(args, args.script, **search) as transcriber:
        transcriber.slide_reader.ocr = ocr
        if not transcriber.model.capabilities.wants_slides:
            ocr.close()
        started = time.perf_counter()
        for files, outputs in plan:
            results = [_transcribe(args, transcriber, name, file, outputs) for name, file in files.items()]
            rows, with_cues = [row for row, _ in results], results[0][1]
            for form, output in outputs.items():
                went_well &= _write(output, rows, with_cues.get(form, "") if form in _WITH_CUES else _table(rows, form))
            read_s += sum(row.get("length_s", 0) for row in rows)
            transcriber.discard_progress()
        if read_s:
            log.info("Read %.1f s, real-time factor %.2f", read_s, (time.perf_counter() - started) / read_s)
    return int(not went_well)

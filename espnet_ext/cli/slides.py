"""Read slides into plain files that you can correct.

One video, PDF, .pptx, picture, word list or folder of such files gives the slides of a talk,
with their times if it is a video. With --clips, each file is the slide of one clip
of a corpus, and is added to the output folder. Your corrections there are kept.
"""

import argparse
import sys
from pathlib import Path

from espnet_ext.errors import UserError, find_repeated, name_some
from espnet_ext.outputs import folder_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help="where the slides are")
    parser.add_argument(
        "-o", "--output", metavar="FOLDER", type=folder_argument, required=True, help="for the plain files"
    )
    parser.add_argument(
        "--ocr_models", metavar="FOLDER", type=Path, help="default: $AVSR_OCR_MODELS, or else PaddleOCR's hub"
    )
    clips = parser.add_argument_group("the slides of a corpus")
    clips.add_argument(
        "--clips", action="store_true", help="each FILE is a picture, a video (its first frame) or a slide.scp of them"
    )
    clips.add_argument("--keywords", metavar="MODEL", help="also ask this vision-language model what pictures show")
    clips.add_argument("--question", help="what to ask it (default: the question of the LiPS-AVSR paper)")
    clips.add_argument("--trust_remote_code", metavar="MODEL", help="let this model run its own Python code")
    clips.add_argument("--no_ocr", dest="ocr", action="store_false", help="keywords only")
    clips.add_argument("--device", default="cpu", help="of that model, such as cuda (default: cpu)")


def run(args: argparse.Namespace) -> int:
    if not args.keywords and (args.question or args.trust_remote_code or not args.ocr):
        raise UserError("--question, --trust_remote_code and --no_ocr go with --keywords MODEL.")
    if args.clips:
        return _read_clips(args)
    if len(args.files) > 1 or args.keywords:
        raise UserError("Several files, and --keywords, need --clips. For one talk's pictures, give their folder.")
    return _read_talk(args)


def _read_talk(args: argparse.Namespace) -> int:
    from espnet_ext.scoring.term_tables import format_terms
    from espnet_ext.slides.ocr import Ocr
    from espnet_ext.slides.timeline import read_timeline

    (source,) = args.files
    if (source / "text").is_dir():
        raise UserError(f"{source} already holds slides as plain files. Give it to avsr transcribe --slides.")
    if source.is_dir() and source.resolve() == args.output.resolve():  # its files would never be read again
        raise UserError(f"{source} is the folder that is read. Give the plain files a folder of their own.")
    with Ocr(args.ocr_models) as ocr:
        timeline = read_timeline(source, ocr, args.output)
    for index, terms in enumerate(timeline.terms):
        print(timeline.slide_id(index), format_terms(terms))
    print(f"{len(timeline.slides)} slides in {args.output}; OCR read {ocr.calls} pictures.", file=sys.stderr)
    return 0


def _read_clips(args: argparse.Namespace) -> int:
    from espnet_ext.datadir.tables import read_table
    from espnet_ext.slides.extract import extract_slides
    from espnet_ext.slides.folder import FAILED, open_for_writing, read_slide_folder
    from espnet_ext.slides.settings import PAPER_QUESTION, SlideSettings

    record = open_for_writing(args.output, for_clips=True)
    sources: list[tuple[str, Path]] = []
    for path in args.files:
        if path.suffix == ".scp":
            sources += [(key, Path(value)) for key, value in read_table(path).items() if value]
        else:
            key = "_".join(path.stem.split())
            earlier = Path(record.clips[key][0]) if key in record.clips else path
            if earlier.is_file() and path.exists() and not earlier.samefile(path):
                raise UserError(f"{args.output} has a clip {key} already, from {earlier}. Name {path} in a slide.scp.")
            sources.append((key, path))
    if repeated := find_repeated(key for key, _ in sources):
        raise UserError(f"More than one file has the id {name_some(repeated)}. Name them in a slide.scp instead.")
    settings = SlideSettings(
        ocr=args.ocr,
        ocr_models=args.ocr_models,
        keyword_model=args.keywords,
        question=args.question or PAPER_QUESTION,
        trust_remote_code=args.trust_remote_code,
    )
    failed = extract_slides(dict(sources), args.output, settings, args.device, adding=True).failed
    read_slide_folder(args.output)  # says what is wrong with it, as a recipe would
    if failed:
        raise UserError(
            f"{len(failed)} of {len(sources)} slides could not be opened; {args.output / FAILED} lists them. "
            f"The first: {next(iter(failed.values()))}"
        )
    return 0

"""Turn unlabelled videos with sound into a data folder, with Whisper's transcripts and word times.

  avsr label videos --like data/train -o data/extra1      a recipe on data then trains on it too

Videos are cut at pauses into pieces of up to 16 s, and are not copied. Pieces in another language, of low
confidence or without a talking face are listed in left_out.txt. The folder is marked as model-labelled.
Repeat the command to go on after a kill, or to add videos: finished work is not done again.
"""

import argparse
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_ext.cli.import_ import check_id_prefix, report_left_out
from espnet_ext.datadir.set_names import DEV, TEST, is_for_training
from espnet_ext.errors import UserError
from espnet_ext.outputs import folder_argument

if TYPE_CHECKING:
    from espnet_ext.inference.whisper.model import WhisperModel
    from espnet_ext.labelling.output import Selection
    from espnet_ext.labelling.style import Style

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", type=Path, nargs="+", metavar="VIDEO", help="of any length, or a folder of them")
    add("-o", "--output", type=folder_argument, required=True, metavar="DATA_FOLDER")
    add("--like", type=Path, metavar="DATA_FOLDER", help="a labelled set, whose case, hyphens and script are followed")
    add("--language", metavar="CODE", help="the one to keep, such as en or zh (default: that of most pieces)")
    add("--min_confidence", type=float, default=0.5, metavar="P", help="of a piece, 0 to 1 (default: %(default)s)")
    add("--speaker_from", choices=("folder", "prefix"), help="anna from anna/01.mp4, or from anna_01.mp4")
    add("--mouth", action="store_true", help="the videos are already cropped to the mouth")
    add("--id_prefix", default="auto_", metavar="TEXT", help="put before every id (default: %(default)s)")
    add = parser.add_argument_group("Whisper").add_argument
    add("--model", help="a folder, archive, URL or hub name (default: one that suits this machine)")
    add("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    add("--beam_size", type=int, default=1, metavar="N", help="default: %(default)s, the fastest")


def _check(args: argparse.Namespace) -> None:
    check_id_prefix(args.id_prefix)
    if not 0 <= args.min_confidence <= 1:
        raise UserError("--min_confidence is a probability. Give one from 0 to 1.")
    if args.output.name in (DEV, TEST):
        raise UserError(f"A model's labels are no reference, so they cannot be {args.output.name}. Name them extra1.")


def _style(like: Path | None) -> "Style":
    from espnet_ext.datadir.folder import read_folder
    from espnet_ext.labelling.style import Style

    if like is None:
        return Style()
    if texts := [each.text for each in read_folder(like, allow_pipes=True, needs_video=False) if each.text]:
        return Style.of(texts)
    raise UserError(f"{like} has no transcripts. Give --like a labelled set, such as data/train.")


def _other_sets(args: argparse.Namespace) -> list[Path]:
    """Those that a recipe would use beside the output. Their videos must not be trained on again."""
    from espnet_ext.datadir.folder import find_folders

    beside = find_folders(args.output.parent) if is_for_training(args.output.name) else {}
    return [*filter(None, [args.like]), *(folder for name, folder in beside.items() if name != args.output.name)]


def _earlier_default(folder: Path) -> str | None:
    """Another machine or release may suit another Whisper, which would label every video again."""
    from espnet_ext.datadir.tables import read_table
    from espnet_ext.talk.hardware import DEFAULT_WHISPERS

    labellers = read_table(path).values() if (path := folder / "utt2labeller").is_file() else ()
    return next((name for name in DEFAULT_WHISPERS if Path(name).name in labellers), None)


def _load(args: argparse.Namespace) -> tuple["WhisperModel", str, object]:
    """The model, its name, and what changes when it does."""
    from espnet_ext.importing.found import as_id
    from espnet_ext.inference.loading import torch_device
    from espnet_ext.inference.whisper.model import WhisperModel
    from espnet_ext.talk.hardware import choose_whisper, find_hardware, locate_or_choose
    from espnet_ext.talk.journal import identity

    device, wanted = torch_device(args.device), args.model or _earlier_default(args.output)
    folder = locate_or_choose(wanted, device)
    model = WhisperModel.load(folder, device, {"beam_size": args.beam_size})
    name = Path(wanted or choose_whisper(find_hardware(device))).absolute().name
    return model, as_id(name), identity(folder)


def _summary(selection: "Selection") -> str:
    from espnet_ext.talk.meter import clock

    kept, kinds = selection.utterances, Counter(reason.kind for _, reason in selection.left_out)
    length_s = sum(each.segment.end_s - each.segment.start_s for each in kept if each.segment)
    left_out = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common()) or "nothing"
    videos = {each.video for each in kept}
    return f"model-labelled utterances {len(kept)} ({clock(length_s)}), videos {len(videos)}; left out: {left_out}"


def run(args: argparse.Namespace) -> int:
    from espnet_ext.importing.output import LEFT_OUT
    from espnet_ext.labelling.output import LabelledFolder, select
    from espnet_ext.labelling.record import FORMAT_VERSION, Reason, Record
    from espnet_ext.labelling.videos import find_repeats, list_videos

    _check(args)
    videos, style = list_videos(args.videos, args.id_prefix, args.speaker_from), _style(args.like)
    paths = [video.source for video in videos]
    folder = LabelledFolder(args.output, paths, args.like)
    unused = {path: Reason("repeated", why) for path, why in find_repeats(paths, _other_sets(args)).items()}

    from espnet_ext.labelling.passes import Passes, identity_of
    from espnet_ext.labelling.transcriber import PieceTranscriber
    from espnet_ext.pipeline.fingerprint import fingerprint
    from espnet_ext.talk.journal import open_journal
    from espnet_ext.talk.reader import Reader

    model, name, origin = _load(args)
    language = Reader(model, language=args.language).language
    settings = fingerprint(FORMAT_VERSION, origin, args.beam_size, vars(style), args.mouth)
    record, earlier = Record(settings=settings, language=language), folder.earlier
    if earlier and earlier.settings == settings and language in (None, earlier.language):
        record.language, named = earlier.language, set(paths) - unused.keys()
        record.videos = {
            path: each for path, each in earlier.videos.items() if path in named and each.identity == identity_of(path)
        }
    with open_journal(args.output, [str(args.output.resolve()), settings, record.language]) as journal:
        waiting = [path for path in paths if path not in unused and path not in record.videos]
        unused |= Passes(PieceTranscriber(model, style), journal, args.mouth).run(waiting, record)
        selection = select([replace(each, labeller=name) for each in videos], record, unused, args.min_confidence)
        if not selection.utterances:
            report_left_out(selection.lines(), "")
            raise UserError(f"Nothing was written: {_summary(selection)}.")
        folder.write(selection, record, args.mouth)
        journal.discard()
    report_left_out(selection.lines(), f", all in {args.output / LEFT_OUT}")
    print(f"{args.output}: {_summary(selection)}")
    return 0

"""The Chinese Continuous Visual Speech Recognition Challenge: CN-CVS, and the data of one of its two tasks."""

import logging
from pathlib import Path
from typing import Literal

from pydantic import Field

from espnet_ext.config import Settings
from espnet_ext.corpora.absent_videos import check_videos
from espnet_ext.corpora.cnvsrc.archives import unpack, unpack_cncvs
from espnet_ext.corpora.cnvsrc.lists import UNKNOWN, read_list, read_units
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some

_BASELINE = "https://github.com/MKT-Dataoceanai/CNVSRC2023Baseline"
_LAYOUT = """The corpus folder holds the archives, or what they unpack to, and a clone of the baseline:
  cncvs/news/news_part01.tar.gz ...      or  cncvs/news/n001/video/n001_00001_001.mp4 ...
  cncvs/speech/speech_part01.tar.gz ...  or  cncvs/speech/s00001/video/s00001_001_00001.mp4 ...
  {task}-dev.tar.gz   or  {task}/dev/video/*.mp4
  {task}-eval.tar.gz  or  {task}/eval/video/*.mp4 (once it is released)
  CNVSRC2023Baseline/  for the transcripts: git clone {baseline}"""
_UNITS_FILES = ("datamodule/char_units.txt", "spm/unigram/unigram5000_units.txt")
_SPEAKER_LETTERS = 4  # at the start of an id of the Multi task

logger = logging.getLogger(__name__)


class Options(Settings):
    task: Literal["single", "multi"] = Field("multi", description="single or multi (default): the challenge's task")
    baseline: str = Field("", description="a clone of the baseline, for its lists (default: the one in --corpus)")
    units: str = Field("", description="the file that spells the lists' token ids (default: the baseline's)")


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The sets pretrain, train and dev, and the unlabelled ``<task>_eval`` if its videos are there."""
    task = f"cnvsrc-{options.task}"
    layout = _LAYOUT.format(task=task, baseline=_BASELINE)
    if corpus is None or not corpus.is_dir():
        problem = "No corpus was given" if corpus is None else f"{corpus} is not a folder"
        raise UserError(f"{problem}. Set 'corpus' in run.sh, or give --corpus DIR. {layout}")
    root = corpus.absolute()

    # The lists go first: a mistake in them should not wait for hours of unpacking.
    folder = _find_lists(root, options.baseline, layout)
    units = read_units(Path(options.units) if options.units else _find_units(folder))
    lists = {"pretrain": ("cncvs", "train.csv"), "train": (task, "train.csv"), "dev": (task, "valid.csv")}
    texts = {
        name: {root / dataset / video: text for video, text in read_list(folder / dataset / file, units).items()}
        for name, (dataset, file) in lists.items()
    }
    if not all(map(Path.is_file, [*texts["train"], *texts["dev"]])):
        unpack(root / f"{task}-dev.tar.gz", root)
    if not all(map(Path.is_file, texts["pretrain"])):
        unpack_cncvs(root)
    for name, parts in lists.items():
        check_videos(list(texts[name]), folder.joinpath(*parts), f"Add the archives that they are in. {layout}")

    def speaker(video: Path) -> str:
        return video.stem[:_SPEAKER_LETTERS] if options.task == "multi" else "single"

    # An unknown character is not learnt, and so is never submitted. In dev it stays, and counts as an error.
    sets = {
        "pretrain": [
            Utterance(video.stem, video.parent.parent.name, video, text.replace(UNKNOWN, ""))
            for video, text in texts["pretrain"].items()
        ],
        # With a prefix, since nothing promises that the evaluation clips are numbered apart from these.
        "train": [
            Utterance(f"{options.task}_{video.stem}", speaker(video), video, text.replace(UNKNOWN, ""))
            for video, text in texts["train"].items()
        ],
        "dev": [Utterance(video.stem, speaker(video), video, text) for video, text in texts["dev"].items()],
    }
    if videos := _evaluation_videos(root, task):
        sets[f"{options.task}_eval"] = [Utterance(video.stem, speaker(video), video) for video in videos]
    return sets


def _find_lists(root: Path, baseline: str, layout: str) -> Path:
    """The folder with cncvs/train.csv: a baseline's ``data``, or the corpus folder if the lists were copied there."""
    within, clone = (Path(baseline).absolute(), "") if baseline else (root, "[!.]*/")
    patterns = [f"{clone}{inner}/cncvs/train.csv" for inner in ("data", "VSR/data")]
    found = sorted(file.parents[1] for pattern in patterns for file in within.glob(pattern))
    if len(found) > 1:
        raise UserError(f"There are lists in {name_some(map(str, found))}. Choose one folder with --baseline.")
    if found:
        return found[0]
    if (within / "cncvs/train.csv").is_file():
        return within
    raise UserError(
        f"{within} has no baseline with data/cncvs/train.csv, so there are no transcripts. "
        f"Clone it into {root}, or give its folder as --baseline. {layout}"
    )


def _find_units(lists: Path) -> Path:
    for file in _UNITS_FILES:
        for path in (lists.parent / file, lists / Path(file).name):
            if path.is_file():
                return path
    raise UserError(
        f"The lists in {lists} hold token ids, and no units file is beside them. "
        f"Give the same baseline's {' or '.join(_UNITS_FILES)} as --units."
    )


def _evaluation_videos(root: Path, task: str) -> list[Path]:
    # No list names these clips, so only the archive can show that the folder lacks some.
    archive, folder = root / f"{task}-eval.tar.gz", root / task / "eval/video"
    unpack(archive, root)
    videos = sorted(folder.glob("[!.]*.mp4"))
    if not videos:
        logger.warning("  %s has no videos, so there will be no submission. Add %s and run again.", folder, archive)
    return videos

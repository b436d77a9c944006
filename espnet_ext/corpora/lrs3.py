"""LRS3: sentences from TED and TEDx talks (Afouras, Chung and Zisserman, 2018)."""

import hashlib
import logging
from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import Field

from espnet_ext.config import Settings
from espnet_ext.corpora.lrs.clips import read_clips, read_names, read_pretraining
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some

_LAYOUT = """Give --corpus DIR, where DIR holds:
  trainval/<talk>/50001.mp4 and 50001.txt ...
  test/<talk>/00001.mp4 and 00001.txt ...
  pretrain/<talk>/00001.mp4 and 00001.txt ...
To unpack the download there: 'cat lrs3_pretrain_part* > lrs3_pretrain.zip', then unzip that, lrs3_trainval.zip and
lrs3_test_v0.4.zip. --subset 30h needs nothing of pretrain."""

logger = logging.getLogger(__name__)


class Options(Settings):
    subset: Literal["30h", "433h"] = Field("433h", description="30h: trainval; 433h (default): also pretrain")
    dev_clips: int = Field(1200, ge=1, description="dev is whole talks, with at least this many clips (default: 1200)")
    dev_list: str = Field("", description="instead, a file that lists dev's clips, such as AV-HuBERT's lrs3-valid.id")


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The sets train and dev, both from trainval, and test; for 433h also pretrain."""
    if corpus is None:
        raise UserError(f"This recipe cannot download LRS3. {_LAYOUT}")
    root = corpus.absolute()
    parts = ("trainval", "test", "pretrain") if options.subset == "433h" else ("trainval", "test")
    names = {part: _find_names(root / part) for part in parts}
    if options.dev_list:
        dev, dev_talks = _listed_dev(Path(options.dev_list), names["trainval"]), set()
    else:
        dev_talks = _choose_talks(names["trainval"], options.dev_clips)
        dev = {name for name in names["trainval"] if _talk(name) in dev_talks}
    train = [name for name in names["trainval"] if name not in dev]
    if not train:
        raise UserError(f"Dev would take all {len(dev)} clips of trainval. Lower --dev_clips, or shorten --dev_list.")

    sets = {
        "dev": read_clips(root / "trainval", sorted(dev), held_out=True),
        "test": read_clips(root / "test", names["test"], held_out=True),
        "train": read_clips(root / "trainval", train),
    }
    if "pretrain" in names:
        kept = [name for name in names["pretrain"] if _talk(name) not in dev_talks]
        if count := len(names["pretrain"]) - len(kept):
            logger.info("  %d pretraining clips are from dev's %d talks and are left out", count, len(dev_talks))
        sets["pretrain"] = read_pretraining(root / "pretrain", kept, [*sets["dev"], *sets["test"]])
    return sets


def _talk(name: str) -> str:
    return name.partition("/")[0]


def _find_names(part: Path) -> list[str]:
    """Either of a clip's two files names it, so that the loss of the other is noticed."""
    files = (file for file in part.glob("[!.]*/[!.]*") if file.suffix in (".mp4", ".txt"))
    if names := sorted({f"{file.parent.name}/{file.stem}" for file in files}):
        return names
    raise UserError(f"{part} {'has no clips' if part.exists() else 'is missing'}. {_LAYOUT}")


def _choose_talks(names: list[str], fewest_clips: int) -> set[str]:
    """In the order of their ids' hashes, so that a copy that lacks other talks has the same dev set."""
    counts = Counter(map(_talk, names))
    chosen, clips = set(), 0
    for talk in sorted(counts, key=lambda talk: hashlib.sha256(talk.encode()).digest()):
        if clips >= fewest_clips:
            break
        chosen.add(talk)
        clips += counts[talk]
    return chosen


def _listed_dev(path: Path, trainval: list[str]) -> set[str]:
    dev = set(read_names(path, "trainval"))
    if absent := sorted(dev.difference(trainval)):
        raise UserError(f"{path} lists {name_some(absent)}, which trainval lacks. Complete the corpus or the list.")
    return dev

"""LRS2: sentences from BBC television (Afouras, Chung, Senior, Vinyals and Zisserman, 2018)."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from espnet_ext.config import Settings
from espnet_ext.corpora.lrs.clips import read_clips, read_names, read_pretraining
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError

_TREE = "mvlrs_v1"
_LAYOUT = """Give --corpus DIR, where DIR holds:
  train.txt, val.txt, test.txt, pretrain.txt   (here or in mvlrs_v1)
  mvlrs_v1/main/<programme>/00001.mp4 and 00001.txt ...
  mvlrs_v1/pretrain/<programme>/00001.mp4 and 00001.txt ...
To unpack the download there: 'tar xf lrs2_v1.tar', or 'cat lrs2_v1_part* | tar xf -'.
--subset 29h needs nothing of pretrain."""


class Options(Settings):
    subset: Literal["29h", "224h"] = Field("224h", description="29h: the train list; 224h (default): also pretrain")


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The sets train, dev (the corpus's val) and test, and for 224h also pretrain."""
    if corpus is None:
        raise UserError(f"LRS2 is licensed by the BBC, and this recipe cannot download it. {_LAYOUT}")
    root = corpus.absolute()
    tree = root if (root / "main").is_dir() else root / _TREE
    lists = {"train": ("main", "train.txt"), "dev": ("main", "val.txt"), "test": ("main", "test.txt")}
    if options.subset == "224h":
        lists["pretrain"] = ("pretrain", "pretrain.txt")
    names = {}
    for name, (part, file) in lists.items():
        path = tree / file if (tree / file).exists() else tree.parent / file
        for needed in (tree / part, path):
            if not needed.exists():
                raise UserError(f"{needed} is missing. {_LAYOUT}")
        names[name] = read_names(path, part)

    sets = {name: read_clips(tree / "main", names[name], held_out=name != "train") for name in ("dev", "test", "train")}
    if "pretrain" in names:
        sets["pretrain"] = read_pretraining(tree / "pretrain", names["pretrain"], [*sets["dev"], *sets["test"]])
    return sets

"""Chinese-LiPS: Mandarin talks with lip video and slides (Zhao, Jia, Wang, Zhou, Wang and Qin, 2025).

The releases disagree about folders, and the lists' path columns fit none for certain, so files are found by clip id.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field

from espnet_ext.config import Settings
from espnet_ext.corpora.absent_videos import MOST_LOST_SHARE
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some

log = logging.getLogger(__name__)

_LISTS = {"train": "meta_train.csv", "dev": "meta_valid.csv", "test": "meta_test.csv"}
_SLIDE_TEXT = "meta_test.json"
_LAYOUT = """Give --corpus DIR, with the lists and the unzipped archives at any depth in DIR:
  meta_train.csv, meta_valid.csv, meta_test.csv
  meta_test.json                             for --slides released (the default)
  processed_test/<id>.wav and <id>.mp4 ...   for --release processed (the default)
  <speaker>/WAV/<id>.wav and <speaker>/FACE/<id>_FACE.mp4 ...   for --release raw
  <speaker>/PPT/<id>_PPT.mp4, or <id>_PPT.jpg of image.zip      for --slides pictures
To decode without training, the test set is enough."""
_SPLIT_ARCHIVE = "If train.z01 and its fellows would not unzip, take processed_train.zip and --release processed."


class Options(Settings):
    release: Literal["processed", "raw"] = Field(
        "processed", description="processed (default): mouth video and 16 kHz sound; raw: face video and 48 kHz sound"
    )
    slides: Literal["released", "pictures"] = Field(
        "released", description="released (default): the text in meta_test.json; pictures: read the slides here"
    )


def videos_show(options: Options) -> Literal["face", "mouth"]:
    return "mouth" if options.release == "processed" else "face"


class _Tree:
    """The corpus's files by name."""

    def __init__(self, root: Path, release: str) -> None:
        self.root, self._is_raw = root, release == "raw"
        self.files: dict[str, Path] = {}
        for folder, subfolders, names in root.walk(follow_symlinks=True):
            # A stage's own copies of the data must not be found, nor the shadow files of archives made on a Mac.
            is_ours = "experiment.json" in names
            subfolders[:] = [] if is_ours else sorted(each for each in subfolders if not each.startswith((".", "__")))
            for name in names:
                # Both releases have <id>.wav.
                if not name.endswith(".wav") or (folder.name.upper() == "WAV") == self._is_raw:
                    self.files.setdefault(name, folder / name)

    def needed(self, name: str) -> Path:
        if name not in self.files:
            raise UserError(f"There is no {name} in {self.root}. {_LAYOUT}")
        return self.files[name]

    def recordings(self, clip_id: str) -> tuple[str, str]:
        """The names of its video and its sound."""
        return f"{clip_id}{'_FACE' if self._is_raw else ''}.mp4", f"{clip_id}.wav"

    def path(self, name: str) -> Path:
        """A file that is not there gets a path all the same, so that the crop stage lists its clip."""
        return self.files.get(name, self.root / name)

    def picture(self, clip_id: str) -> Path | None:
        return self.files.get(f"{clip_id}_PPT.jpg") or self.files.get(f"{clip_id}_PPT.mp4")


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The set test, and train and dev (the corpus's valid) if any of their recordings are there."""
    from espnet_ext.corpora.chinese_lips.lists import read_transcripts

    if corpus is None or not corpus.is_dir():
        problem = (
            "Chinese-LiPS is gated, and this recipe cannot download it"
            if corpus is None
            else f"{corpus} is not a folder"
        )
        raise UserError(f"{problem}. {_LAYOUT}")
    tree, sets = _Tree(corpus.absolute(), options.release), {}
    listed = {
        name: read_transcripts(tree.needed(file))
        for name, file in _LISTS.items()
        if name == "test" or file in tree.files
    }
    for name, texts in listed.items():
        wanted = [file for key in texts for file in tree.recordings(key)]
        absent = [file for file in wanted if file not in tree.files]
        if name != "test" and absent == wanted:
            log.info("  %s is left out: %s has none of its %s recordings", name, corpus, options.release)
            continue
        _check_few_lost(absent, len(wanted), f"{options.release} recordings", name)
        slides = _slides(tree, name, texts, options, downloads) if name != "train" else {}
        sets[name] = [_utterance(tree, key, texts[key], slides.get(key)) for key in sorted(texts)]
    return sets


def _utterance(tree: _Tree, clip_id: str, text: str, slide: Path | None) -> Utterance:
    video, sound = map(tree.path, tree.recordings(clip_id))
    return Utterance(clip_id, clip_id.partition("_")[0], video, text, audio=str(sound), slide=slide)


def _check_few_lost(absent: list[str], total: int, what: str, name: str) -> None:
    if len(absent) > MOST_LOST_SHARE * total:
        advice = f"{_SPLIT_ARCHIVE} " if name == "train" else ""
        raise UserError(
            f"{len(absent)} of the {total} {what} for {_LISTS[name]} are missing: {name_some(absent, 3)}. "
            f"{advice}{_LAYOUT}"
        )


def _slides(tree: _Tree, name: str, texts: Mapping[str, str], options: Options, downloads: Path) -> dict[str, Path]:
    """By clip. Only the raw release has slides for dev."""
    from espnet_ext.corpora.chinese_lips.lists import write_slide_text

    if options.slides == "pictures":
        found = {key: picture for key in texts if (picture := tree.picture(key))}
    else:
        found = write_slide_text(tree.needed(_SLIDE_TEXT), downloads / "slide_text") if name == "test" else {}
    if found or name == "test":
        absent = [key for key in texts if key not in found]
        _check_few_lost(absent, len(texts), f"slides (--slides {options.slides})", name)
        if absent:
            log.warning("  %s has no slide for %s", name, name_some(absent))
    return found

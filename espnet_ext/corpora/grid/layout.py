"""Finding the speakers and clips in a GRID folder."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from espnet_ext.errors import UserError, name_some

VIDEO_SUFFIXES = (".mpg", ".mp4")  # where a clip has both, the original MPEG is used

_EXPECTED = (
    "Expected GRID as Zenodo's archives unpack: s1/bbaf2n.mpg (or .mp4) and so on, in a folder for each speaker, "
    "and optionally alignments/s1/bbaf2n.align and splits/train.txt, dev.txt, test.txt."
)


class Clip(NamedTuple):
    speaker: int
    code: str  # the file's stem, such as bbaf2n

    @property
    def id(self) -> str:
        return f"s{self.speaker}_{self.code}"


def name_speakers(speakers: Iterable[int]) -> str:
    return name_some((f"s{speaker}" for speaker in sorted(speakers)), most=10)


def find_videos(root: Path) -> dict[Clip, Path]:
    """Every video that lies directly in a speaker's folder. There is at least one."""
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise UserError(f"{root} {problem}. {_EXPECTED} Give that folder as --corpus, or leave it out to download.")
    videos: dict[Clip, Path] = {}
    for speaker, folder in speaker_folders(root).items():
        for suffix in VIDEO_SUFFIXES:
            for code, path in files_by_stem(folder, suffix).items():
                videos.setdefault(Clip(speaker, code), path)
    if not videos:
        raise UserError(f"{root} has no GRID clips. {_EXPECTED} {_advise(root)}")
    return videos


def speaker_folders(parent: Path) -> dict[int, Path]:
    return {int(path.name[1:]): path for path in _entries(parent) if _is_speaker(path.name) and path.is_dir()}


def files_by_stem(folder: Path, suffix: str) -> dict[str, Path]:
    # macOS leaves a hidden ._ twin beside each file.
    return {path.stem: path for path in _entries(folder) if path.suffix.lower() == suffix and path.name[0] != "."}


def _is_speaker(name: str) -> bool:
    return re.fullmatch(r"s[1-9][0-9]*", name) is not None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir(), key=str)
    except OSError as error:
        raise UserError(f"Cannot read {folder}: {error.strerror}.") from None


def _advise(root: Path) -> str:
    if _is_speaker(root.name):
        return f"This is one speaker's folder: use --corpus {root.parent} --speakers {root.name[1:]}."
    if archives := [path.name for path in _entries(root) if path.suffix == ".zip" and _is_speaker(path.stem)]:
        return f"Unzip {name_some(archives)} in this folder first."
    return "Give that folder as --corpus, or leave it out to download."

"""Where the material of a distortion comes from: a set's other utterances, and folders of noise."""

import hashlib
import json
import logging
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from espnet_ext.errors import UserError
from espnet_ext.media.audio import count_sound_frames, read_sound
from espnet_ext.media.clock import FPS, SAMPLES_PER_FRAME

log = logging.getLogger(__name__)

Part = Literal["train", "dev", "test"]
SOUND_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".sph")
_MUSAN_FOLDERS = {"babble": "speech", "noise": "noise", "music": "music"}
_DEALT_TO: tuple[Part, ...] = ("test", "dev", "train", "train", "train")
_LONGEST_KEPT_FRAMES = 20 * FPS  # a shorter recording is decoded once and kept; of a longer one, only a window
_SAMPLED_BYTES = 1 << 16


def _digest(listed: object) -> str:
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()[:16]


class Donors:
    """The utterances of one set, which lend spans and babble to each other."""

    def __init__(
        self,
        frame_counts: Mapping[str, int],
        frames_of: Callable[[str], np.ndarray],
        samples_of: Callable[[str], np.ndarray],
    ) -> None:
        self.frame_counts = frame_counts
        self.frames_of = frames_of
        self.samples_of = samples_of
        self._ids = sorted(key for key, count in frame_counts.items() if count)

    @property
    def digest(self) -> str:
        return _digest([(key, self.frame_counts[key]) for key in self._ids])

    def draw(self, besides: str, count: int, random: np.random.Generator) -> list[str]:
        """Different ids, as far as there are enough, and never ``besides``."""
        own = bisect_left(self._ids, besides)
        is_listed = self._ids[own : own + 1] == [besides]
        if len(self._ids) == is_listed:
            raise UserError(f"{besides} is alone in its set, and this distortion borrows from another utterance.")
        places = _draw_places(len(self._ids) - is_listed, count, random)
        return [self._ids[place + (is_listed and place >= own)] for place in places]


def _draw_places(available: int, count: int, random: np.random.Generator) -> list[int]:
    return random.choice(available, count, replace=count > available).tolist()


class NoiseFolder:
    """The sound files under a folder, or those that belong to one part of an experiment.

    If the folder has any subfolder named for a part, each part takes its own. Otherwise each file goes to the part
    that its name hashes to, so that adding files moves none. Where that leaves a part empty, all share all.
    """

    def __init__(self, folder: Path, part: Part | None = None) -> None:
        if not folder.is_dir():
            raise UserError(f"The noise folder {folder} is missing. Give MUSAN's folder, or any with sound files.")
        split = {each.name.lower(): each for each in folder.glob("*/") if each.name.lower() in _DEALT_TO}
        if part and split and part not in split:
            raise UserError(f"The noise folder {folder} has {' and '.join(sorted(split))}, but no {part}. Add that.")
        self.folder = split[part] if part and split else folder
        found = [name for name in _MUSAN_FOLDERS.values() if (self.folder / name).is_dir()]
        # One such name does not make MUSAN's layout. A kind without a subfolder takes any file.
        subfolders = {kind: name if name in found and len(found) > 1 else "" for kind, name in _MUSAN_FOLDERS.items()}
        listed = {each: self._list(each, None if split else part) for each in set(subfolders.values())}
        self._names = {kind: listed[subfolder] for kind, subfolder in subfolders.items()}
        self.files = {name: self.folder / name for name in sorted(chain.from_iterable(listed.values()))}

    def _list(self, subfolder: str, part: Part | None) -> list[str]:
        names = sorted(file.relative_to(self.folder).as_posix() for file in self._walk(subfolder))
        if not names:
            raise UserError(f"{self.folder / subfolder} holds no sound files ({', '.join(SOUND_SUFFIXES)}).")
        if part is None:
            return names
        parts = {name: _DEALT_TO[int(_digest(name), 16) % len(_DEALT_TO)] for name in names}
        if set(parts.values()) != set(_DEALT_TO):
            log.warning("%s has too few files to keep dev and test apart: they share them.", self.folder)
            return names
        return [name for name in names if parts[name] == part]

    def _walk(self, subfolder: str) -> Iterable[Path]:
        for parent, _, names in (self.folder / subfolder).walk(follow_symlinks=True):
            yield from (parent / name for name in names if name[0] != "." and name.lower().endswith(SOUND_SUFFIXES))

    @cached_property
    def digest(self) -> str:
        """Of the files' names, sizes and a sample of their bytes, wherever the folder lies."""
        return _digest([(name, *_size_and_sample(path)) for name, path in self.files.items()])

    def draw(self, kind: str, count: int, random: np.random.Generator) -> list[str]:
        names = self._names[kind]
        drawn = [names[place] for place in _draw_places(len(names), count, random)]
        for name in drawn:  # a bad file is to be refused as a manifest is drawn, not after the training
            _length_of(self.folder / name)
        return drawn

    def read(self, name: str, position: float, frames: int) -> np.ndarray:
        """``frames`` frames of sound from ``position``, a share of the file's length."""
        path = self.folder / name
        length = _length_of(path)
        if length <= max(frames, _LONGEST_KEPT_FRAMES):
            return looped(_whole(path), position, frames)
        return read_sound(path, frames, int(position * (length - frames)) / FPS).samples


def _size_and_sample(path: Path) -> tuple[int, int]:
    """All of MUSAN would be 12 GB to read at every stage."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - _SAMPLED_BYTES) // 2)
        return size, zlib.crc32(file.read(_SAMPLED_BYTES))


_length_of = lru_cache(maxsize=4096)(count_sound_frames)


@lru_cache(maxsize=256)
def _whole(path: Path) -> np.ndarray:
    return read_sound(path, _length_of(path)).samples


def looped(samples: np.ndarray, position: float, frames: int) -> np.ndarray:
    """``frames`` frames of sound from ``position``, a share of the length, going round as often as needed."""
    return np.resize(np.roll(samples, -int(position * len(samples))), frames * SAMPLES_PER_FRAME)


@dataclass(frozen=True)
class Sources:
    donors: Donors
    noise: NoiseFolder | None = None  # without one, babble is made of the donors

    @property
    def noise_digest(self) -> str:
        return (self.noise or self.donors).digest

    def draw_noise(self, kind: str, besides: str, count: int, random: np.random.Generator) -> list[str]:
        return self.noise.draw(kind, count, random) if self.noise else self.donors.draw(besides, count, random)

    def read_noise(self, name: str, position: float, frames: int) -> np.ndarray:
        if self.noise:
            return self.noise.read(name, position, frames)
        return looped(self.donors.samples_of(name), position, frames)

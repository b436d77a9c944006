"""Crops on disk: a folder of shards, each a zip archive of many clips.

A shard holds ``index.json`` and, for the clip numbered n there, ``n.h264`` and perhaps ``n.flac``.
A clip of sound alone has only ``n.flac``.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from espnet_ext.errors import UserError
from espnet_ext.files import replacing
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.geometry import GEOMETRY_VERSION
from espnet_ext.media.clock import SAMPLES_PER_FRAME
from espnet_ext.media.codecs import decode_frames, decode_sound, encode_frames, encode_sound

STORE_VERSION = 1
INDEX = "index.json"


def as_stored(frames: np.ndarray) -> np.ndarray:
    """The pixels that ``CropStore.lips`` would return for these uncut frames."""
    return decode_frames(encode_frames(frames))


class _Member(NamedTuple):
    """Where a member's bytes lie in its shard, so that reading a clip does not parse the archive's directory."""

    offset: int
    size: int
    crc: int


class _Clip(NamedTuple):
    shard: Path
    gaps: list[list[int]]
    video: _Member | int  # for sound alone, the side of the blank pictures that stand in
    audio: _Member | None


class ShardWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._clips: dict[str, dict[str, Any]] = {}
        self._rejected: dict[str, str] = {}

    def add(self, clip_id: str, lips: Lips, samples: np.ndarray | None = None, note: str | None = None) -> None:
        number = len(self._clips)
        self._write(f"{number}.h264", encode_frames(lips.frames))
        if samples is not None:
            self._write(f"{number}.flac", encode_sound(samples))
        self._clips[clip_id] = {"number": number, "frames": len(lips.frames), "gaps": lips.gaps(), "note": note}

    def add_sound(self, clip_id: str, samples: np.ndarray, side: int, note: str | None = None) -> None:
        """A clip without lips. It reads back with black pictures of this side, in none of which a face is found."""
        number, frames = len(self._clips), len(samples) // SAMPLES_PER_FRAME
        self._write(f"{number}.flac", encode_sound(samples))
        self._clips[clip_id] = {"number": number, "frames": frames, "gaps": [[0, frames]], "note": note, "blank": side}

    def reject(self, clip_id: str, reason: str) -> None:
        self._rejected[clip_id] = " ".join(reason.splitlines())

    def finish(self) -> None:
        index = {
            "store_version": STORE_VERSION,
            "geometry_version": GEOMETRY_VERSION,
            "clips": self._clips,
            "rejected": self._rejected,
        }
        self._write(INDEX, json.dumps(index, indent=1).encode())

    def _write(self, name: str, data: bytes) -> None:
        self._archive.writestr(zipfile.ZipInfo(name), data)  # a bare ZipInfo has a fixed date, and no compression


@contextmanager
def writing_shard(path: Path) -> Iterator[ShardWriter]:
    """The shard appears at ``path``, whole, when the block ends without an error."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        writer = ShardWriter(archive)
        yield writer
        writer.finish()


class CropStore:
    """Every shard in one or more folders. It keeps no file open, so it can be pickled or forked into data loaders."""

    def __init__(self, *folders: Path) -> None:
        self.folders = [Path(folder) for folder in folders]
        self.frame_counts: dict[str, int] = {}
        self.rejected: dict[str, str] = {}  # the reason, for clips that have no crops
        self.notes: dict[str, str] = {}  # what is amiss, for clips that were kept
        self._clips: dict[str, _Clip] = {}
        for folder in self.folders:
            if not folder.is_dir():
                raise UserError(f"{folder} is missing. Run the crop stage first.")
            for shard in sorted(folder.absolute().glob("[!.]*.zip")):  # a dot marks a half-written one
                try:
                    self._read_index(shard)
                except (OSError, zipfile.BadZipFile, KeyError, ValueError) as error:
                    raise _unusable(shard, f"is damaged or not a shard of crops ({error})") from None

    def has_lips(self, clip_id: str) -> bool:
        return isinstance(self._clip(clip_id).video, _Member)

    def has_sound(self, clip_id: str) -> bool:
        return self._clip(clip_id).audio is not None

    def lips(self, clip_id: str) -> Lips:
        clip = self._clip(clip_id)
        face_found = np.ones(self.frame_counts[clip_id], bool)
        for start, stop in clip.gaps:
            face_found[start:stop] = False
        if isinstance(clip.video, int):
            return Lips(np.zeros((len(face_found), clip.video, clip.video, 3), np.uint8), face_found)
        return Lips(decode_frames(_read(clip.shard, clip.video)), face_found)

    def audio(self, clip_id: str) -> np.ndarray | None:
        """float32 (640 * frames,) at 16 kHz; None if the clip had no sound that could be read."""
        clip = self._clip(clip_id)
        return decode_sound(_read(clip.shard, clip.audio)) if clip.audio else None

    def _clip(self, clip_id: str) -> _Clip:
        if clip_id not in self._clips:
            reason = self.rejected.get(clip_id, "Run the crop stage again.")
            raise UserError(f"{' or '.join(map(str, self.folders))} has no crops for {clip_id}. {reason}")
        return self._clips[clip_id]

    def _read_index(self, shard: Path) -> None:
        with zipfile.ZipFile(shard) as archive:
            index = json.loads(archive.read(INDEX))
            members = {m.filename: _Member(m.header_offset, m.file_size, m.CRC) for m in archive.infolist()}
        if (index["store_version"], index["geometry_version"]) != (STORE_VERSION, GEOMETRY_VERSION):
            raise _unusable(shard, "was written by another version of this package")
        for clip_id in [*index["clips"], *index["rejected"]]:
            if clip_id in self._clips or clip_id in self.rejected:
                raise _unusable(shard, f"holds {clip_id}, which another shard in the folder also holds")
        self.rejected |= index["rejected"]
        for clip_id, entry in index["clips"].items():
            number = entry["number"]
            video = entry.get("blank") or members[f"{number}.h264"]
            self._clips[clip_id] = _Clip(shard, entry["gaps"], video, members.get(f"{number}.flac"))
            self.frame_counts[clip_id] = entry["frames"]
            if entry["note"]:
                self.notes[clip_id] = entry["note"]


def stored_streams(folder: Path) -> tuple[set[str], set[str]]:
    """The ids that have lips, and those that have sound, even in a folder that is damaged or half rewritten."""
    with_lips, with_sound = set[str](), set[str]()
    for shard in folder.glob("[!.]*.zip"):
        with suppress(zipfile.BadZipFile, KeyError, ValueError), zipfile.ZipFile(shard) as archive:
            members = set(archive.namelist())
            for clip_id, entry in json.loads(archive.read(INDEX))["clips"].items():
                for ids, ending in ((with_lips, "h264"), (with_sound, "flac")):
                    if f"{entry['number']}.{ending}" in members:
                        ids.add(clip_id)
    return with_lips, with_sound


def _read(shard: Path, member: _Member) -> bytes:
    try:
        with shard.open("rb") as file:
            # A member's header is 30 bytes that end with the lengths of two more fields; its data follows those.
            file.seek(member.offset + 26)
            file.seek(int.from_bytes(file.read(2), "little") + int.from_bytes(file.read(2), "little"), 1)
            data = file.read(member.size)
    except OSError as error:
        raise UserError(f"Cannot read {shard}: {error.strerror}.") from None
    if zlib.crc32(data) != member.crc:
        raise _unusable(shard, "is damaged, or has changed since it was opened")
    return data


def _unusable(shard: Path, problem: str) -> UserError:
    return UserError(f"{shard} {problem}. Delete it and run the crop stage again.")

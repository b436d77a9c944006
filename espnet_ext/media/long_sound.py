"""The sound of a recording of any length, a little at a time.

Time 0 is where a player starts: at the first picture or the first sample, whichever comes first.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from espnet_ext.errors import ClipError
from espnet_ext.media.audio import SoundReader, choose_track
from espnet_ext.media.container import length_is_guessed, open_recording, picture_stream, seconds
from espnet_ext.media.faults import Faults
from espnet_ext.media.links import demux
from espnet_ext.media.packets import TruncatedError
from espnet_ext.media.timeline import read_timeline
from espnet_ext.media.tracks import track_note, track_stream, tracks_by_preference


class Outline(NamedTuple):
    length_s: float
    has_sound: bool
    picture_start_s: float | None  # None without a moving picture


def read_outline(path: Path, track: int | None = None) -> Outline:
    """With no decoding. Refuses an audio ``track``, counted from 1, that the file does not have."""
    with open_recording(path) as container:
        if track is not None:
            track_stream(container, path, track)
        picture = picture_stream(container)
        return Outline(
            _length_s(container, path),
            bool(container.streams.audio),
            None if picture is None else max(0.0, seconds(picture.start_time, picture) - _origin_s(container)),
        )


def _length_s(container: InputContainer, path: Path) -> float:
    if timeline := read_timeline(container, path):
        return timeline.end_s - _origin_s(container)
    if container.duration and not length_is_guessed(container, path):  # a browser's recorder leaves it out
        return container.duration / av.time_base
    ends = (seconds(packet.pts, packet) - _origin_s(container) for _, _, packet in demux(container, path, []))
    return max(ends, default=0.0)


def list_tracks(path: Path) -> dict[int, str | None]:
    """The audio tracks, the default one first, each with the note to give if it is read."""
    with open_recording(path) as container:
        tracks = [choose_track(container, path), *tracks_by_preference(container)]
        track_stream(container, path, tracks[0])
        return {track: track_note(container, track) for track in tracks}


def stream_sound(path: Path, track: int | None = None, faults: Faults | None = None) -> Iterator[np.ndarray]:
    """Short runs of float32 mono sound at 16 kHz. What is skipped, such as a lost tail, is added to ``faults``."""
    faults = faults or Faults()
    with open_recording(path) as container:
        reader = SoundReader(container, path, track, _origin_s(container), faults)
        try:
            yield from reader.runs()
        except TruncatedError as error:
            if not error.lacks_only_a_tail:
                raise
            faults.lost_tail = (error.found_s, error.stated_s)
        if faults.sound and not reader.found_s:
            raise ClipError(f"{path} holds no sound that can be decoded. Copy or download it again.")


class SoundCursor:
    """Cuts pieces out of a recording's sound, front to back. It holds only the latest, and never seeks."""

    def __init__(self, path: Path, track: int | None = None) -> None:
        self.faults = Faults()  # of what has been read so far
        self._runs = stream_sound(path, track, self.faults)
        self._held = np.zeros(0, np.float32)
        self._position = 0  # of the sample after those held

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples ``start`` to ``stop``, or fewer at the end. ``start`` must not lie before the last call's."""
        assert start >= self._position - len(self._held)
        runs = [self._held]
        while self._position < stop and (run := next(self._runs, None)) is not None:
            if self._position < start:
                runs.clear()
            runs.append(run)
            self._position += len(run)
        joined = np.concatenate(runs)
        self._held = joined[start - (self._position - len(joined)) :]
        return self._held[: stop - start]


def _origin_s(container: InputContainer) -> float:
    return (container.start_time or 0) / av.time_base

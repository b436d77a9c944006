"""The one reader of pictures: any video as a stream of upright pictures at 25 fps."""

import math
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from espnet_ext.errors import ClipError
from espnet_ext.media.clock import FPS
from espnet_ext.media.container import open_recording, picture_stream, seconds, stated_length_s
from espnet_ext.media.display import Display
from espnet_ext.media.faults import Faults
from espnet_ext.media.packets import TruncatedError, whole_packets
from espnet_ext.media.timeline import read_timeline

SEGMENT_OVERSHOOT_S = 0.5  # how far past the recording's end a segment may reach, as in Kaldi
TIMESTAMP_SLACK_S = 0.001  # Matroska rounds timestamps to this


@dataclass(frozen=True)
class Picture:
    """One stored frame. It stays in the decoder's compact format until its pixels are asked for."""

    time_s: float  # since the recording's first frame
    frame: av.VideoFrame
    display: Display
    damaged_from_s: float | None = None  # if this frame is damaged, or those before it could not be decoded

    def rgb(self) -> np.ndarray:
        """uint8 (height, width, 3), upright and with square pixels."""
        return self.display.show(self.frame)

    def __getitem__(self, rows_and_columns: tuple[slice, slice]) -> np.ndarray:
        """That part of ``rgb()``, at the cost of the part."""
        return self.display.show_part(self.frame, *rows_and_columns)

    def grey(self, longest_side: int) -> np.ndarray:
        """uint8 (height, width): the same picture without colour, scaled as it is converted."""
        return self.display.show_grey(self.frame, longest_side)


def read_pictures(
    path: Path,
    start_s: float = 0.0,
    end_s: float | None = None,
    longest_s: float = math.inf,
    faults: Faults | None = None,
) -> Iterator[Picture]:
    """One picture for each 1/25 s from ``start_s``, chosen by timestamp. Time 0 is the first frame.

    The last good picture stands in for those that cannot be decoded, and the damage is added to ``faults``.
    """
    wanted = math.inf if end_s is None else round((end_s - start_s) * FPS)
    if start_s < 0 or wanted < 1:
        raise ClipError(f"{path}: the segment from {start_s} s to {end_s} s holds no frame. Correct its times.")
    with open_recording(path) as container:
        stream = _video_of(container, path)
        stream.codec_context.thread_count = 1  # jobs run side by side, a core each
        if end_s is None:
            stated_s = _stated_length_s(container, stream, path)
            _check_length(stated_s - start_s, longest_s, path)
        else:
            _check_length(end_s - start_s, longest_s, path)
        if faults and (timeline := read_timeline(container, path)):
            faults.joins_s += timeline.joins_within(seconds(stream.start_time, stream), start_s, end_s or math.inf)
        count = 0
        for picture, until_s in _with_ends(_decode_from(container, stream, path, start_s), stream):
            if faults and picture.damaged_from_s is not None and until_s > start_s:
                faults.pictures.append((picture.damaged_from_s, until_s))
            while start_s + count / FPS < until_s:
                count += 1
                _check_length(count / FPS, longest_s, path)
                yield picture
                if count == wanted:
                    return
    if count == 0 and start_s == 0:
        raise ClipError(f"{path} holds no frame that can be decoded. Copy or download it again.")
    if count == 0 or (end_s is not None and (wanted - count) / FPS > SEGMENT_OVERSHOOT_S):
        raise ClipError(f"{path} ends before the segment from {start_s} s to {end_s} s does. Correct its times.")


def sample_pictures(path: Path, every_s: float, threads: int = 1) -> Iterator[Picture]:
    """What is on screen at 0 s, ``every_s`` and so on, to within a few frames; nothing for a file without video.

    Frames that no other frame depends on are not decoded. A frame that stays on screen comes again, the same object.
    """
    with open_recording(path) as container:
        if picture_stream(container) is None:
            return
        stream = _video_of(container, path)
        stream.codec_context.thread_count, stream.codec_context.thread_type = threads, "AUTO"
        if container.format.name != "avi":  # there, times come from counting the frames
            stream.codec_context.skip_frame = "NONREF"
        count = 0
        for picture, until_s in _with_ends(_without_lost_tail(_decode(container, stream, path)), stream):
            while count * every_s < until_s:
                count += 1
                yield picture


def _without_lost_tail(pictures: Iterator[Picture]) -> Iterator[Picture]:
    try:
        yield from pictures
    except TruncatedError as error:
        if not error.lacks_only_a_tail:
            raise


def stated_video_length_s(path: Path) -> float:
    """What the header says, or 0."""
    with open_recording(path) as container:
        return max(_file_length_s(container, path), 0.0)


def stored_frame_times(path: Path) -> np.ndarray:
    """``Picture.time_s`` of every frame in the file, at the file's own rate."""
    with open_recording(path) as container:
        stream = _video_of(container, path)
        packets = (p for p in whole_packets(container, stream, path) if p.size and not p.is_discard)
        stamps = [math.nan if packet.pts is None else seconds(packet.pts, packet) for packet in packets]
        if not np.isnan(stamps).any() and container.format.name != "avi":
            return np.sort(stamps) - seconds(stream.start_time, stream)
    with open_recording(path) as container:  # only decoding gives the times in this format
        return np.array([picture.time_s for picture in _decode(container, _video_of(container, path), path)])


def _video_of(container: InputContainer, path: Path) -> VideoStream:
    stream = picture_stream(container)
    if stream is None:
        content = "is audio only: it has" if container.streams.audio else "has"
        raise ClipError(f"{path} {content} no video stream. Give a video of the speaker.")
    if stream.codec_context is None:
        raise ClipError(f"{path} is in a video format that FFmpeg cannot decode. Convert it to H.264.")
    return stream


def _stated_length_s(container: InputContainer, stream: VideoStream, path: Path) -> float:
    stated_s = None if read_timeline(container, path) else stated_length_s(container, stream)
    return stated_s or _file_length_s(container, path)


def _file_length_s(container: InputContainer, path: Path) -> float:
    """A lower bound: some formats count their duration from 0 and others from the first timestamp."""
    if timeline := read_timeline(container, path):
        return timeline.end_s - (container.start_time or 0) / av.time_base
    return ((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base


def _check_length(length_s: float, longest_s: float, path: Path) -> None:
    if length_s > longest_s + 1 / FPS:
        raise ClipError(
            f"{path}: the clip is longer than the limit of {longest_s:g} s. "
            "Cut it into utterances with a segments file, or raise longest_clip_s."
        )


def _usual_interval_s(stream: VideoStream) -> float:
    return 1 / float(stream.guessed_rate or stream.average_rate or FPS)


def _decode(container: InputContainer, stream: VideoStream, path: Path, sought_s: float = 0.0) -> Iterator[Picture]:
    """Every stored frame from the current position, which is that of a seek to ``sought_s`` unless that is 0."""
    origin_s = seconds(stream.start_time, stream)
    interval_s = _usual_interval_s(stream)
    previous: Picture | None = None
    packets = whole_packets(container, stream, path, sought_s and origin_s + sought_s)
    if sought_s:
        packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
    for stamp_s, frame, is_damaged in _stamped_frames(container, stream, path, packets):
        expected_s = previous.time_s + interval_s if previous else 0.0
        time_s = expected_s if stamp_s is None else stamp_s - origin_s
        damaged_from_s = None if not is_damaged else time_s if sought_s and not previous else min(expected_s, time_s)
        previous = Picture(time_s, frame, previous.display if previous else Display(stream, frame), damaged_from_s)
        yield previous


def _stamped_frames(
    container: InputContainer, stream: VideoStream, path: Path, packets: Iterator[av.Packet]
) -> Iterator[tuple[float | None, av.VideoFrame, bool]]:
    """Each frame with its time on the file's clock, and whether it is damaged or follows damage."""
    # AVI has no timestamps, only a slot for each frame. FFmpeg's guesses are late by the decoder's delay, and
    # for H.264 out of order as well, so there the frames take their packets' slots in turn.
    is_avi = container.format.name == "avi"
    by_slot = is_avi and stream.codec_context.name in ("h264", "hevc")
    delay = stream.codec_context.reorder_depth if is_avi else 0
    slots: deque[int | None] = deque()
    ends_broken = is_damaged = False
    for packet in packets:
        if packet.size:
            ends_broken = packet.is_corrupt
            is_damaged |= packet.is_corrupt
        try:
            frames = packet.decode()
        except av.FFmpegError:
            ends_broken = is_damaged = True
            continue
        if by_slot and packet.size:
            slots.append(packet.dts)
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            ends_broken |= frame.is_corrupt
            stamp = frame.best_effort_timestamp
            stamp = slots.popleft() if slots else None if stamp is None else stamp - delay
            yield None if stamp is None else seconds(stamp, packet), frame, is_damaged or frame.is_corrupt
            is_damaged = False
    # MPEG streams state no length, so a broken last frame is the only sign of a cut.
    if ends_broken and not (container.format.name == "mpeg" and _has_closing_bytes(path)):
        raise TruncatedError(f"{path} is truncated: it ends in the middle of a frame. Copy or download it again.")


def _has_closing_bytes(path: Path) -> bool:
    """Whether the file ends as a finished MPEG program stream does, with padding or an end code."""
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return file.read() in (b"\xff\xff\xff\xff", b"\x00\x00\x01\xb9")


def _decode_from(container: InputContainer, stream: VideoStream, path: Path, start_s: float) -> Iterator[Picture]:
    """Stored frames, beginning with a key frame at or before ``start_s``."""
    if start_s == 0 or stream.start_time is None or stream.time_base is None:
        return _decode(container, stream, path)
    if read_timeline(container, path):
        return _decode(container, stream, path, sought_s=start_s)
    # MPEG program and transport streams have no index: a seek can land after the key frame that is needed.
    margin_s = 0.0
    while margin_s < start_s:
        container.seek(stream.start_time + int((start_s - margin_s) / stream.time_base), stream=stream)
        pictures = _decode(container, stream, path, sought_s=start_s)
        first = next(pictures, None)
        if first and first.frame.pts is not None and first.time_s <= start_s + TIMESTAMP_SLACK_S:
            return chain([first], pictures)
        margin_s = max(1.0, 2 * margin_s)
    return _decode_afresh(path)


def _decode_afresh(path: Path) -> Iterator[Picture]:
    with open_recording(path) as container:
        stream = _video_of(container, path)
        stream.codec_context.thread_count = 1
        yield from _decode(container, stream, path)


def _with_ends(pictures: Iterator[Picture], stream: VideoStream) -> Iterator[tuple[Picture, float]]:
    """Each frame with the time up to which it is the best one to show.

    The nearest frame is best, but none is shown more than half a tick early: a screen capture holds its
    last frame through a pause.
    """
    half_tick_s = 0.5 / FPS
    current = next(pictures, None)
    if current is None:
        return
    for following in pictures:
        halfway_s = (current.time_s + following.time_s) / 2
        yield current, max(halfway_s, following.time_s - half_tick_s) + TIMESTAMP_SLACK_S
        current = following
    shown_s = seconds(current.frame.duration, stream) or _usual_interval_s(stream)
    yield current, max(current.time_s + shown_s - half_tick_s, 0.0) + TIMESTAMP_SLACK_S

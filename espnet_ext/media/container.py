"""Opening a local recording, so that every failure has a reason, and what its header says."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from espnet_ext.errors import ClipError

# Headers and packets disagree a little in sound files, through codec padding and edit lists.
HEADER_SLACK_S = 0.25
BARE_SOUND_FORMATS = ("aac", "ac3", "dts", "eac3", "mp3")  # packets end to end, with no timestamps of their own


@contextmanager
def open_recording(path: Path) -> Iterator[InputContainer]:
    """Open a file. FFmpeg's errors, here or while it is being read, become a ``ClipError``."""
    try:
        if not path.exists():
            raise ClipError(f"{path} is missing. Give the path of a local file.")
        if not path.is_file():
            raise ClipError(f"{path} is not a file. Give the path of one recording.")
        if path.stat().st_size == 0:
            raise ClipError(f"{path} is empty (0 bytes). Copy or download it again.")
        with _open(f"file:{path.absolute()}", "file") as container:  # the prefix lets a name hold a colon
            yield container
    except OSError as error:
        raise ClipError(f"Cannot read {path}: {error.strerror}.") from None
    except av.FFmpegError as error:
        raise ClipError(
            f"{path} is truncated, damaged or not a recording ({error.strerror}). Copy or download it again."
        ) from None


def open_bytes(path: Path, format_name: str, start: int, stop: int) -> InputContainer:
    """A range of the file's bytes, as a recording of its own."""
    return _open(f"subfile,,start,{start},end,{stop},,:file:{path.absolute()}", "subfile,file", format_name)


def _open(address: str, protocols: str, format_name: str | None = None) -> InputContainer:
    options = {
        "protocol_whitelist": protocols,  # also for what a playlist names
        "merge_pmt_versions": "1",  # a track that a broadcast moves to another packet identifier stays one stream
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="The demuxer did not use")
        return av.open(address, format=format_name, container_options=options)


def revision(path: Path) -> tuple[int, int, int] | None:
    """Changes when the file does: a key for what is remembered of it."""
    try:
        status = path.stat()
    except OSError:
        return None  # reading it gives the reason
    return status.st_ino, status.st_size, status.st_mtime_ns


def picture_stream(container: InputContainer) -> VideoStream | None:
    """The first moving picture: cover art does not count."""
    return next((s for s in container.streams.video if not s.disposition & Disposition.attached_pic), None)


def seconds(ticks: int | None, clock: Stream | av.Packet | av.AudioFrame | av.VideoFrame) -> float:
    """A timestamp or duration in seconds; 0 where the file has none."""
    return float(ticks * clock.time_base) if ticks and clock.time_base else 0.0


def length_is_guessed(container: InputContainer, path: Path) -> bool:
    """Bare sound may have no header. FFmpeg then divides the file's size by the bit rate of its first packets."""
    if container.format.name not in BARE_SOUND_FORMATS or not (
        bit_rate := container.streams.audio[0].codec_context.bit_rate
    ):
        return False
    return (container.duration or 0) / av.time_base < 8 * path.stat().st_size / bit_rate + HEADER_SLACK_S


def stated_length_s(container: InputContainer, stream: Stream) -> float | None:
    """What the header says of this one stream's length, if anything."""
    if container.format.name == "avi" and stream.type == "video" and stream.frames:
        return seconds(stream.frames, stream)  # FFmpeg shortens a cut AVI's duration to fit, but not its count
    if stream.duration:
        return seconds(stream.duration, stream)
    return None

"""Walking one stream's packets, with timestamps that never jump."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from espnet_ext.errors import ClipError
from espnet_ext.media.container import HEADER_SLACK_S, length_is_guessed, seconds, stated_length_s
from espnet_ext.media.links import demux, stream_keys
from espnet_ext.media.timeline import Entry, Timeline, read_timeline

LEAST_KEPT_SHARE = 0.75  # a talk that lacks more is a copy that failed, not a recording that stopped badly


class TruncatedError(ClipError):
    """Raised after the last packet or frame, so a reader that can do without the end has had all the rest."""

    def __init__(self, message: str, stated_s: float = 0.0, found_s: float = 0.0) -> None:
        super().__init__(message)
        self.stated_s, self.found_s = stated_s, found_s  # 0 where the file states no length

    @property
    def lacks_only_a_tail(self) -> bool:
        return self.found_s >= LEAST_KEPT_SHARE * self.stated_s


def whole_packets(container: InputContainer, stream: Stream, path: Path, from_s: float = 0.0) -> Iterator[av.Packet]:
    """The stream's packets from the current position; a ``TruncatedError`` if the file stops early.

    A file with a timeline cannot be sought by timestamp. It is read from a key frame before ``from_s`` instead.
    Decode a packet with its own ``decode``, since each link of a file has its own decoder.
    """
    timeline = read_timeline(container, path)
    if timeline:
        return _restamped(container, stream, path, timeline, from_s)
    return _checked_against_header(container, stream, path, from_s)


def _restamped(
    container: InputContainer, stream: Stream, path: Path, timeline: Timeline, from_s: float
) -> Iterator[av.Packet]:
    ours = stream_keys(container)[stream.index]
    earlier = [entry for entry in timeline.entries.get(ours, [])[1:] if from_s and entry.time_s <= from_s]
    _, from_byte, offset_s = earlier[-1] if earlier else Entry(0.0, 0, 0.0)
    reached = not from_byte
    for byte, key, packet in demux(container, path, timeline.links, from_byte):
        if key != ours:
            continue
        reached = reached or (byte is not None and byte >= from_byte)
        if not reached:
            continue
        offset_s = timeline.offsets_s.get((key, byte, packet.dts), offset_s)
        ticks = round(offset_s / packet.time_base) if packet.time_base else 0
        packet.pts, packet.dts = (None if stamp is None else stamp + ticks for stamp in (packet.pts, packet.dts))
        yield packet


def _bytes_lacking_in_riff(path: Path) -> int:
    """FFmpeg shortens a cut file's duration to fit. One that was written to a pipe states about 2 GB or more."""
    with path.open("rb") as file:
        header = file.read(8)
    stated = int.from_bytes(header[4:], "little") + len(header)
    return max(0, stated - path.stat().st_size) if header.startswith(b"RIFF") and stated < 0x7F000000 else 0


def _checked_against_header(
    container: InputContainer, stream: Stream, path: Path, from_s: float
) -> Iterator[av.Packet]:
    """FFmpeg reports a truncated file as an ordinary end."""
    ours = stream_keys(container)[stream.index]
    start_s = seconds(stream.start_time, stream)
    stream_end_s, file_end_s = start_s, 0.0
    for _, key, packet in demux(container, path, []):
        if packet.size:
            stamp = packet.pts if packet.pts is not None else packet.dts
            end_s = seconds((stamp or 0) + (packet.duration or 0), packet)
            file_end_s = max(file_end_s, end_s)
            if key == ours:
                stream_end_s = max(stream_end_s, end_s)
        if key == ours:
            yield packet
    stated_s, found_s = stated_length_s(container, stream), stream_end_s - start_s
    if stated_s is None:  # Matroska states only the length of its longest stream
        stated_s, found_s = (container.duration or 0) / av.time_base, file_end_s
    if container.format.name in ("wav", "avi") and stream.type == "audio" and container.bit_rate:
        stated_s += 8 * _bytes_lacking_in_riff(path) / container.bit_rate
    sought_past_end = from_s > start_s + stated_s - HEADER_SLACK_S
    if found_s < stated_s - HEADER_SLACK_S and not sought_past_end and not length_is_guessed(container, path):
        raise TruncatedError(
            f"{path} is truncated: its header says {stated_s:.2f} s, but it ends at {found_s:.2f} s. "
            "Copy or download it again.",
            stated_s,
            found_s,
        )

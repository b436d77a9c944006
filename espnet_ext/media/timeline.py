"""One clock for a file whose timestamps jump, as they do where recordings were appended or an encoder restarted.

The jumps are found once, for all streams together, so that sound and pictures agree on each of them.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from av.container import InputContainer
from av.stream import Disposition

from espnet_ext.media.container import open_recording, picture_stream, revision, seconds
from espnet_ext.media.links import StreamKey, demux, links_by_header, links_of_other_codecs

STEP_BACK_S = 1.0  # a smaller one is jitter: what it overlaps is dropped, which keeps the streams in step
LONE_STEP_BACK_S = 0.2  # for sound with no other stream to keep step with
# A longer time with nothing in any stream is closed up. In a broadcast format the limit is FFmpeg's. Elsewhere
# timestamps are meant to be kept, since a screen capture stores nothing while nothing changes.
BROADCAST_GAP_S, FILE_GAP_S = 10.0, 3600.0
SAME_CLOCK_S = 10.0  # how far apart in time the packets of two streams may be stored side by side
ENTRY_EVERY_S = 2.0
_BROADCAST_FORMATS = ("mpegts", "mpeg", "ogg", "flv", "hls")
# These formats only count up, so they need a scan only if they have several links.
_CANNOT_JUMP = ("mov", "avi", "wav", "w64", "aiff", "nistsphere", "mp3", "ac3", "eac3", "dts", "image2")

type PacketKey = tuple[StreamKey, int | None, int | None]  # with the packet's byte and decoding timestamp


class Entry(NamedTuple):
    """A key frame, at which reading can begin."""

    time_s: float
    byte: int
    offset_s: float


class Timeline(NamedTuple):
    links: list[int]  # the byte at which each link after the first starts
    offsets_s: dict[PacketKey, float]  # added to the timestamps of that packet's stream, from that packet on
    entries: dict[StreamKey, list[Entry]]
    joins_s: list[float]  # where the parts meet
    end_s: float

    def joins_within(self, origin_s: float, start_s: float, end_s: float) -> list[float]:
        """All times are from ``origin_s``."""
        return [time_s - origin_s for time_s in self.joins_s if start_s < time_s - origin_s < end_s]


@dataclass(eq=False)
class _Part:
    """What was recorded on one clock."""

    offset_s: float
    streams: set[StreamKey] = field(default_factory=set)


@dataclass
class _Position:
    """How far a stream has come, in the timestamps of its part."""

    part: _Part
    latest_s: float
    end_s: float = -math.inf


def read_timeline(container: InputContainer, path: Path) -> Timeline | None:
    """None if the file's own timestamps can be used as they are."""
    name = container.format.name
    links = _links(path, name, revision(path))
    return _timeline(path, links, revision(path)) if links or name.partition(",")[0] not in _CANNOT_JUMP else None


@lru_cache(maxsize=256)  # a recording is opened for each of its segments
def _links(path: Path, format_name: str, _revision: object) -> tuple[int, ...]:
    return tuple(links_by_header(path, format_name))


@lru_cache(maxsize=256)
def _timeline(path: Path, links: tuple[int, ...], _revision: object) -> Timeline | None:
    with open_recording(path) as container:
        timeline, part_bytes = _scan(container, path, links)
        if container.format.name == "mpegts" and part_bytes and (others := links_of_other_codecs(path, part_bytes)):
            timeline, _ = _scan(container, path, others)
    return timeline if timeline.offsets_s or timeline.links else None


def _scan(container: InputContainer, path: Path, links: Sequence[int]) -> tuple[Timeline, list[int]]:
    """The timeline, and the byte at which each part after the first starts. Nothing is decoded."""
    is_lone = picture_stream(container) is None and len(container.streams.audio) == 1
    step_back_s = LONE_STEP_BACK_S if is_lone else STEP_BACK_S
    gap_s = BROADCAST_GAP_S if container.format.name in _BROADCAST_FORMATS else FILE_GAP_S
    first = _Part(0.0)
    positions: dict[StreamKey, _Position] = {}
    changes: dict[PacketKey, _Part] = {}
    joins: list[tuple[float, int | None, _Part]] = []
    entries: dict[StreamKey, list[tuple[float, int, _Part]]] = defaultdict(list)
    for byte, key, packet in demux(container, path, links):
        assert packet.stream is not None
        if key[0] not in ("audio", "video") or packet.stream.disposition & Disposition.attached_pic:
            continue
        here, length_s = positions.get(key), seconds(packet.duration, packet)
        if packet.dts is None:
            if here:
                here.end_s = max(here.end_s, seconds(packet.pts, packet)) + length_s * (packet.pts is None)
            continue
        # Decoding timestamps only count up, while pictures are shown in another order.
        stamp_s = seconds(packet.dts, packet)
        shown_s = stamp_s if packet.pts is None else seconds(packet.pts, packet)
        if here is None:
            part = next((each.part for each in positions.values()), first)
            here = positions[key] = _Position(part, stamp_s)
            part.streams.add(key)
            if part is not first:
                changes[key, byte, packet.dts] = part
        elif not here.latest_s - step_back_s <= stamp_s <= here.latest_s + STEP_BACK_S:
            part = _part_after_jump(here, list(positions.values()), stamp_s, step_back_s, gap_s)
            if part is not here.part:
                if not part.streams:
                    joins.append((shown_s, byte, part))
                if key not in part.streams:  # the whole part moves, until none of its streams overlaps the last
                    part.offset_s = max(part.offset_s, here.end_s + here.part.offset_s - shown_s)
                    part.streams.add(key)
                changes[key, byte, packet.dts] = part
                here = positions[key] = _Position(part, stamp_s)
        here.latest_s = stamp_s
        here.end_s = max(here.end_s, (shown_s if abs(shown_s - stamp_s) < gap_s else stamp_s) + length_s)
        listed = entries[key]
        if packet.is_keyframe and byte is not None and (not listed or abs(shown_s - listed[-1][0]) > ENTRY_EVERY_S):
            listed.append((shown_s, byte, here.part))
    timeline = Timeline(
        list(links),
        {packet_key: part.offset_s for packet_key, part in changes.items()},
        {
            key: [Entry(time_s + part.offset_s, byte, part.offset_s) for time_s, byte, part in listed]
            for key, listed in entries.items()
        },
        [time_s + part.offset_s for time_s, _, part in joins],
        max((each.end_s + each.part.offset_s for each in positions.values()), default=0.0),
    )
    return timeline, sorted({byte for _, byte, _ in joins if byte})


def _part_after_jump(
    here: _Position, positions: Sequence[_Position], stamp_s: float, step_back_s: float, gap_s: float
) -> _Part:
    """The part that another stream has jumped to already; else a new one; or the same, if this is only a hole."""
    for other in positions:
        if other.part is not here.part and abs(stamp_s - other.latest_s) < SAME_CLOCK_S:
            return other.part
    reached_s = max(each.latest_s for each in positions if each.part is here.part)
    return here.part if here.latest_s - step_back_s <= stamp_s <= reached_s + gap_s else _Part(-math.inf)

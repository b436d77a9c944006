"""Decoding packets of sound into timed blocks of mono samples, past any damage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np

from espnet_ext.media.container import BARE_SOUND_FORMATS, HEADER_SLACK_S, seconds
from espnet_ext.media.downmix import Downmix
from espnet_ext.media.packets import TruncatedError

TIMESTAMP_JITTER_S = 0.02  # a smaller jump between packets is rounding, not a hole
BLOCK_S = 1.0
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # text between or after the frames of an MP3 file


class Block(NamedTuple):
    time_s: float  # on the file's clock
    rate: int
    samples: np.ndarray  # float32, mono; none if this only marks where damage at the end stops
    follows_damage: bool


class _Frame(NamedTuple):
    time_s: float
    rate: int
    channel_names: tuple[str, ...]
    channels: np.ndarray  # float32 (channels, samples)
    follows_damage: bool
    follows_on: bool  # with no hole, damage or change of layout


def decode_blocks(packets: Iterator[av.Packet], format_name: str) -> Iterator[Block]:
    """Blocks of about a second. One ends early at a hole, at damage, or where the rate or the channels change."""
    downmixes: dict[tuple[tuple[str, ...], int], Downmix] = {}
    held: list[_Frame] = []

    def release() -> Iterator[Block]:
        if held:
            first, channels = held[0], np.concatenate([frame.channels for frame in held], axis=1)
            held.clear()
            if (layout := (first.channel_names, first.rate)) not in downmixes:
                downmixes[layout] = Downmix(*layout)
            finite = np.nan_to_num(channels, copy=False, posinf=0, neginf=0)
            yield Block(first.time_s, first.rate, downmixes[layout](finite), first.follows_damage)

    try:
        for frame in _frames(packets, format_name):
            if held and (not frame.follows_on or frame.time_s - held[0].time_s >= BLOCK_S):
                yield from release()
            held.append(frame)
    except TruncatedError:
        yield from release()
        raise
    yield from release()


@dataclass
class _ByteClock:
    """Bare sound has no timestamps, so bytes that cannot be decoded last as long as that many did on average."""

    good_bytes: int = 0
    good_s: float = 0.0
    next_byte: int = 0

    def skipped_s(self, packet: av.Packet, length_s: float) -> float:
        """Between the last good packet and this one, which lasts ``length_s``."""
        byte = self.next_byte if packet.pos is None else packet.pos
        skipped_s = (byte - self.next_byte) * self.good_s / self.good_bytes if self.good_bytes else 0.0
        self.good_bytes, self.good_s = self.good_bytes + packet.size, self.good_s + length_s
        self.next_byte = byte + packet.size
        return skipped_s


def _frames(packets: Iterator[av.Packet], format_name: str) -> Iterator[_Frame]:
    to_float, layout = av.AudioResampler(), None
    names: tuple[str, ...] = ("FC",)
    next_s: float | None = None
    rate, lost_s, is_damaged = 1000, 0.0, False
    counted_s = None  # the timestamp of the next packet, if the demuxer only counts on
    by_bytes, has_tag = _ByteClock(), False
    for packet in packets:
        is_counted = counted_s is not None and abs(seconds(packet.pts, packet) - counted_s) < TIMESTAMP_JITTER_S
        counted_s = seconds((packet.pts or 0) + (packet.duration or 0), packet)
        is_damaged |= packet.is_corrupt and format_name == "mpegts"  # elsewhere it only marks a short last packet
        try:
            decoded = packet.decode()
        except av.FFmpegError:
            has_tag |= bytes(packet).startswith(_TAGS)  # one with cover art may come in several packets
            is_damaged |= not has_tag
            lost_s += seconds(packet.duration, packet)
            continue
        for frame in decoded:
            assert isinstance(frame, av.AudioFrame)
            follows_on = layout == (frame.format.name, frame.layout.name, frame.rate) and not is_damaged and not lost_s
            if not follows_on:  # broadcasts change the layout on the way
                layout, rate = (frame.format.name, frame.layout.name, frame.rate), frame.rate
                names = tuple(channel.name for channel in frame.layout.channels)
                to_float = av.AudioResampler(format="fltp", rate=rate)
            stamped_s = seconds(frame.pts, packet)
            # After a change of sample rate, a demuxer still counts with the old one.
            is_stale = is_counted and abs(seconds(packet.duration, packet) * rate / frame.samples - 1) > 0.05
            if format_name in BARE_SOUND_FORMATS:
                skipped_s = by_bytes.skipped_s(packet, frame.samples / rate)
                lost_s = max(lost_s, skipped_s) if is_damaged and not has_tag else lost_s
            if next_s is None:
                next_s = stamped_s
            elif format_name in BARE_SOUND_FORMATS or frame.pts is None:
                next_s += lost_s
            elif abs(stamped_s - next_s) > TIMESTAMP_JITTER_S and (lost_s or not is_stale):
                is_damaged |= format_name == "flac"  # its timestamps are exact, and its parser drops a damaged packet
                next_s, follows_on = stamped_s, False
            for converted in to_float.resample(frame):
                yield _Frame(next_s, rate, names, converted.to_ndarray(), is_damaged, follows_on)
                next_s += converted.samples / rate
                lost_s, is_damaged, has_tag, follows_on = 0.0, False, False, True
    if lost_s > HEADER_SLACK_S:
        yield _Frame((next_s or 0.0) + lost_s, rate, names, np.zeros((len(names), 0), np.float32), True, False)

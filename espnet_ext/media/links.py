"""Files that hold several recordings end to end, each with its own header: the links of a chain, as Ogg calls them.

One demuxer and decoder cannot follow a change of codec or sample rate there, so each link is opened for itself.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import count, groupby, islice, pairwise
from pathlib import Path

import av
from av.container import InputContainer

from espnet_ext.media.container import open_bytes

_HEADERS = {
    "ogg": re.compile(rb"OggS\x00\x02\x00{8}"),  # version 0, "beginning of stream", granule position 0
    "matroska,webm": re.compile(rb"\x1a\x45\xdf\xa3.{1,48}\x42\x82.{1,8}(matroska|webm)", re.DOTALL),
    "flv": re.compile(rb"FLV\x01[\x01\x04\x05]\x00{3}\x09\x00{4}"),
    "flac": re.compile(rb"fLaC[\x00\x80]\x00\x00\x22"),  # with the 34 bytes of STREAMINFO
    "wav": re.compile(rb"RIFF.{4}WAVE(fmt |JUNK|bext|LIST)", re.DOTALL),
    "aiff": re.compile(rb"FORM.{4}AIF[FC]", re.DOTALL),
    "avi": re.compile(rb"RIFF.{4}AVI LIST", re.DOTALL),
}
_SAME_HEADER_BYTES = 200  # each stream of an Ogg link has a short first page of its own, one after another
_READ_BYTES = 1 << 20
_FEWEST_PACKETS = 5  # fewer with another sample rate are damaged ones
_SEEKS_BY_BYTE = ("mpegts", "mpeg")
_MOST_ERRORS_IN_A_ROW = 100

type StreamKey = tuple[str, int]


def links_by_header(path: Path, name: str) -> list[int]:
    """The byte at which each link after the first starts, if the headers of FFmpeg's format ``name`` show it."""
    if name in _HEADERS:
        return [
            byte for before, byte in pairwise(_places_of(_HEADERS[name], path)) if byte > before + _SAME_HEADER_BYTES
        ]
    if name.startswith("mov,"):
        return _mp4_links(path)
    return _aac_links(path) if name == "aac" else []


def _mp4_links(path: Path) -> list[int]:
    """Each has a file type box and then an index of its own. Only the heads of the outermost boxes are read."""
    starts, start, byte, end = [], 0, 0, path.stat().st_size
    with path.open("rb", buffering=0) as file:
        while byte < end:
            file.seek(byte)
            head = file.read(16)
            size, kind = int.from_bytes(head[:4]), head[4:8]
            size = int.from_bytes(head[8:]) if size == 1 else size
            if size < len(b"sizekind"):  # 0 stands for the rest of the file
                break
            if kind == b"ftyp":
                start = byte
            elif kind == b"moov" and start and start not in starts:
                starts.append(start)
            byte += size
    return starts


def _aac_links(path: Path) -> list[int]:
    """Where the sample rate changes, which each packet states in the third byte of its ADTS header."""
    with open_bytes(path, "aac", 0, path.stat().st_size) as container:
        packets = (packet for packet in _past_errors(container) if packet.size > 2 and packet.pos is not None)
        by_rate = groupby(packets, key=lambda packet: bytes(packet)[2] & 0x3C)
        starts = [(rate, [packet.pos or 0 for packet in islice(run, _FEWEST_PACKETS)]) for rate, run in by_rate]
    runs = [(rate, places[0]) for rate, places in starts if len(places) == _FEWEST_PACKETS]
    return [byte for (before, _), (rate, byte) in pairwise(runs) if rate != before]


def _places_of(header: re.Pattern[bytes], path: Path) -> list[int]:
    places: list[int] = []
    with path.open("rb") as file:
        for start in range(0, path.stat().st_size, _READ_BYTES):
            file.seek(start)
            matches = header.finditer(file.read(_READ_BYTES + _SAME_HEADER_BYTES))
            places += [start + match.start() for match in matches if match.start() < _READ_BYTES]
    return places


def links_of_other_codecs(path: Path, places: Sequence[int]) -> list[int]:
    """Those of ``places``, bytes of a transport stream, from which it is encoded otherwise than before."""
    starts, before = [], None
    for start, stop in pairwise([0, *places, path.stat().st_size]):
        try:
            with open_bytes(path, "mpegts", start, stop) as link:
                codecs = [each.codec_context for each in (*link.streams.video, *link.streams.audio)]
                encoding = [(each.name, getattr(each, "sample_rate", None)) for each in codecs if each]
        except av.FFmpegError:
            continue
        if encoding and all(rate != 0 for _, rate in encoding):  # else too short to tell
            if before and encoding != before:
                starts.append(start)
            before = encoding
    return starts


def demux(
    container: InputContainer, path: Path, links: Sequence[int], from_byte: int = 0
) -> Iterator[tuple[int | None, StreamKey, av.Packet]]:
    """Every packet, with its byte in the file, if known, and its stream's key.

    Those before ``from_byte`` may be left out.
    """
    name = container.format.name.partition(",")[0]
    for start, stop in pairwise([0, *links, path.stat().st_size]):
        if stop <= from_byte:
            continue
        try:
            opened = open_bytes(path, name, start, stop) if links else nullcontext(container)
        except (av.InvalidDataError, av.EOFError):
            continue  # the recording stopped within this link's header
        with opened as link:
            if from_byte > start and name in _SEEKS_BY_BYTE:
                link.seek(from_byte - start, unsupported_byte_offset=True)
            keys = stream_keys(link)
            for packet in _past_errors(link):
                if packet.stream is not None and (key := keys.get(packet.stream.index)):
                    yield None if packet.pos is None else start + packet.pos, key, packet


def stream_keys(container: InputContainer) -> dict[int, StreamKey]:
    """By each stream's index, its type and its number among those: what a stream keeps from link to link."""
    counts: dict[str, Iterator[int]] = defaultdict(count)
    return {stream.index: (stream.type, next(counts[stream.type])) for stream in container.streams}


def _past_errors(container: InputContainer) -> Iterator[av.Packet]:
    """After damage, a demuxer that is asked again finds its next packet."""
    errors = 0
    while True:
        try:
            for packet in container.demux():
                errors = 0
                yield packet
            return
        except av.InvalidDataError:
            errors += 1
            if errors == _MOST_ERRORS_IN_A_ROW:
                raise

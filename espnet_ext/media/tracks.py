"""The audio tracks of a recording. Users count them from 1."""

from pathlib import Path

from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition

from espnet_ext.errors import ClipError

TRACK_ADVICE = "--track chooses another."


def tracks_by_preference(container: InputContainer) -> list[int]:
    """Those that can be decoded. First is the one that a player plays: the first marked as the default, if any."""
    usable = {number: each for number, each in enumerate(container.streams.audio, 1) if each.codec_context is not None}
    return sorted(usable, key=lambda number: not usable[number].disposition & Disposition.default)


def track_stream(container: InputContainer, path: Path, track: int | None) -> AudioStream:
    usable = tracks_by_preference(container)
    if not usable:
        raise ClipError(f"{path} has no audio stream that can be decoded.")
    if track not in usable:
        listed = ", ".join(_described(container, number) for number in sorted(usable))
        raise ClipError(f"{path} has no audio track {track} that can be read. Give --track one of: {listed}.")
    return container.streams.audio[track - 1]


def track_note(container: InputContainer, track: int) -> str | None:
    """Which track was read, if there was a choice."""
    others = [_described(container, number) for number in sorted(tracks_by_preference(container)) if number != track]
    return f"Audio track {_described(container, track)} was read, not {' or '.join(others)}." if others else None


def _described(container: InputContainer, track: int) -> str:
    stream = container.streams.audio[track - 1]
    language = None if stream.language == "und" else stream.language
    labels = [label for label in (stream.metadata.get("title"), language) if label and label.isprintable()]
    return f"{track} ({', '.join(labels)})" if labels else str(track)

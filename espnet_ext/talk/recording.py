"""The lips and the sound of one file. Where both are wanted, either may be missing."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from espnet_ext.errors import ClipError
from espnet_ext.inference.model import Clip, StreamChoice
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.shard import NOTABLE_MISMATCH_S
from espnet_ext.media.audio import Sound, count_sound_frames, is_silent, read_sound
from espnet_ext.media.clock import FPS
from espnet_ext.media.codecs import decode_sound, encode_sound
from espnet_ext.media.tracks import TRACK_ADVICE


def read_recording(
    path: Path, wanted: StreamChoice, crop: Callable[[], Lips], longest_s: float, track: int | None = None
) -> tuple[Clip, tuple[str, ...]]:
    """With notes on what is missing. A ``ClipError`` gives the reasons if no stream that is wanted can be read."""
    lips, sound, reasons = None, None, []
    if wanted != "audio":
        try:
            lips = crop()
        except ClipError as error:
            reasons.append(str(error))
    if wanted != "video":
        try:
            sound = _read_all_sound(path, len(lips.frames) if lips else 0, longest_s, track)
        except ClipError as error:
            reasons.append(str(error))
    if lips is None and sound is None:
        raise ClipError(" ".join(dict.fromkeys(reasons)))
    notes = [f"Going on with the {'sound' if sound else 'lips'} alone. {reason}" for reason in reasons]
    if lips and sound:
        lips = extended(lips, sound.frames)
    if lips and (gaps := lips.gap_note()):
        notes.append(f"{gaps} Only the sound is used there." if sound and lips.gaps() else gaps)
    if sound:
        notes += sound.notes
    if sound and sound.track_note and track is None:
        notes.append(f"{sound.track_note} {TRACK_ADVICE}")
    if sound and not sound.notes and sound.missing_s > NOTABLE_MISMATCH_S:
        notes.append(f"The sound lacks {sound.missing_s:.2f} s, which is left silent.")
    # Rounded to 16 bits, as the stored sound that the model was trained on.
    return Clip(decode_sound(encode_sound(sound.samples)) if sound else None, lips), tuple(notes)


def _read_all_sound(path: Path, video_frames: int, longest_s: float, track: int | None) -> Sound:
    """As long as the video, unless words would be lost by that."""
    frames = count_sound_frames(path, track)
    if frames > longest_s * FPS:
        raise ClipError(f"The sound of {path} is longer than {longest_s:g} s. Cut it into sentences.")
    sound = read_sound(
        path, video_frames if 0 < video_frames >= frames - NOTABLE_MISMATCH_S * FPS else frames, track=track
    )
    if is_silent(sound.samples):
        raise ClipError(f"The sound of {path} is silent.")
    return sound


def extended(lips: Lips, frames: int) -> Lips:
    """With a gap in place of the pictures that the end lacks."""
    lacking = frames - len(lips.frames)
    held = np.repeat(lips.frames[-1:], lacking, axis=0)
    return Lips(np.concatenate([lips.frames, held]), np.pad(lips.face_found, (0, lacking)), lips.damage_note)

"""One job of the crop stage: some utterances in, one shard out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import ClipError
from espnet_ext.lips.extract import extract_lips
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.store import ShardWriter, writing_shard
from espnet_ext.media.audio import Sound, count_sound_frames, read_sound
from espnet_ext.media.clock import FPS
from espnet_ext.media.pipes import AudioFiles, check_pipe_allowed

NOTABLE_MISMATCH_S = 0.2  # codec padding stays well under this


def crop_shard(
    utterances: Sequence[Utterance],
    path: Path,
    settings: CropSettings,
    allow_pipes: bool,
    sound_is_enough: bool = False,
    either_is_enough: bool = False,
) -> None:
    """Write the shard. A clip that gives no crops is recorded in it with the reason, and the rest go on.

    If ``sound_is_enough``, the clips that need a reason are instead those that give no sound.
    If ``either_is_enough`` too, they are those that give neither.
    """
    for utterance in utterances:
        check_pipe_allowed(utterance.audio or "", allow_pipes)
    with writing_shard(path) as shard, AudioFiles(allow_pipes) as audio_files:
        # A recording's segments go together, so that its landmarks are read and its command is run once.
        for utterance in sorted(utterances, key=lambda utterance: (utterance.source, utterance.id)):
            try:
                _add_clip(shard, utterance, settings, audio_files, sound_is_enough, either_is_enough)
            except ClipError as error:
                shard.reject(utterance.id, str(error))


def _add_clip(
    shard: ShardWriter,
    utterance: Utterance,
    settings: CropSettings,
    audio_files: AudioFiles,
    sound_is_enough: bool,
    either_is_enough: bool,
) -> None:
    why_no_lips = None
    try:
        lips = extract_lips(utterance, settings) if utterance.video else None
    except ClipError as error:
        if not sound_is_enough or (either_is_enough and utterance.audio is None):
            raise
        lips, why_no_lips = None, f"Kept without lips: {' '.join(str(error).splitlines())}"
    if lips:
        samples, sound_note = _sound_of(utterance, len(lips.frames), audio_files)
        if samples is not None or not sound_is_enough or either_is_enough:
            shard.add(utterance.id, lips, samples, _joined(lips.gap_note(), sound_note))
            return
    sound = _sound_alone(utterance, settings, audio_files)
    shard.add_sound(utterance.id, sound.samples, settings.view, _joined(why_no_lips, *sound.notes, sound.track_note))


def _joined(*sentences: str | None) -> str | None:
    return " ".join(filter(None, sentences)) or None


def _sound_alone(utterance: Utterance, settings: CropSettings, audio_files: AudioFiles) -> Sound:
    if utterance.audio is None:
        raise ClipError("It has no row in wav.scp.")
    path, segment = audio_files.path_of(utterance.audio), utterance.segment
    frames = max(1, round((segment.end_s - segment.start_s) * FPS)) if segment else count_sound_frames(path)
    if frames > settings.longest_clip_s * FPS:
        raise ClipError(f"{path} lasts over {settings.longest_clip_s:g} s. Cut it into utterances with segments.")
    sound = read_sound(path, frames, segment.start_s if segment else 0.0)
    if segment and sound.missing_s > (segment.end_s - segment.start_s) / 2:
        raise ClipError(f"{path} lacks most of {segment.start_s:g} s to {segment.end_s:g} s. Correct segments.")
    return sound


def _sound_of(utterance: Utterance, frames: int, audio_files: AudioFiles) -> tuple[np.ndarray | None, str | None]:
    """The samples, and a note if they are amiss. Lips can be read without them, so neither rejects the clip."""
    if utterance.audio is None:
        return None, None
    try:
        start_s = utterance.segment.start_s if utterance.segment else 0.0
        sound = read_sound(audio_files.path_of(utterance.audio), frames, start_s)
    except ClipError as error:
        return None, f"Kept without audio: {error}"
    mismatch = None
    if sound.missing_s > NOTABLE_MISMATCH_S:
        mismatch = f"The audio lacks {sound.missing_s:.2f} s of the video's span, which is left silent."
    elif sound.runs_over_s > NOTABLE_MISMATCH_S and utterance.segment is None:
        mismatch = f"The audio runs at least {sound.runs_over_s:.2f} s past the video, and is cut there."
    return sound.samples, _joined(mismatch, *sound.notes, sound.track_note)

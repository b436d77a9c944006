"""What every model that was trained on sentences does with a file: crop it, and read the streams that it has."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espnet_ext.datadir.utterance import Region, Utterance
from espnet_ext.errors import ClipError
from espnet_ext.inference.packed import StreamChoice
from espnet_ext.inference.recording import read_recording
from espnet_ext.lips.extract import Lips, extract_lips
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.store import as_stored
from espnet_ext.media.clock import FPS, SAMPLES_PER_FRAME
from espnet_ext.scoring.transcripts import Transcript

log = logging.getLogger(__name__)

# Attention's memory grows with the square of the length. The longest known test clip (CN-CVS) is 356 s.
LONGEST_UTTERANCE_S = 400


def check_length(frames: int) -> None:
    if frames > LONGEST_UTTERANCE_S * FPS:
        raise ClipError(f"The clip is longer than {LONGEST_UTTERANCE_S} s. Cut it into sentences.")


def frame_count(lips: Lips | None, samples: np.ndarray | None) -> int:
    return len(lips.frames) if lips else 0 if samples is None else len(samples) // SAMPLES_PER_FRAME


class Recognition(NamedTuple):
    text: str
    streams: StreamChoice  # those that were read
    notes: tuple[str, ...]  # on what was missing
    length_s: float


class FileRecogniser(ABC):
    crop_settings: CropSettings
    reads_only_lips = False  # true of a model of vsr1

    @abstractmethod
    def choose_streams(self, wanted: StreamChoice | None) -> StreamChoice:
        """The model's own if none are wanted. Refuses those that it cannot read."""

    @abstractmethod
    def read(self, lips: Lips | None, samples: np.ndarray | None = None) -> Transcript:
        """``samples`` is at 16 kHz, in [-1, 1]."""

    def crop(
        self,
        video: str | Path,
        region: Sequence[float] | None = None,
        landmarks: str | Path | None = None,
        mouth: bool | None = None,
    ) -> Lips:
        """The crops as the model's training saw them.

        Args:
            region: left, top, right and bottom of the speaker's face, in fractions of the picture.
            landmarks: a file of 68 points a frame, instead of tracking.
            mouth: whether the video is already cropped to the mouth; by default, as in training.
        """
        path = Path(video)
        changes: dict[str, object] = {"longest_clip_s": LONGEST_UTTERANCE_S}
        if mouth is not None or landmarks:
            changes["source"] = "mouth" if mouth else "face"
        utterance = Utterance(
            path.stem,
            path.stem,
            path,
            region=Region(*region) if region else None,
            landmarks=Path(landmarks) if landmarks else None,
        )
        lips = extract_lips(utterance, self.crop_settings.model_copy(update=changes))
        return Lips(as_stored(lips.frames), lips.face_found, lips.damage_note)

    def recognise(
        self,
        file: str | Path,
        streams: StreamChoice | None = None,
        region: Sequence[float] | None = None,
        landmarks: str | Path | None = None,
        mouth: bool | None = None,
        track: int | None = None,
    ) -> Recognition:
        """The words in a file, and what they were read from. A ``ClipError`` says why if it cannot be read.

        Args:
            streams: audio, video or both; by default, the model's own. Of both, either may be missing.
            region, landmarks, mouth: as for ``crop``.
            track: the audio track, counted from 1; by default, the one that a player plays, unless it is silent.
        """
        wanted = self.choose_streams(streams)
        found = read_recording(
            Path(file), wanted, lambda: self.crop(file, region, landmarks, mouth), LONGEST_UTTERANCE_S, track
        )
        frames = frame_count(found.lips, found.samples)
        return Recognition(self.read(found.lips, found.samples).text, found.streams, found.notes, frames / FPS)

    def transcribe(self, video: str | Path, streams: StreamChoice | None = None) -> str:
        """The text of ``recognise``, whose notes are logged as warnings."""
        recognition = self.recognise(video, streams)
        for note in recognition.notes:
            log.warning("%s: %s", video, note)
        return recognition.text

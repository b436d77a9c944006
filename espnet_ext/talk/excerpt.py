"""The sound and lips of a part of a long recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from espnet_ext.datadir.utterance import Segment, Utterance
from espnet_ext.errors import ClipError
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.extract import extract_lips
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.store import as_stored
from espnet_ext.media.audio import fit_to_frames
from espnet_ext.media.clock import FPS, SAMPLES_PER_FRAME
from espnet_ext.media.long_sound import SoundCursor
from espnet_ext.talk.speech import level_speech
from espnet_ext.talk.windows import Span

STILL = 2.5  # grey levels by which the busiest pixels of a photograph's crops vary, through compression and tracking


@dataclass(frozen=True, eq=False)
class Excerpt:
    start: int  # its first frame in the recording
    frames: int
    samples: np.ndarray | None  # float32 (640 * frames,)
    lips: Lips | None
    note: str | None = None  # on damaged pictures

    @property
    def is_empty(self) -> bool:
        return self.samples is None and self.lips is None

    def join(self, spans: Sequence[Span]) -> "Excerpt":
        """Those parts of it, end to end."""
        frames = np.concatenate([np.arange(*span) for span in spans]) - self.start
        samples = None if self.samples is None else self.samples.reshape(-1, SAMPLES_PER_FRAME)[frames].ravel()
        lips = self.lips and Lips(self.lips.frames[frames], self.lips.face_found[frames])
        return Excerpt(spans[0].start, len(frames), samples, lips if lips and lips.face_found.any() else None)


def read_samples(sound: SoundCursor, span: Span) -> np.ndarray:
    samples = sound.read(span.start * SAMPLES_PER_FRAME, span.stop * SAMPLES_PER_FRAME)
    return level_speech(fit_to_frames(samples, span.frames))


class LipSource:
    """Looks for the speaker afresh in each span, so the face may come, go and move between them."""

    def __init__(self, face: Utterance, picture_start_s: float, settings: CropSettings) -> None:
        self._face, self._settings = face, settings
        self._first_frame = round(picture_start_s * FPS)
        self.problem: str | None = None  # why the latest span without lips had none
        self.note: str | None = None  # on damaged pictures in the latest span

    def read(self, span: Span) -> Lips | None:
        start, stop = max(span.start - self._first_frame, 0), span.stop - self._first_frame
        utterance = replace(self._face, segment=Segment(self._face.id, start / FPS, stop / FPS))
        try:
            lips = extract_lips(utterance, self._settings)
        except ClipError as error:
            self.problem, self.note = str(error), None
            return None
        self.note = lips.damage_note
        if np.percentile(lips.frames[lips.face_found, ::4, ::4].std(axis=0), 98) < STILL:
            self.problem = f"The only face in {self._face.video} does not move."
            return None
        lacking = (start + self._first_frame - span.start, stop - start - len(lips.frames))
        frames = np.pad(as_stored(lips.frames), [lacking, (0, 0), (0, 0), (0, 0)], mode="edge")
        return Lips(frames, np.pad(lips.face_found, lacking))

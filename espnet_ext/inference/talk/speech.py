"""Where a recording has speech, by Silero's detector."""

from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from espnet_ext.inference.talk.windows import Span
from espnet_ext.media.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from espnet_ext.media.long_sound import SoundCursor

STEP = 512  # samples for each of the detector's probabilities
BLOCK = 1000 * STEP  # judged at one time
LEAD_IN = 60 * STEP  # heard again before a block, since the detector starts each with no memory
# Below Silero's 0.5: speech that is missed here is lost, while noise that passes can still yield no words.
THRESHOLD = 0.35
SHORTEST_SPEECH_MS = 150
SHORTEST_PAUSE_MS = 160  # longer than the silence inside a "p" or "t"
LOUD = 0.1  # root mean square of ordinary speech
MOST_GAIN = 30.0


class Speech(NamedTuple):
    spans: list[Span]
    frames: int  # of the whole recording
    notes: tuple[str, ...] = ()  # for the user: damage that was skipped, and which audio track was read
    track: int | None = None  # the audio track that the spans are of: give it to ``SoundCursor``


@cache
def _silero() -> tuple[ModuleType, Any]:
    import torch

    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # that import leaves the whole process one thread
    return silero_vad, silero_vad.load_silero_vad(sequence=True)


def _raised(samples: np.ndarray) -> np.ndarray:
    """The detector is deaf to a faint recording that Whisper can still read."""
    level = float(np.sqrt(np.mean(np.square(samples))))
    return samples * max(1.0, LOUD / max(level, LOUD / MOST_GAIN))


def find_speech(path: Path, report: Callable[[float], None] = lambda done_s: None, track: int | None = None) -> Speech:
    """Decodes all of the sound, so a damaged file is refused before any slow work."""
    silero, detector = _silero()
    sound, probabilities = SoundCursor(path, track), []
    for start in count(0, BLOCK):
        lead_in = min(start, LEAD_IN)
        samples = sound.read(start - lead_in, start + BLOCK)
        length = start - lead_in + len(samples)
        if length > start:
            probabilities.append(detector.audio_forward(_raised(samples))[lead_in // STEP :])
        report(length / SAMPLE_RATE)
        if length < start + BLOCK:
            break
    found = silero.get_speech_timestamps_from_probs(
        np.concatenate(probabilities) if probabilities else [],
        threshold=THRESHOLD,
        min_speech_duration_ms=SHORTEST_SPEECH_MS,
        min_silence_duration_ms=SHORTEST_PAUSE_MS,
        speech_pad_ms=0,
        audio_length_samples=length,
    )
    spans = [Span(each["start"] // SAMPLES_PER_FRAME, -(-each["end"] // SAMPLES_PER_FRAME)) for each in found]
    return Speech(spans, -(-length // SAMPLES_PER_FRAME), (), track)

"""A drawn face that says a few words, with a synthetic voice in step with its lips."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from espnet_ext.corpora.generated.drawn_face import AT_REST, Image, Look, MouthShape, Pose, draw_face
from espnet_ext.datadir.utterance import Word
from espnet_ext.media.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME


class Speaker(NamedTuple):
    look: Look
    pitch_hz: float


SPEAKERS = {
    "ada": Speaker(Look(), 210),
    "ben": Speaker(
        Look(
            skin=(164, 114, 84),
            lips=(136, 62, 64),
            hair=(22, 18, 18),
            background=(190, 190, 170),
            face_width=1.06,
            eye_spacing=1.04,
            lip_thickness=1.1,
        ),
        110,
    ),
    "cat": Speaker(
        Look(
            skin=(238, 200, 180),
            lips=(196, 98, 108),
            hair=(140, 96, 48),
            iris=(70, 104, 130),
            background=(110, 150, 120),
            face_width=0.94,
            eye_spacing=0.96,
            mouth_width=0.94,
            lip_thickness=0.92,
        ),
        175,
    ),
}


class Phone(NamedTuple):
    mouth: MouthShape
    formants_hz: tuple[float, float]
    voice: float = 1.0  # loudness of the vocal folds, 0 to 1
    hiss: float = 0.0  # loudness of the breath, 0 to 1


PHONES = {
    "pause": Phone(AT_REST, (500, 1500), voice=0),
    "ah": Phone(MouthShape(opening=1, teeth=0.3), (750, 1250)),
    "ee": Phone(MouthShape(opening=0.45, width=1.28, teeth=1, fullness=0.8), (280, 2300)),
    "oh": Phone(MouthShape(opening=0.85, width=0.72, fullness=1.1), (500, 850)),
    "oo": Phone(MouthShape(opening=0.3, width=0.6, fullness=1.45), (300, 750)),
    "m": Phone(MouthShape(fullness=0.5), (250, 1100), voice=0.35),
    "f": Phone(MouthShape(opening=0.22, width=1.05, teeth=1, fullness=0.55), (1500, 6000), voice=0, hiss=0.25),
    "l": Phone(MouthShape(opening=0.7, teeth=0.5, tongue=1), (380, 1400), voice=0.6),
    "sh": Phone(MouthShape(opening=0.5, width=0.85, teeth=1, fullness=1.45), (2500, 3500), voice=0, hiss=0.6),
    "t": Phone(MouthShape(opening=0.3, width=1.1, teeth=0.8, tongue=0.5), (4000, 5000), voice=0, hiss=0.5),
}

# Sounds that look alike on the lips share a phone: m also stands for p and b, f for v, t for d.
VOCABULARY = {
    "boy": ("m", "oh", "ee"),
    "five": ("f", "ah", "ee", "f"),
    "food": ("f", "oo", "t"),
    "loud": ("l", "ah", "oo"),
    "map": ("m", "ah", "m"),
    "show": ("sh", "oh", "oo"),
    "team": ("t", "ee", "m"),
    "wheel": ("oo", "ee", "l"),
}

_WORD_FRAMES = (7, 10)
_PAUSE_FRAMES = (1, 2)
_MARGIN_FRAMES = (2, 4)


@dataclass(frozen=True)
class Script:
    """A sentence with its timing settled."""

    words: tuple[Word, ...]
    phones: tuple[Phone, ...]  # one for each video frame


def time_sentence(sentence: Sequence[str], random: Random) -> Script:
    pause = PHONES["pause"]
    phones = [pause] * random.randint(*_MARGIN_FRAMES)
    words: list[Word] = []
    for word in sentence:
        if words:
            phones += [pause] * random.randint(*_PAUSE_FRAMES)
        start, names = len(phones), VOCABULARY[word]
        each, spare = divmod(random.randint(*_WORD_FRAMES), len(names))
        longer = random.sample(range(len(names)), spare)
        for position, name in enumerate(names):
            phones += [PHONES[name]] * (each + (position in longer))
        words.append(Word(word, start / FPS, len(phones) / FPS))
    phones += [pause] * random.randint(*_MARGIN_FRAMES)
    return Script(tuple(words), tuple(phones))


def draw_frames(script: Script, look: Look, random: Random) -> Image:
    """RGB video, (frames, height, width, 3), with the head swaying slightly."""
    targets = np.array([astuple(phone.mouth) for phone in script.phones])  # (frames, fields of MouthShape)
    padded = np.pad(targets, ((1, 1), (0, 0)), mode="edge")
    shapes = 0.7 * targets + 0.15 * (padded[:-2] + padded[2:])  # lips glide from one shape to the next
    times_s = np.arange(len(shapes)) / FPS

    def sway(reach: float) -> NDArray[np.float64]:
        rate_hz, phase = random.uniform(0.3, 0.8), random.random()
        return reach * (random.uniform(-0.5, 0.5) + 0.5 * np.sin(2 * np.pi * (rate_hz * times_s + phase)))

    poses = np.stack([sway(0.03), sway(0.02), sway(4), 1 + sway(0.04)], axis=1)  # (frames, fields of Pose)
    return np.stack(
        [draw_face(MouthShape(*shape), look, pose=Pose(*pose)) for shape, pose in zip(shapes, poses, strict=True)]
    )


def synthesise_voice(script: Script, pitch_hz: float, random: Random) -> NDArray[np.float32]:
    """Mono sound, (frames * SAMPLES_PER_FRAME,): a buzz and a hiss, filtered by each frame's formants."""
    margin = SAMPLES_PER_FRAME // 8  # a frame fades into its neighbours over twice this
    width = SAMPLES_PER_FRAME + 2 * margin
    length = len(script.phones) * SAMPLES_PER_FRAME + 2 * margin
    falling_pitch_hz = pitch_hz * random.uniform(0.95, 1.05) * np.linspace(1.05, 0.95, length)
    buzz = np.cumsum(falling_pitch_hz / SAMPLE_RATE) % 1 - 0.5
    breath = np.random.default_rng(random.getrandbits(32)).standard_normal(length)
    window = (np.minimum(np.arange(width), width - np.arange(width)) / (2 * margin)).clip(max=1)
    frequencies_hz = np.fft.rfftfreq(width, 1 / SAMPLE_RATE)

    sound = 0.001 * breath  # a room is never quite silent
    for frame, phone in enumerate(script.phones):
        span = np.s_[frame * SAMPLES_PER_FRAME : frame * SAMPLES_PER_FRAME + width]
        response = sum(1 / (1 + ((frequencies_hz - peak) / (60 + 0.05 * peak)) ** 2) for peak in phone.formants_hz)
        for source, loudness in ((buzz, phone.voice), (breath, phone.hiss)):
            if loudness:
                filtered = np.fft.irfft(np.fft.rfft(source[span]) * response, width)
                sound[span] += 0.1 * loudness * window * filtered / filtered.std()
    return sound[margin:-margin].astype(np.float32)

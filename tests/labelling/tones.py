"""Videos of a mouth in which each word is a tone, and a stand-in for Whisper that tells the tones apart."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from espnet_ext.inference.whisper.engine import CrossKV
from espnet_ext.inference.whisper.model import WhisperModel
from espnet_ext.inference.whisper.search import Hypothesis
from espnet_ext.media.mux import write_mp4_with_sound

WORDS = ["Red,", "green.", "twenty-one", "mumble", "hong", "loop", "F2"]  # at 400 Hz, 600 Hz and so on
WORD_S, STEP_S = 0.4, 0.48


def write_video(path, sentences, length_s, talks=True):
    """``sentences`` has the words by their start in seconds."""
    time_s = np.arange(round(length_s * 16000)) / 16000
    sound = np.zeros(len(time_s), np.float32)
    for start_s, words in sentences.items():
        for index, word in enumerate(words.split()):
            during = (time_s >= start_s + index * STEP_S) & (time_s < start_s + index * STEP_S + WORD_S)
            sound[during] = 0.5 * np.sin(2 * np.pi * 200 * (2 + WORDS.index(word)) * time_s[during])
    opening = 8 + 7 * talks * np.sin(np.arange(round(length_s * 25)))
    y, x = np.mgrid[-48:48, -48:48]
    grey = np.where((x / 20) ** 2 + (y / opening[:, None, None]) ** 2 < 1, 40, 200).astype(np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_mp4_with_sound(path, np.repeat(grey[..., None], 3, axis=3), sound)
    return path


def _loud(samples, step):
    return np.pad(samples, (0, -len(samples) % step)).reshape(-1, step).std(axis=1) > 0.1


def _tones(samples):
    for (steps,) in ndimage.find_objects(ndimage.label(_loud(samples, 160))[0]):
        tone = samples[steps.start * 160 : steps.stop * 160]
        word = WORDS[round(np.abs(np.fft.rfft(tone)).argmax() * 16000 / len(tone) / 200) - 2]
        yield SimpleNamespace(text=f" {word}", start=steps.start / 100, end=steps.stop / 100)


def hear_tones(monkeypatch):
    """ "hong" is Chinese, "mumble" is unlikely, and the search stops at "loop". Returns what each window held."""
    windows = []

    def encode(_, clips):
        heard = [list(_tones(clip.samples)) for clip in clips]
        assert all(len(clip.samples) <= 30 * 16000 for clip in clips)
        windows.extend(heard)
        return [CrossKV(heard, {}, [row], [len(clip.samples) / 16000]) for row, clip in enumerate(clips)]

    def detect_languages(_, kv, spans_s):
        said = ([w.text for w in kv.audio[kv.clips[0]] if start <= w.start < end] for start, end in spans_s)
        return [{"zh": 0.99, "en": 0.01} if " hong" in words else {"en": 0.99, "zh": 0.01} for words in said]

    def until_loop(words):
        return words[: next((count for count, word in enumerate(words, 1) if word.text == " loop"), len(words))]

    def search(engine, kvs, *_, **__):
        for words in (until_loop(kv.audio[clip]) for kv in kvs for clip in kv.clips):
            spelt = [(token, word.text) for word in words for token in engine.tokens.encode(word.text)]
            log_probs = [-0.2 if text == " mumble" else -0.01 for _, text in spelt]
            yield [Hypothesis([token for token, _ in spelt], log_probs, 0, 0, 0, words[-1].text == " loop")]

    monkeypatch.setattr(WhisperModel, "encode", encode)
    monkeypatch.setattr(WhisperModel, "detect_languages", detect_languages)
    monkeypatch.setattr("espnet_ext.labelling.transcriber.search", search)
    monkeypatch.setattr(
        "espnet_ext.labelling.transcriber.word_times", lambda _, kv, *__: until_loop(kv.audio[kv.clips[0]])
    )
    monkeypatch.setattr("espnet_ext.talk.speech._speech_probabilities", lambda samples: 1.0 * _loud(samples, 512))
    monkeypatch.setattr("espnet_ext.talk.excerpt.level_speech", lambda samples: samples)
    return windows

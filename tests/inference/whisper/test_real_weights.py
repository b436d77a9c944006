"""whisper-tiny on real speech: against transformers, and against GRID's word times."""

import copy

import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration
from transformers.modeling_outputs import BaseModelOutput

from espnet_ext.inference.whisper.engine import Engine
from espnet_ext.inference.whisper.search import detect_language, no_speech, search
from espnet_ext.inference.whisper.word_times import word_times
from espnet_ext.media.audio import read_sound
from espnet_ext.nets.whisper.attention import Memory
from espnet_ext.nets.whisper.loading import load_whisper, whisper_folder
from espnet_ext.text.whisper_tokens import WhisperTokens

NAME = "openai/whisper-tiny"
PAUSE_S = 2


@pytest.fixture(scope="module")
def speech(grid):
    """Two sentences with a long pause between them, and each word with its start and end."""
    pieces, words = [], []
    for number, path in enumerate(sorted((grid / "alignments/s1").glob("*.align"))[:500:250]):
        pieces += [read_sound(grid / f"s1/{path.stem}.mp4", 75).samples, np.zeros(PAUSE_S * 16000, np.float32)]
        for start, end, word in map(str.split, path.read_text().splitlines()):
            if word not in ("sil", "sp"):
                words.append((word, *(number * (3 + PAUSE_S) + int(time) / 25000 for time in (start, end))))
    return np.concatenate(pieces), words


@pytest.fixture(scope="module")
def ours(speech):
    engine = Engine(load_whisper(NAME, gated=["lips"]), WhisperTokens.read(whisper_folder(NAME)), "float32")
    return engine, engine.encode_kv([speech[0]], memories={"lips": Memory(torch.randn(1, 9, 384))})


@pytest.fixture(scope="module")
def generate(speech):
    model = WhisperForConditionalGeneration.from_pretrained(whisper_folder(NAME))
    features = WhisperFeatureExtractor()(speech[0], sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        encoded = model.model.encoder(features).last_hidden_state
    return lambda **options: model.generate(
        encoder_outputs=BaseModelOutput(encoded), language="en", max_new_tokens=40, **options
    )[0].tolist()


@pytest.mark.parametrize("beam_size", [1, 4])
def test_shut_gates_give_the_tokens_of_transformers(beam_size, ours, generate):
    engine, kv = ours
    prompt = engine.tokens.encode(" lay red with p nine again")
    starts = [engine.tokens.start("en"), engine.tokens.start("en", prompt)]
    plain, prompted = (found[0].tokens for found in search(engine, kv.select([0, 0]), starts, beam_size))
    assert plain == generate(num_beams=beam_size)
    assert prompted == generate(num_beams=beam_size, prompt_ids=torch.tensor(starts[1][: len(prompt) + 1])) != plain

    stricter = copy.copy(engine)
    stricter.tokens = copy.copy(engine.tokens)
    stricter.tokens.suppressed = [*engine.tokens.suppressed, plain[2]]
    stricter.tokens.suppressed_at_start = [*engine.tokens.suppressed_at_start, plain[0]]
    found = search(stricter, kv, starts[:1], beam_size)[0][0].tokens
    lists = {
        "suppress_tokens": stricter.tokens.suppressed,
        "begin_suppress_tokens": stricter.tokens.suppressed_at_start,
    }
    assert found == generate(num_beams=beam_size, **lists)
    assert found[0] != plain[0] and plain[2] not in found


def test_the_default_precision_tells_the_language_silence_and_word_times(speech):
    engine, (samples, truth) = Engine.load(NAME), speech
    kv = engine.encode_kv([samples, np.zeros(48000, np.float32)])
    assert next(iter(detect_language(engine, kv)[0])) == "en"
    spoken, silent = no_speech(engine, kv)
    assert spoken < 0.5 < silent

    text = engine.tokens.encode("".join(f" {word}" for word, _, _ in truth))
    words = word_times(engine, kv, 0, engine.tokens.start("en"), text)
    errors = np.abs(np.subtract([(word.start, word.end) for word in words], [times for _, *times in truth]))
    assert errors.mean() < 0.15
    assert errors[[0, 6], 0].max() < 0.3 and errors[[5, 11], 1].max() < 0.3  # the pauses belong to no word

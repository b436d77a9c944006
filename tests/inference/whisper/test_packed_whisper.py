"""A packed Whisper with lips and a slide encoder, stored by the first release that had them."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from espnet_ext.inference.recogniser import Recogniser
from espnet_ext.inference.whisper.recogniser import WhisperRecogniser
from espnet_ext.talk.whisper_reader import WhisperReader
from safetensors import safe_open
from safetensors.torch import save_file

from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.inference import zoo
from espnet_ext.inference.packed import WhisperSearch, is_whisper
from espnet_ext.inference.whisper.engine import Engine
from espnet_ext.inference.whisper.packing import set_decoding
from espnet_ext.inference.whisper.search import search
from espnet_ext.lips.clip import Lips
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.tasks.whisper_weights import read_parts
from tests import tiny
from tests.tiny_whisper import whisper_tokens
from tests.tiny_whisper_training import AV_HUBERT, GOLDEN, clip, load, write_start

MODEL = GOLDEN / "whisper_version_1"


@pytest.fixture(scope="module")
def recogniser():
    return load(MODEL)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(MODEL, tmp_path / "model")


def log_probs(recogniser, clips):
    return [pytest.approx(nbest[0].log_probs, abs=1e-4) for nbest in recogniser.decode(clips)]


def test_a_stored_model_reads_as_it_did(recogniser):
    one = clip("red green", terms=["green", "blue"])
    assert recogniser.transcribe([one]) == ["red green"]
    assert [np.load(MODEL.with_suffix(".npy")).tolist()] == log_probs(recogniser, [one])
    assert (recogniser.language, recogniser.crop, recogniser.pad_to_30s) == ("en", tiny.CROP, False)


def test_a_batch_changes_no_clip(recogniser):
    gap = Lips(tiny.draw("blue red green").frames, np.arange(15) < 7)
    clips = [
        clip("red", terms=["red"]),
        clip("blue red green")._replace(lips=gap),
        clip("green blue", prompt=recogniser.tokens.encode(" blue"), terms=["blue", "green"]),
        clip("green red")._replace(lips=None),
    ]
    assert [recogniser.decode([each])[0][0].log_probs for each in clips] == log_probs(recogniser, clips)


def test_a_clip_that_its_slide_sends_into_a_loop_is_read_without_it(recogniser, monkeypatch):
    def only_x_for_row_1(hidden, logits, history, rows):
        logits[rows == 1, recogniser.tokens.encode("x")[0]] += 100
        return logits.log_softmax(-1)

    monkeypatch.setattr(recogniser, "rescorer", lambda slides: only_x_for_row_1)
    assert recogniser.transcribe([clip("red", terms=["x"]), clip("red green", terms=["x"])]) == ["red", "red green"]


def test_so_is_a_window_of_a_talk(recogniser, monkeypatch):
    def only_x(hidden, logits, history, rows):
        logits[:, recogniser.tokens.encode("x")[0]] += 100
        return logits.log_softmax(-1)

    monkeypatch.setattr(recogniser, "rescorer", lambda slides: only_x)
    said, reader = clip("red green"), WhisperReader(recogniser, MODEL, None, None)
    excerpt = Excerpt(0, len(said.lips.frames), said.samples, said.lips)
    passage = reader.read(excerpt, Glossary({"slide": ["xylem"]}), reader.language)
    assert "".join(word.text for word in passage.words).strip() == "red green" and not passage.unread_s


def test_with_no_face_it_is_the_whisper_underneath(recogniser):
    parts, whole = read_parts(MODEL), clip("red green")
    engine = Engine(parts.whisper, parts.tokens, "float32")
    ((plain,),) = search(engine, engine.encode_kv([whole.samples], False), [parts.tokens.start("en")], 1)
    faceless = whole._replace(lips=Lips(whole.lips.frames, np.zeros(10, bool)))
    seen, unseen = log_probs(recogniser, [whole, faceless])
    assert plain.log_probs == unseen and plain.log_probs != seen


def test_what_a_gap_shows_does_not_matter(recogniser):
    found = np.arange(10) < 5
    one, other = (
        clip("red green")._replace(lips=Lips(tiny.draw(each).frames, found)) for each in ("red green", "red blue")
    )
    assert recogniser.decode([one]) == recogniser.decode([other])


def test_an_archive_keeps_the_decoding_settings(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("AVSR_CACHE", str(tmp_path / "cache"))
    set_decoding(copy, WhisperSearch(beam_size=3, length_penalty=0.5))
    archive = shutil.make_archive(str(tmp_path / "shared"), "zip", copy)
    shutil.rmtree(copy)
    recogniser = WhisperRecogniser.load(archive, "cpu", beam_size=2)
    assert recogniser.search == WhisperSearch(beam_size=2, length_penalty=0.5)
    assert recogniser.transcribe([clip("green blue")]) == ["green blue"]


def without_a_weight(folder):
    with safe_open(MODEL / "whisper.safetensors", "pt") as file:
        tensors = {name: tensor for name, tensor in file.get_tensors().items() if not name.endswith("attn_gate")}
        save_file(tensors, folder / "whisper.safetensors", file.metadata())


def newer(folder):
    write_json(folder / "model.json", read_json(MODEL / "model.json") | {"format_version": 2})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (without_a_weight, "lacks the weights .*attn_gate"),
        (newer, "format_version 2"),
        (whisper_tokens().write, "other tokens"),
        (lambda folder: (folder / "whisper.safetensors").unlink(), "has no whisper.safetensors"),
        (lambda folder: (folder / "whisper.safetensors").write_bytes(b"\x80\x04"), "Cannot read"),
    ],
)
def test_loading_is_strict(copy, damage, message):
    damage(copy)
    with pytest.raises(UserError, match=message):
        load(copy)


def test_each_recogniser_refuses_the_others_models():
    assert is_whisper(MODEL) and not is_whisper(AV_HUBERT)
    with pytest.raises(UserError, match="is not a Whisper"):
        load(AV_HUBERT)
    with pytest.raises(UserError, match="is a Whisper"):
        Recogniser.load(MODEL)


def test_a_plain_whisper_is_found_by_its_hub_name():
    recogniser = WhisperRecogniser.load("openai/whisper-tiny", "cpu", "float32")
    assert recogniser.pad_to_30s and recogniser.language is None and not recogniser.reads_lips


def test_of_a_plain_whisper_only_the_needed_files_are_fetched(monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(zoo, "whisper_folder", lambda name: f"some of {name}")
    monkeypatch.setattr(zoo, "locate_model", lambda name: f"all of {name}")
    assert zoo.locate_any("openai/whisper-tiny") == "some of openai/whisper-tiny"


def test_a_model_without_lips_needs_no_espnet(tmp_path):
    script = (
        "import sys; from espnet_ext.inference.whisper.recogniser import WhisperRecogniser;"
        "WhisperRecogniser.load(sys.argv[1], 'cpu'); assert not {'espnet2', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, write_start(tmp_path / "model")], check=True)

"""A packed Whisper with lips and a slide encoder, stored by the first release that had them."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import save_file

import espnet_ext
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.inference import zoo
from espnet_ext.inference.packed import WhisperSearch, read_description, set_search
from espnet_ext.inference.whisper.engine import Engine
from espnet_ext.inference.whisper.forced import score
from espnet_ext.inference.whisper.search import search
from espnet_ext.lips.clip import Lips
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.reader import Reader, Request
from espnet_ext.tasks.whisper_weights import read_parts
from tests import tiny
from tests.tiny_whisper import whisper_tokens
from tests.tiny_whisper_training import AV_HUBERT, GOLDEN, clip, load, log_probs, showing, texts, write_start

MODEL = GOLDEN / "whisper_version_1"


@pytest.fixture(scope="module")
def recogniser():
    return load(MODEL)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(MODEL, tmp_path / "model")


def test_a_stored_model_reads_as_it_did(recogniser):
    ((best,),) = recogniser.decode([clip("red green")], [showing("green", "blue")])
    by_token = np.load(MODEL.with_suffix(".npy"))
    assert best.text == "red green"
    assert best.scores == pytest.approx({"decoder": by_token.sum(), "length": len(by_token)}, abs=1e-4)
    can = recogniser.capabilities
    assert (can.language, can.crop, can.wants_slides, read_parts(MODEL).pad_to_30s) == ("en", tiny.CROP, True, False)


@pytest.mark.parametrize("use", ["encoder", "prompt"])
def test_a_batch_changes_no_clip(use):
    model, gap = load(MODEL, slide_use=use), Lips(tiny.draw("blue red green").frames, np.arange(15) < 7)
    clips = [
        clip("red"),
        clip("blue red green")._replace(lips=gap),
        clip("green blue"),
        clip("green red")._replace(lips=None),
    ]
    contexts = [showing("red"), showing(), showing("blue", "green"), showing()]
    alone = [log_probs(model, [one], [context])[0] for one, context in zip(clips, contexts, strict=True)]
    assert alone == pytest.approx(log_probs(model, clips, contexts), abs=1e-4)
    assert alone[0] != pytest.approx(log_probs(model, clips[:1])[0], abs=1e-5)


def test_each_hypothesis_has_the_score_of_teacher_forcing():
    model = load(MODEL, beam_size=4, length_penalty=0.5)
    (kv,) = model.encode([clip("red green")])
    (nbest,) = model.search([kv], nbest=3)
    forced = score(model.engine, kv, 0, model.tokens.start("en"), [each.tokens for each in nbest])
    assert len({tuple(each.tokens) for each in nbest}) == 3
    for each, by_token in zip(nbest, forced, strict=True):
        assert each.scores == pytest.approx({"decoder": sum(by_token), "length": len(by_token)}, abs=1e-3)
        assert each.score == pytest.approx(sum(by_token) / len(by_token) ** 0.5, abs=1e-3)


def test_a_clip_that_its_slide_sends_into_a_loop_is_read_without_it(recogniser, monkeypatch):
    def only_x_for_row_1(hidden, logits, history, rows):
        logits[rows == 1, recogniser.tokens.encode("x")[0]] += 100
        return logits.log_softmax(-1)

    monkeypatch.setattr(recogniser, "rescorer", lambda slides: only_x_for_row_1 if any(slides) else None)
    assert texts(recogniser, [clip("red"), clip("red green")], [showing("x")] * 2) == ["red", "red green"]


def test_so_is_a_window_of_a_talk(recogniser, monkeypatch):
    def only_x(hidden, logits, history, rows):
        logits[:, recogniser.tokens.encode("x")[0]] += 100
        return logits.log_softmax(-1)

    monkeypatch.setattr(recogniser, "rescorer", lambda slides: only_x if any(slides) else None)
    said, reader = clip("red green"), Reader(recogniser)
    excerpt = Excerpt(0, len(said.lips.frames), said.samples, said.lips)
    (passage,) = reader.read([Request(excerpt, Glossary({"slide": ["xylem"]}), reader.language)])
    assert "".join(word.text for word in passage.words).strip() == "red green" and not passage.unread_s


def test_with_no_face_it_is_the_whisper_underneath(recogniser):
    parts, whole = read_parts(MODEL), clip("red green")
    engine = Engine(parts.whisper, parts.tokens, "float32")
    ((plain,),) = search(engine, engine.encode_kv([whole.samples], False), [parts.tokens.start("en")], 1)
    faceless = whole._replace(lips=Lips(whole.lips.frames, np.zeros(10, bool)))
    seen, unseen = log_probs(recogniser, [whole, faceless])
    assert unseen == pytest.approx(plain.log_prob, abs=1e-4) != seen


def test_what_a_gap_shows_does_not_matter(recogniser):
    found = np.arange(10) < 5
    one, other = (
        clip("red green")._replace(lips=Lips(tiny.draw(each).frames, found)) for each in ("red green", "red blue")
    )
    assert recogniser.decode([one]) == recogniser.decode([other])


def test_an_archive_keeps_the_decoding_settings(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("AVSR_CACHE", str(tmp_path / "cache"))
    set_search(copy, WhisperSearch(beam_size=3, length_penalty=0.5))
    archive = shutil.make_archive(str(tmp_path / "shared"), "zip", copy)
    shutil.rmtree(copy)
    recogniser = espnet_ext.load(archive, "cpu", beam_size=2).model
    assert recogniser.settings == WhisperSearch(beam_size=2, length_penalty=0.5)
    assert texts(recogniser, [clip("green blue")]) == ["green blue"]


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
    with pytest.raises(UserError, match="is not a Whisper"):
        load(AV_HUBERT)
    with pytest.raises(UserError, match="is a model of the task whisper"):
        read_description(MODEL)


def test_a_plain_whisper_is_found_by_its_hub_name():
    can = espnet_ext.load("openai/whisper-tiny", "cpu", precision="float32").model.capabilities
    assert (can.long_form, can.language, can.streams) == (True, None, ("audio",))


def test_of_a_plain_whisper_only_the_needed_files_are_fetched(monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(zoo, "whisper_folder", lambda name: f"some of {name}")
    monkeypatch.setattr(zoo, "locate_model", lambda name: f"all of {name}")
    assert zoo.locate_any("openai/whisper-tiny") == "some of openai/whisper-tiny"


def test_a_model_without_lips_needs_no_espnet(tmp_path):
    script = (
        "import sys, espnet_ext;"
        "espnet_ext.load(sys.argv[1], 'cpu'); assert not {'espnet2', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, write_start(tmp_path / "model")], check=True)

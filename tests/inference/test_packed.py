"""Never rewrite a model in ``golden/``: what users have packed must open in every later release.

Each was trained on the generated bars of ``tests/tiny.py``. A new format gets a folder of its own there.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from espnet_ext import Clip, load
from espnet_ext.errors import ClipError, UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.lips.clip import Lips
from espnet_ext.media.mux import write_mp4
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.tokens import Tokens
from tests import tiny

GOLDEN = Path(__file__).parent / "golden"


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(GOLDEN / "version_1", tmp_path / "model")


def rewrite(path, **changes):
    replace(Weights.read(path), **changes).write(path)


def test_a_stored_model_reads_as_it_did(tmp_path):
    transcriber = load(GOLDEN / "version_1")
    assert [transcriber.transcribe(tiny.draw(sentence).frames).text for sentence in tiny.SENTENCES] == tiny.SENTENCES
    expected = np.load(GOLDEN / "version_1.npy")
    np.testing.assert_allclose(tiny.encode(transcriber.model, tiny.draw("red green")).cpu(), expected, atol=2e-3)
    write_mp4(tiny.draw("green blue").frames, tmp_path / "clip.mp4")
    assert transcriber.transcribe(tmp_path / "clip.mp4").text == "green blue"


@pytest.mark.parametrize("file", ["model.safetensors", "lm.safetensors"])
@pytest.mark.parametrize("fault", ["lacks the weights", "has the unknown weights", "has another shape for"])
def test_weights_that_do_not_fit_are_refused_by_name(model, file, fault):
    tensors = Weights.read(model / file).tensors
    name = "extra" if "unknown" in fault else max(tensors)
    tensors[name] = torch.zeros(123)
    if "lacks" in fault:
        del tensors[name]
    rewrite(model / file, tensors=tensors)
    with pytest.raises(UserError, match=f"{file} {fault} {name}"):
        load(model)


def test_reordered_tokens_are_refused(model):
    blank, unknown, *words, mark = Tokens.load(model, "word").symbols
    reordered = Tokens("word", (blank, unknown, *words[::-1], mark))
    rewrite(model / "lm.safetensors", tokens_digest=reordered.digest)
    with pytest.raises(UserError, match="lm.safetensors was trained with other tokens"):
        load(model)
    reordered.save(model)
    with pytest.raises(UserError, match="model.safetensors was trained with other tokens"):
        load(model)


def test_a_token_list_saved_on_windows_still_fits(model):
    tokens = model / "tokens.txt"
    tokens.write_bytes(b"\xef\xbb\xbf" + tokens.read_bytes().replace(b"\n", b"\r\n"))
    assert load(model).transcribe(tiny.draw("red").frames).text == "red"


@pytest.mark.parametrize("key", ["format_version", "geometry_version"])
def test_a_later_format_is_refused(model, key):
    write_json(model / "model.json", read_json(model / "model.json") | {key: 99})
    with pytest.raises(UserError, match=f"{key} 99"):
        load(model)


@pytest.mark.parametrize("file", ["model.json", "model.safetensors", "lm.safetensors", "tokens.txt"])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_missing_or_cut_file_is_refused(model, file, kept):
    content = (model / file).read_bytes()
    (model / file).unlink()
    if kept is not None:
        (model / file).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(UserError, match=str(model)):
        load(model)


@pytest.mark.parametrize(
    "change", [{"encoder": "hubert"}, {"init_param": ["other.pth"]}, {"decoder": "hugging_face_transformers"}]
)
def test_a_model_cannot_ask_for_parts_that_load_other_files(model, change):
    weights = model / "model.safetensors"
    rewrite(weights, architecture=Weights.read(weights).architecture | change)
    with pytest.raises(UserError, match=next(iter(change))):
        load(model)


def test_crops_of_a_narrower_view_are_refused(model):
    lips = tiny.draw("red")
    with pytest.raises(UserError, match="48 px field of view"):
        load(model).transcribe(lips.frames[:, :32, :32])


def test_a_whole_lecture_is_refused_as_one_clip(model):
    frames = np.broadcast_to(np.uint8(0), (10_001, 48, 48, 3))
    with pytest.raises(ClipError, match="longer than 400 s"):
        load(model).model.decode([Clip(lips=Lips(frames, np.ones(len(frames), bool)))])


def test_a_missing_gpu_is_named(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match="no GPU"):
        load(model, "cuda")

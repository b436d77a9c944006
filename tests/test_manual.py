"""The manual's Python examples, run on the stored models."""

import re
import shutil
from pathlib import Path

import pytest

from espnet_ext import Clip, load
from espnet_ext.media.mux import write_mp4_with_sound
from tests import tiny, tiny_av
from tests.inference.test_packed import GOLDEN

DOCS = Path(__file__).parents[1] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.S)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_python_page_transcribes_lists_and_encodes(tmp_path, capsys):
    shutil.copytree(GOLDEN / "avsr_version_1", "exp/best")
    shutil.copytree(tiny_av.write_corpus(tmp_path / "corpus") / "crops", "exp/crops/dev")
    write_mp4_with_sound(tmp_path / "clip.mp4", tiny.draw("green blue").frames, tiny_av.sound("green blue"))
    names, printed = {"name": "u0"}, []
    for example in examples("python.md"):
        exec(example, names)
        printed.append(capsys.readouterr().out)
    transcript, nbest, layer = printed
    assert transcript.startswith("green blue [") and " --> " in transcript
    assert nbest.startswith("red green -") and nbest.count("'ctc'") == 5
    assert layer.startswith("torch.Size([10, 32])")


def test_the_scorer_changes_what_is_read():
    shutil.copytree(GOLDEN / "version_1", "exp/best")
    (example,) = (each for each in examples("extending.md") if "Favour" in each)
    exec(example.replace("weight=2.0", "weight=50.0"), names := {})
    (plain,), (favoured,) = (
        each.decode([Clip(lips=tiny.draw("red"))])[0] for each in (load("exp/best").model, names["model"])
    )
    assert plain.text == "red" and "green" in favoured.text
    assert favoured.scores["Favour"] == favoured.text.count("green")

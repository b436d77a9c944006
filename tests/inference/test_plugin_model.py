"""A fifth kind of model, installed as a plugin. It reads the height of the bars that ``tests/tiny.py`` draws."""

import numpy as np
import webvtt

from espnet_ext import Capabilities, Hypothesis, Model, Word, load
from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.files import read_json, write_json
from espnet_ext.lips.settings import CropSettings
from espnet_ext.media.mux import write_mp4
from tests import tiny
from tests.plugins import install

WORD_FRAMES, WORD_S = 5, 0.2


class Bars(Model):
    capabilities = Capabilities(("video",), CropSettings(source="mouth", mouth_view=48))

    def __init__(self, words):
        self.words = words

    @classmethod
    def load(cls, folder, device, search):
        return cls(read_json(folder / "model.json")["words"])

    def encode(self, clips):
        """(words said, words known): how bright each band of the picture is."""
        bands = (clip.lips.frames[WORD_FRAMES // 2 :: WORD_FRAMES, :48] for clip in clips)
        return [each.reshape(len(each), len(self.words), -1).mean(axis=2) / 255 for each in bands]

    def search(self, encoded, settings=None, contexts=(), nbest=1):
        return [
            [Hypothesis(" ".join(self.words[best] for best in bands.argmax(1)), float(np.log(bands.max(1)).sum()))]
            for bands in encoded
        ]

    def align(self, encoded, hypothesis):
        words = enumerate(hypothesis.text.split())
        return [Word(f" {word}", place * WORD_S, (place + 1) * WORD_S) for place, word in words]


def test_it_is_decoded_scored_and_subtitled(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_json(tmp_path / "model/model.json", {"format_version": 1, "task": "bars", "words": tiny.WORDS})
    for number, said in enumerate(["red green", "blue red green"]):
        write_mp4(tiny.draw(said).frames, tmp_path / f"u{number}.mp4")
    references = {"u0": "red green", "u1": "blue red red"}
    write_folder(
        tmp_path / "data", [Utterance(key, "s", tmp_path / f"{key}.mp4", references[key]) for key in references]
    )
    assert main(["decode", "data", "--model", "model", "-o", "out"]) == 1
    assert "has the task bars" in capsys.readouterr().err

    monkeypatch.syspath_prepend(install(tmp_path / "site", "espnet_ext.task", bars=f"{__name__}:Bars"))
    assert main(["decode", "data", "--model", "model", "-o", "out"]) == 0
    assert (tmp_path / "out/text").read_text() == "u0 red green\nu1 blue red green\n"
    assert read_json(tmp_path / "out/results.json")[0]["error_rate"] == 20

    assert main(["transcribe", "u1.mp4", "--model", "model", "-o", "u1.vtt"]) == 0
    (cue,) = webvtt.read("u1.vtt")
    assert (cue.text, cue.start, cue.end) == ("blue red green", "00:00:00.000", "00:00:00.600")
    assert load("model").transcribe(tiny.draw("green blue").frames).text == "green blue"

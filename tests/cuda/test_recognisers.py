"""Models that were packed on a CPU."""

import numpy as np
import pytest
import torch

import espnet_ext
from espnet_ext.cli.main import main
from espnet_ext.media.mux import write_mp4_with_sound
from espnet_ext.slides.glossary import Glossary
from espnet_ext.talk.excerpt import Excerpt
from espnet_ext.talk.reader import Reader, Request
from tests import tiny, tiny_av
from tests.cuda.closeness import assert_close
from tests.inference.test_packed import GOLDEN
from tests.tiny_whisper_training import clip, load, showing

pytestmark = pytest.mark.cuda

WHISPER = GOLDEN / "whisper_version_1"


@pytest.mark.parametrize(("model", "sound"), [("version_1", ()), ("avsr_version_1", (tiny_av.sound("red green"),))])
def test_a_stored_model_goes_to_the_gpu_and_encodes_as_it_did(model, sound):
    encoded = tiny.encode(espnet_ext.load(GOLDEN / model).model, tiny.draw("red green"), *sound)
    assert_close(encoded, torch.from_numpy(np.load(GOLDEN / f"{model}.npy")))


@pytest.mark.parametrize("search", [[], ["--fast"], ["--greedy_ctc"]], ids=str)
@pytest.mark.parametrize(
    ("model", "streams", "said"),
    [
        ("version_1", "video", "red green"),
        ("avsr_version_1", "video", "red green"),
        ("avsr_version_1", "audio", "green blue"),
    ],
)
def test_the_command_reads_a_file(tmp_path, capsys, model, streams, said, search):
    write_mp4_with_sound(tmp_path / "dubbed.mp4", tiny.draw("red green").frames, tiny_av.sound("green blue"))
    words = [tmp_path / "dubbed.mp4", "--model", GOLDEN / model, "--streams", streams, *search]
    for device in ("cuda", "cpu"):
        assert main(["transcribe", *map(str, words), "--device", device]) == 0
    on_gpu, on_cpu = capsys.readouterr().out.splitlines()
    assert on_gpu == on_cpu
    assert on_gpu.startswith(f"dubbed {said}")


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
def test_a_stored_whisper_reads_lips_and_terms_as_it_did(precision):
    model = load(WHISPER, None, precision=precision)
    clips = [clip("red green"), clip("green blue")._replace(lips=None)]
    (best,), _ = model.decode(clips, [showing("green", "blue"), showing()])
    assert (model.engine.device.type, best.text) == ("cuda", "red green")
    assert best.scores["decoder"] == pytest.approx(np.load(WHISPER.with_suffix(".npy")).sum(), abs=0.1)


@pytest.mark.parametrize("model", [WHISPER, GOLDEN / "avsr_version_1"], ids=["whisper", "avsr"])
def test_a_part_of_a_talk_gets_its_words_and_their_times(model):
    readers = (Reader(espnet_ext.load(model, device).model) for device in ("cuda", "cpu"))
    excerpt = Excerpt(0, 2 * tiny.WORD_FRAMES, tiny_av.sound("red green"), tiny.draw("red green"))
    glossary = Glossary({"1": ["Greene", "Bluetooth"]})
    found, expected = (reader.read([Request(excerpt, glossary, "en")] * 2)[1].words for reader in readers)
    assert len(found) == 2
    assert found == [pytest.approx(word, abs=0.05) for word in expected]

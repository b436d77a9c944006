"""The commands that take --device, with released models."""

import json

import numpy as np
import pytest
import soundfile
from PIL import Image

from espnet_ext.cli import doctor
from espnet_ext.cli.main import main
from espnet_ext.corpora.generated.piper_voice import PiperVoice
from espnet_ext.inference.hardware import find_hardware
from espnet_ext.slides.extract import extract_slides
from espnet_ext.slides.folder import read_slide_folder
from espnet_ext.slides.settings import SlideSettings
from tests.media.recordings import H264, ffmpeg
from tests.slides.drawing import draw_slide

pytestmark = pytest.mark.cuda


def test_the_doctor_runs_kernels():
    assert doctor.probe_gpu().startswith("kernels ran on ")


def test_the_default_whisper_is_chosen_by_the_gpus_memory():
    assert find_hardware(None).gpu_memory_gb == find_hardware("cuda").gpu_memory_gb > 1


def test_a_talk_is_spelled_as_its_slide_is(ocr_models, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("AVSR_OCR_MODELS", str(ocr_models))
    Image.fromarray(draw_slide("Arctic plankton", ["Animals: Calanus, Themisto, Limacina"])).save(tmp_path / "a.png")
    speech = PiperVoice().speak("Both Calanus and Themisto live in the cold water.")
    soundfile.write(tmp_path / "a.flac", np.pad(speech, (16000, 34 * 16000 - len(speech))), 16000)
    ffmpeg("-loop 1 -r 2 -t 35 -i", tmp_path / "a.png", "-i", tmp_path / "a.flac", H264, tmp_path / "talk.mp4")
    words = ["--model", "openai/whisper-tiny", "--device", "cuda", "--format", "json"]
    assert main(["transcribe", str(tmp_path / "talk.mp4"), *words]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["language"] == "en" and "Themisto" in row["text"] and "Limacina" not in row["text"]
    assert all(1 <= word["end_s"] < 6 for word in row["words"])


def test_smolvlm_names_what_a_picture_shows(grid, tmp_path):
    settings = SlideSettings(ocr=False, keyword_model="HuggingFaceTB/SmolVLM-256M-Instruct")
    extract_slides({"face": grid / "s1/bbaf2n.mp4"}, tmp_path / "out", settings, device="cuda")
    keywords = read_slide_folder(tmp_path / "out")["face"].keywords
    assert {"man", "person", "blue", "hair", "shirt"} & set(" ".join(keywords).lower().split())

"""avsr transcribe on talks: whisper-tiny on generated speech with real OCR, and the stored models."""

import json
import re
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
import soundfile
import torch
import webvtt
from PIL import Image, ImageDraw, ImageFont

from espnet_ext.cli.main import INTERRUPTED, main
from espnet_ext.corpora.generated.piper_voice import PiperVoice
from espnet_ext.datadir.utterance import Word
from espnet_ext.errors import ClipError
from espnet_ext.inference.packed import WhisperDescription
from espnet_ext.inference.whisper.packing import pack_whisper
from espnet_ext.media.mux import write_mp4
from espnet_ext.nets.whisper.folders import whisper_folder
from espnet_ext.talk import excerpt
from espnet_ext.talk.passage import Passage
from espnet_ext.talk.reader import Reader
from espnet_ext.tasks.whisper_weights import read_parts
from espnet_ext.text.normalise import HAN
from tests import tiny
from tests.inference.test_packed import GOLDEN
from tests.media.recordings import H264, ffmpeg

WHISPER = ["--model", "openai/whisper-tiny", "--beam_size", "1"]
SENTENCES = {1: "Both Calanus and Themisto live in the cold water.", 30: "Thank you all for coming today."}
SLIDE = ["Thank you all for coming today", "Animals: Calanus, Themisto, Limacina", "Subscribe to our channel"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """talk.mp4 shows one slide for 35 s, with two sentences and music between them."""
    folder, voice = tmp_path_factory.mktemp("talk"), PiperVoice()
    picture = Image.new("RGB", (640, 360), "white")
    for row, line in enumerate(SLIDE):
        ImageDraw.Draw(picture).text((30, 40 + 80 * row), line, "black", ImageFont.load_default(30))
    picture.save(folder / "slide.png")
    times = np.arange(8000) / 16000
    tune = [np.sin(2 * np.pi * 220 * 2 ** (note / 12) * times * [[1], [1.5], [2]]).sum(0) for note in (0, 4, 7, 5) * 8]
    music = np.concatenate([0.1 * note * np.exp(-4 * times) for note in tune])
    soundfile.write(folder / "music.flac", music, 16000)
    soundfile.write(folder / "silence.flac", np.zeros(30 * 16000), 16000)
    sound = np.pad(music, (9 * 16000, 10 * 16000))
    for start_s, sentence in SENTENCES.items():
        speech = voice.speak(sentence)
        sound[start_s * 16000 :][: len(speech)] = speech
    soundfile.write(folder / "talk.flac", sound, 16000)
    ffmpeg("-loop 1 -r 2 -t 35 -i", folder / "slide.png", "-i", folder / "talk.flac", H264, folder / "talk.mp4")
    return folder


@pytest.fixture
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for path in made.iterdir():
        (tmp_path / path.name).symlink_to(path)
    return tmp_path


def journals(here):
    return list(here.glob("state/avsr/talks/*"))


def test_the_slide_in_the_picture_spells_the_terms(here, ocr_models, monkeypatch):
    monkeypatch.setenv("AVSR_OCR_MODELS", str(ocr_models))
    assert main(["transcribe", "talk.mp4", *WHISPER, "-o", "talk.json"]) == 0
    (row,) = json.loads((here / "talk.json").read_text())
    assert (row["id"], row["language"], row["streams"]) == ("talk", "en", "audio")
    assert "Themisto" in row["text"] and "Limacina" not in row["text"]
    assert "Thank you all for coming today" in row["text"]  # read aloud from the slide
    correction = row["corrections"][-1]
    assert (correction["term"], correction["slide"]) == ("Themisto", "slide 1")
    assert 1 < correction["start_s"] < correction["end_s"] < 3.5 and correction["heard"] != "Themisto"
    assert all(1 <= word["end_s"] < 6 or 30 <= word["end_s"] < 33 for word in row["words"])
    assert all(one["end_s"] <= other["start_s"] for one, other in pairwise(row["words"]))
    assert not journals(here)


@pytest.mark.parametrize(
    ("words", "is_early"), [(["talk.mp4"], True), (["talk.flac"], False), (["talk.mp4", "--slides", "none"], False)]
)
def test_ocr_starts_before_the_model_loads_only_for_a_picture(here, monkeypatch, words, is_early):
    started = []
    monkeypatch.setattr("espnet_ext.slides.ocr.Ocr.warm_up", lambda self: started.append(self))
    assert main(["transcribe", *words, *WHISPER, "--language", "klingon"]) == 1
    assert bool(started) == is_early


def transcribed(capsys, *words):
    assert main(["transcribe", *words, *WHISPER, "--format", "json"]) == 0
    return json.loads(capsys.readouterr().out)[0]


def test_own_terms_join_those_of_the_slides_and_only_respell(here, capsys):
    (here / "slide.txt").write_text("Themisto\nBoth do not live in the cold waters\nThank you all for cmoing")
    (here / "terms.txt").write_text("Calanus")
    plain = transcribed(capsys, "talk.flac")
    both = transcribed(capsys, "talk.flac", "--slides", "slide.txt", "--terms", "terms.txt")
    assert [(each["term"], each["slide"]) for each in both["corrections"]] == [
        ("Calanus", "terms"),
        ("Themisto", "slide 1"),
    ]
    undone = both["text"]
    for each in both["corrections"]:
        undone = undone.replace(each["term"], each["heard"])
    assert undone == plain["text"]


def test_a_part_is_read_alone_and_keeps_the_recordings_clock(here, capsys):
    row = transcribed(capsys, "talk.flac", "--start", "0:25", "--end", "34")
    assert row["text"].startswith("Thank you all") and (row["start_s"], row["length_s"]) == (25, 9)
    assert row["words"][0]["start_s"] == pytest.approx(30, abs=0.3)
    first = transcribed(capsys, "talk.flac", "--end", "8")
    least_sure = min(first["words"], key=lambda word: word["confidence"])
    assert "Thank" not in first["text"] and least_sure["confidence"] < 0.7 < first["words"][-1]["confidence"]


def test_a_script_is_timed_and_its_departures_are_told(here, caplog):
    skipped = "This sentence was never spoken aloud."
    (here / "script.txt").write_text(f"{SENTENCES[1]}\n{skipped}\nThank you all for listening today.\n")
    assert main(["align", "talk.flac", "script.txt", *WHISPER, "-o", "talk.srt"]) == 0
    cues = webvtt.from_srt(str(here / "talk.srt"))
    assert [" ".join(cue.lines) for cue in cues] == [SENTENCES[1], "Thank you all for listening today."]
    assert [cue.start_time.in_milliseconds() for cue in cues] == pytest.approx([1000, 30_000], abs=300)
    assert f'skipped "{skipped}"' in caplog.text and '0:00:31 changed "listening", heard "coming"' in caplog.text


def test_each_stretch_is_written_in_its_own_language(here, capsys, mandarin_talks):
    """Both languages fall in one window."""
    english = PiperVoice().speak("Good morning to all of you, and thank you for coming here to listen to our guest.")
    clips = [soundfile.read(path)[0] for path in sorted((mandarin_talks / "dev/audio").iterdir())[:3]]
    soundfile.write("mixed.flac", np.concatenate([english, np.zeros(8000), 4 * np.concatenate(clips)]), 16000)
    row, switch_s = transcribed(capsys, "mixed.flac"), len(english) / 16000 + 0.3
    assert [word["language"] for word in row["words"]] == [
        "en" if word["start_s"] < switch_s else "zh" for word in row["words"]
    ]
    assert row["language"] == "zh" and "thank you for coming" in row["text"].lower()
    assert 40 < len(HAN.findall(row["text"])) < 30 * len(re.findall("[，。]", row["text"]))
    assert {word["language"] for word in transcribed(capsys, "mixed.flac", "--language", "zh")["words"]} == {"zh"}


def test_silence_and_music_over_a_slide_give_no_cue(here):
    (here / "terms.txt").write_text("\n".join(SLIDE))
    words = ["silence.flac", "music.flac", *WHISPER, "--slides", "terms.txt", "--format", "vtt", "-o", "subtitles"]
    (here / "subtitles").mkdir()
    assert main(["transcribe", *words]) == 0
    assert [path.read_text() for path in (here / "subtitles").iterdir()] == ["WEBVTT\n\n"] * 2
    (here / "subtitles/music.vtt").write_text("corrected by hand")
    assert main(["transcribe", *words]) == 0
    assert (here / "subtitles/music.vtt").read_text() == "corrected by hand"


KILLED_IN_THE_SECOND_WINDOW = """
import os, sys
from espnet_ext.cli.main import main
from espnet_ext.inference import hardware
from espnet_ext.talk.reader import Reader
hardware._MOST_CPU_CLIPS = 1
read = Reader.read
def read_or_die(self, requests):
    return os.kill(os.getpid(), 9) if requests[0].excerpt.start > 500 else read(self, requests)
Reader.read = read_or_die
main(sys.argv[1:])
"""


def test_a_killed_run_goes_on_where_it_stopped(here):
    words = ["transcribe", "talk.mp4", *WHISPER, "--slides", "none", "-o", "talk.srt"]
    assert subprocess.run([sys.executable, "-c", KILLED_IN_THE_SECOND_WINDOW, *words]).returncode == -signal.SIGKILL
    assert journals(here) and not (here / "talk.srt").exists()
    with patch.object(Reader, "read", autospec=True, side_effect=Reader.read) as read:
        assert main(words) == 0
    assert [len(call.args[1]) for call in read.call_args_list] == [1] and not journals(here)
    cues = webvtt.from_srt(str(here / "talk.srt"))
    assert [cue.start_time.in_milliseconds() for cue in cues] == pytest.approx([1000, 30_000], abs=300)
    assert cues[0].text.startswith("Both") and "Themisto" not in cues[0].text and "coming" in cues[1].text


def test_a_recording_that_fails_on_the_way_keeps_its_progress(here, monkeypatch):
    monkeypatch.setattr("espnet_ext.inference.hardware._MOST_CPU_CLIPS", 1)
    words = ["transcribe", "talk.flac", *WHISPER, "--language", "en", "--format", "srt", "-o", "subtitles/"]
    first = Passage([Word(" one", 1, 2), Word(" two", 2, 3)])
    with patch.object(Reader, "read", side_effect=[[first], ClipError("The drive is gone.")]):
        assert main(words) == 1
    with patch.object(Reader, "read", side_effect=[[Passage([Word("three", 1, 2)])]]):
        assert main(words) == 0
    assert [cue.text for cue in webvtt.from_srt(str(here / "subtitles/talk.srt"))] == ["one two", "three"]


def test_a_note_on_damaged_pictures_outlives_an_interruption(here, caplog, monkeypatch):
    def damaged_at_first(utterance, settings):
        lips = tiny.draw("red green")
        return replace(lips, damage_note="Pictures are damaged." if utterance.segment.start_s < 10 else None)

    monkeypatch.setattr(excerpt, "extract_lips", damaged_at_first)
    words = ["transcribe", "talk.mp4", "--model", str(GOLDEN / "avsr_version_1"), "-o", "talk.srt"]
    with patch.object(Reader, "read", side_effect=[[Passage([Word("one", 1, 2)])], KeyboardInterrupt]):
        assert main(words) == INTERRUPTED
    assert main(words) == 0
    assert caplog.text.count("talk: Pictures are damaged.") == 1


def test_a_whisper_tuned_without_timestamps_times_its_words(here):
    parts = read_parts(whisper_folder("openai/whisper-tiny"))
    whisper, tokens, text = parts.whisper, parts.tokens, "thank you all for coming today"
    samples = torch.from_numpy(soundfile.read(here / "talk.flac", 3 * 16000, 30 * 16000, dtype="float32")[0])
    with torch.no_grad():
        audio = whisper.encoder(*whisper.log_mel(samples[None], torch.tensor([len(samples)]), True))
    ids = torch.tensor([*tokens.start("en"), *tokens.encode(f" {text}"), tokens.end])
    optimiser = torch.optim.Adam(whisper.decoder.blocks.parameters(), 1e-4)
    for _ in range(4):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(whisper.decoder(ids[None, :-1], audio)[0, 3:], ids[4:]).backward()
        optimiser.step()
    pack_whisper(here / "tuned", parts, WhisperDescription(language="en"))

    timed = {}
    for model in ("tuned", "openai/whisper-tiny"):
        assert main(["transcribe", "talk.flac", "--model", model, "--beam_size", "1", "-o", "talk.json"]) == 0
        timed[model] = [word for word in json.loads((here / "talk.json").read_text())[0]["words"] if word["end_s"] > 29]
    tuned, plain = timed.values()
    assert [word["text"] for word in tuned] == text.split() != [word["text"] for word in plain]
    assert [word["start_s"] for word in tuned] == pytest.approx([word["start_s"] for word in plain], abs=0.15)


def test_without_ocr_models_it_stops_and_says_what_to_do(here, monkeypatch, capsys):
    monkeypatch.setenv("AVSR_OCR_MODELS", str(here / "nowhere"))
    assert main(["transcribe", "talk.mp4", *WHISPER]) == 1
    printed = capsys.readouterr()
    assert "--slides none" in printed.err and "pip download" in printed.err and not printed.out


def test_with_no_model_it_chooses_one_and_says_so(here, caplog, capsys):
    with patch("espnet_ext.talk.hardware.choose_whisper", return_value="openai/whisper-tiny"):
        assert main(["transcribe", "silence.flac"]) == 0
    assert "Using openai/whisper-tiny, which suits" in caplog.text
    assert capsys.readouterr().out == "silence\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["talk.mp4", "music.flac", "--format", "srt"], "-o FOLDER"),
        (["talk.mp4", "music.flac", "-o", "all.srt"], "-o FOLDER"),
        (["talk.mp4", "--slides", "typo.pdf"], "typo.pdf is missing"),
        (["talk.mp4", "--slides", "slide.png", "-o", "slide.png"], "would destroy an input"),
        (["talk.mp4", "--greedy_ctc", *WHISPER], "has no greedy_ctc. Its settings are beam_size"),
        (["talk.mp4", "--exact", "--model", str(GOLDEN / "version_1")], "has no exact"),
        (["talk.mp4", "--language", "klingon", *WHISPER], "klingon"),
        (["talk.mp4", "--streams", "video", *WHISPER], "cannot read video"),
        (["talk.mp4", "--slides", "slide.png", "--model", str(GOLDEN / "version_1")], "takes no slides"),
        (["talk.flac", "--format", "srt", "--model", str(GOLDEN / "version_1")], "has no video stream"),
    ],
)
def test_mistakes_get_a_message(here, capsys, caplog, words, message):
    assert main(["transcribe", *words]) == 1
    assert message in capsys.readouterr().err + caplog.text


@pytest.mark.parametrize("model", ["version_1", "avsr_version_1"])
def test_stored_models_give_subtitles_from_the_lips(here, model):
    write_mp4(tiny.draw("red green").frames, here / "one.mp4")
    assert main(["transcribe", "one.mp4", "--model", str(GOLDEN / model), "-o", "one.vtt"]) == 0
    (cue,) = webvtt.read(str(here / "one.vtt"))
    assert cue.text == "red green" and cue.end == "00:00:00.400"


def test_a_recording_past_400_s_is_split_for_a_stored_model(here, capsys):
    ffmpeg("-i", here / "talk.flac", "-af adelay=390s", here / "long.flac")
    assert main(["transcribe", "long.flac", "--model", str(GOLDEN / "avsr_version_1"), "--format", "json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["length_s"] == 425 and row["words"]
    assert all(390 < word["start_s"] < 396 or 419 < word["start_s"] < 423 for word in row["words"])

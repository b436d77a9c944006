"""A stored HMM, trained on the mini corpus's generated clips, reads others that the generator draws."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
import soundfile
import webvtt

from espnet_ext import Clip, ClipError, load
from espnet_ext.cli.main import main
from espnet_ext.corpora.generated.drawn_speech import SPEAKERS, draw_frames, synthesise_voice, time_sentence
from espnet_ext.errors import UserError
from espnet_ext.hmm.decoder import Decoder, stream_scores
from espnet_ext.hmm.features import observe
from espnet_ext.hmm.graph import compile_graph
from espnet_ext.hmm.packed import Baseline, Fmllr, PackedHmm
from espnet_ext.hmm.word_graph import WordGraph
from espnet_ext.media.mux import write_mp4, write_mp4_with_sound

GOLDEN = Path(__file__).parent / "golden/hmm_version_1"
SAID = "map five show"
SCRIPT = time_sentence(SAID.split(), Random(1))


def likelihoods(folder):
    """(streams and their joint, steps, states), of random sound and pictures."""
    packed, random = PackedHmm.read(folder), np.random.default_rng(0)
    settings = packed.description.features
    frames = settings.view.apply(random.integers(256, size=(6, 112, 112, 3), dtype=np.uint8))
    observations = observe(random.normal(0, 0.1, 6 * 640).astype(np.float32), frames, np.ones(6, bool), settings)
    by_stream = stream_scores(packed.model, observations)
    graph = compile_graph(packed.grammar, packed.lexicon, packed.model.tree)
    decoder = Decoder(packed.model, graph, packed.description.search, packed.estimator)
    return np.array([*by_stream.values(), decoder.joint(observations, by_stream)], np.float32)[:, ::4]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, speaker = tmp_path_factory.mktemp("clips"), SPEAKERS["ada"]
    frames, sound = draw_frames(SCRIPT, speaker.look, Random(2)), synthesise_voice(SCRIPT, speaker.pitch_hz, Random(3))
    write_mp4_with_sound(folder / "both.mp4", frames, sound)
    write_mp4_with_sound(folder / "faceless.mp4", np.zeros_like(frames), sound)
    write_mp4_with_sound(folder / "left.mp4", np.concatenate([frames, np.zeros_like(frames)], axis=2), sound)
    write_mp4(frames, folder / "silent.mp4")
    soundfile.write(folder / "sound.wav", sound, 16000)
    soundfile.write(folder / "long.wav", np.tile(np.pad(sound, (0, 12 * 16000 - len(sound))), 3), 16000)
    return folder


@pytest.fixture
def transcribe(clips, capsys, caplog, monkeypatch, tmp_path):
    monkeypatch.chdir(clips)
    monkeypatch.setenv("AVSR_CACHE", str(tmp_path / "cache"))

    def call(*words, model=GOLDEN, status=0):
        caplog.clear()
        assert main(["transcribe", *words, "--model", str(model)]) == status
        done = capsys.readouterr()
        return done._replace(err=done.err + caplog.text)

    return call


def changed(folder, streams=("audio", "video"), **description):
    packed = PackedHmm.read(GOLDEN)
    model = replace(packed.model, streams={each: packed.model.streams[each] for each in streams})
    packed = replace(packed, model=model, estimator=packed.estimator if len(streams) > 1 else None)
    replace(packed, description=packed.description.model_copy(update=description)).write(folder)
    return folder


def search(**changes):
    return PackedHmm.read(GOLDEN).description.search.model_copy(update=changes)


def test_a_model_of_version_1_gives_the_likelihoods_that_it_gave():
    np.testing.assert_allclose(likelihoods(GOLDEN), np.load(GOLDEN.with_suffix(".npy")), rtol=1e-2, atol=0.05)


def test_it_goes_on_with_whichever_stream_a_file_has(transcribe):
    done = transcribe("both.mp4", "faceless.mp4", "silent.mp4", "sound.wav", "--format", "json")
    found = [(row["text"], row["streams"]) for row in json.loads(done.out)]
    assert found == [(SAID, streams) for streams in ("both", "audio", "video", "audio")]
    assert "faceless: Going on with the sound alone" in done.err and "silent: Going on with the lips" in done.err


def test_a_grammar_gives_no_sentence_for_hiss_or_a_resting_mouth(transcribe, tmp_path):
    frames = draw_frames(SCRIPT, SPEAKERS["ada"].look, Random(2))
    hiss = np.random.default_rng(0).normal(0, 0.02, 640 * len(frames)).astype(np.float32)
    soundfile.write(tmp_path / "hiss.wav", hiss, 16000)
    write_mp4_with_sound(tmp_path / "still.mp4", frames[:1].repeat(len(frames), axis=0), hiss)
    write_mp4_with_sound(tmp_path / "mute.mp4", frames[:1].repeat(len(frames), axis=0), 0 * hiss)
    write_mp4_with_sound(tmp_path / "talking.mp4", frames, hiss)
    replace(PackedHmm.read(GOLDEN), grammar=WordGraph.sentence(SAID.split())).write(tmp_path / "model")
    files = [str(tmp_path / name) for name in ("hiss.wav", "still.mp4", "mute.mp4", "talking.mp4")]
    rows = json.loads(transcribe(*files, "--format", "json", model=tmp_path / "model").out)
    assert [row["text"] for row in rows] == ["", "", "", SAID]


def test_a_baseline_of_other_streams_is_refused(tmp_path):
    packed, deaf = (
        PackedHmm.read(GOLDEN),
        PackedHmm.read(changed(tmp_path / "deaf", ["video"], search=search(audio_weight=0.0))),
    )
    description = packed.description.model_copy(
        update={"fmllr": Fmllr(order="after", first_pass=deaf.description.search)}
    )
    replace(packed, description=description, baseline=Baseline(deaf.model, deaf.grammar)).write(tmp_path / "model")
    with pytest.raises(UserError, match="baseline.safetensors is not the baseline"):
        load(tmp_path / "model")


def test_a_stream_that_is_alone_is_read_with_its_own_search(transcribe, tmp_path):
    wordy = changed(tmp_path / "model", audio_search=search(audio_weight=1.0, penalty=-1e4), video_search=None)
    rows = transcribe("both.mp4", "faceless.mp4", "silent.mp4", model=wordy).out.splitlines()
    assert (rows[0], rows[2]) == (f"both {SAID}", f"silent {SAID}") and len(rows[1].split()) > 6
    assert len(transcribe("both.mp4", "--streams", "audio", model=wordy).out.split()) > 6


def test_a_model_of_one_stream_refuses_the_other(transcribe, tmp_path):
    deaf = changed(tmp_path / "model", ["video"], search=search(audio_weight=0.0))
    assert transcribe("both.mp4", model=deaf).out == f"both {SAID}\n"
    for streams in ("audio", "both"):
        assert "choice of streams is video" in transcribe("both.mp4", "--streams", streams, model=deaf, status=1).err
    with pytest.raises(ClipError, match="has audio, and this model reads video"):
        load(deaf).model.decode([Clip(np.ones(6400, np.float32))])


def test_a_region_chooses_where_the_face_is_sought(transcribe):
    assert transcribe("left.mp4", "--streams", "video", "--region", "0,0,0.5,1").out == f"left {SAID}\n"
    assert "face" in transcribe("left.mp4", "--streams", "video", "--region", "0.6,0,1,1", status=1).err


def test_a_long_recordings_words_have_the_generators_times(transcribe):
    (row,) = json.loads(transcribe("long.wav", "--format", "json", "--split").out)
    assert row["text"] == " ".join([SAID] * 3)
    truth = [(12 * turn + word.start_s, 12 * turn + word.end_s) for turn in range(3) for word in SCRIPT.words]
    np.testing.assert_allclose([(word["start_s"], word["end_s"]) for word in row["words"]], truth, atol=0.1)


@pytest.mark.parametrize("name", ["both.mp4", "silent.mp4"])
def test_subtitles(transcribe, name):
    (cue,) = webvtt.from_string(transcribe(name, "--format", "vtt").out)
    assert cue.text == SAID
    assert transcribe(name, "--format", "srt").out.splitlines()[2] == SAID


def test_the_python_calls(clips):
    assert load(GOLDEN, audio_weight=0.5).transcribe(clips / "both.mp4").text == SAID
    assert load(GOLDEN, audio_weight=1).transcribe(clips / "both.mp4").streams == "audio"
    assert load(GOLDEN, penalty=-1e4).transcribe(clips / "sound.wav").text != SAID
    with load(GOLDEN, streams="audio") as transcriber:
        assert transcriber.transcribe(clips / "both.mp4").text == SAID
    with pytest.raises(UserError, match="has no beam_size. Its settings are audio_weight"):
        load(GOLDEN, beam_size=3)


def test_an_archive_holds_all_of_it(transcribe, tmp_path):
    archive = shutil.make_archive(tmp_path / "hmm", "gztar", GOLDEN)
    assert transcribe("sound.wav", model=archive).out == f"sound {SAID}\n"


def test_a_clip_is_read_without_torch(clips):
    code = "import sys; from espnet_ext.cli.main import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    words = [sys.executable, "-c", code, "transcribe", clips / "both.mp4", "--model", GOLDEN]
    assert subprocess.check_output(words, text=True).splitlines() == [f"both {SAID}", "False"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--beam_size 3", "has no beam_size"),
        ("--fast", "has no fast"),
        ("--greedy_ctc", "has no greedy_ctc"),
        ("--device cuda", "runs on the CPU"),
        ("--language en", "Leave out --language"),
    ],
)
def test_an_option_that_means_nothing_to_it_is_refused(transcribe, words, message):
    assert message in transcribe("both.mp4", *words.split(), status=1).err


def test_it_is_no_start_for_a_network(tmp_path, capsys):
    from espnet_ext.inference.packed import read_description, read_start
    from espnet_ext.systems.whisper.models import locate_whisper

    for read in (read_description, read_start, locate_whisper):
        with pytest.raises(UserError, match="a model of the task hmm|is not a Whisper"):
            read(GOLDEN)
    for given in (GOLDEN, GOLDEN / "model.safetensors"):
        assert main(["convert", str(given), "-o", str(tmp_path / "out")]) == 1
        assert "already a packed model" in capsys.readouterr().err

"""The HMM's mini recipe, and what its results are used for."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import yaml
from librosa import mel_frequencies
from scipy.fft import idct

from espnet_ext import load
from espnet_ext.augment.curriculum import Curriculum, Phase
from espnet_ext.augment.manifest import read_manifest
from espnet_ext.cli.main import main
from espnet_ext.corpora.generated import mini
from espnet_ext.datadir.folder import read_folder, write_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.word_times import read_word_times
from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.inference.hmm import HmmModel
from espnet_ext.media.mux import write_mp4
from espnet_ext.scoring.errors import score
from espnet_ext.scoring.transcripts import read_transcripts
from espnet_ext.systems.hmm import observing
from espnet_ext.systems.hmm.__main__ import run as run_hmm
from espnet_ext.systems.vsr.__main__ import run as run_vsr
from tests.recipes.hmm_runs import redone, rows, run_here, write_times
from tests.recipes.running import EGS, assert_reads_as_the_recipe, run, run_jobs_here
from tests.report.runs import assert_report_has_the_results

SIZES = ["--train_clips", 30, "--dev_clips", 6, "--test_clips", 6, "--draws", 2, "--test_sets", "test"]
FEW = ["--systems", "ml_a", "ml_av", "mpe_j_av_dynamic"]
OTHER_SEARCH = ["--inference_config", EGS / "TEMPLATE/hmm1/conf/decode.yaml"]


def run_mini(expdir, *words):
    run_here("mini/hmm1", "mini", *SIZES, "--expdir", expdir, *words)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus")


@pytest.fixture(scope="module")
def expdir(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mini_hmm") / "my exp"
    run_mini(folder, "--corpus", corpus)
    return folder


@pytest.fixture
def copy(expdir, tmp_path):
    return shutil.copytree(expdir, tmp_path / "exp", symlinks=True)


def decoded(expdir, system, condition="clean"):
    return expdir / f"decode/test/{condition}/{system}.1.txt"


def test_the_results_have_both_of_the_papers_tables(expdir):
    rate = {key: row["error_rate"] for key, row in rows(expdir).items()}
    models = ["ml", "mpe", "mpe_vc", "mpe_j", "fmpe", "fmpe_vc", "fmpe_j"]
    adapted = [*(f"fmllr_{model}" for model in models), *(f"{model}_fmllr" for model in models[1:])]
    names = [f"{model}_{streams}" for model in models + adapted for streams in ("a", "v", "av")]
    names += [f"{model}_av_{weights}" for model in ("ml", "mpe_j") for weights in ("tuned", "dynamic")]
    names += ["fmllr_mpe_j_av_dynamic"]
    assert rate.keys() == {(name, condition) for name in names for condition in ("clean", "babble_7db")}
    assert max(rate[name, "clean"] for name in names) < 25  # guessing gives over 80
    assert rate["ml_v", "babble_7db"] == rate["ml_v", "clean"]
    assert max(rate[name, "babble_7db"] for name in ("ml_av", "ml_av_dynamic", "mpe_j_av")) < 10
    assert rate["ml_av", "babble_7db"] <= rate["ml_a", "babble_7db"]


def test_a_row_pools_its_draws_and_is_paired_with_its_rival(expdir):
    references, found = read_table(expdir / "data/test/text"), rows(expdir)
    draws = [read_table(expdir / f"decode/test/babble_7db/mpe_j_av.{draw}.txt") for draw in (1, 2)]
    row, words = found["mpe_j_av", "babble_7db"], sum(len(text.split()) for text in references.values())
    assert row["error_rate"] == pytest.approx(np.mean([score(references, each, "word").error_rate for each in draws]))
    assert row["ref_len"] == 2 * words
    gain = row["error_rate"] - found["mpe_av", "babble_7db"]["error_rate"]
    assert row["paired"]["mpe_av"]["difference"] == pytest.approx(gain)


def test_word_times_are_the_generators(expdir):
    aligned = read_word_times(expdir / "aligned/words.ctm")
    truth = [each for name in ("train", "dev") for each in read_folder(expdir / "data" / name)]
    pairs = [pair for each in truth for pair in zip(aligned[each.id], each.words, strict=True)]
    assert all(ours.text == true.text for ours, true in pairs)
    errors_s = np.abs([np.subtract(ours[1:], true[1:]) for ours, true in pairs])
    assert errors_s.mean() < 0.04 and errors_s.max() < 0.15  # a word lasts 0.28 to 0.4 s
    assert all(list(each.words) == aligned[each.id] for each in read_folder(expdir / "aligned/train"))


@pytest.mark.parametrize(
    ("streams", "system"), [(None, "mpe_j_av_dynamic"), ("audio", "mpe_j_a"), ("video", "mpe_j_v")]
)
def test_a_packed_model_reads_files_as_the_decode_stage_did(copy, streams, system, tmp_path):
    run_mini(copy, "--systems", "mpe_j_a", "mpe_j_v", "mpe_j_av_dynamic", "--stage", "pack")
    assert_reads_as_the_recipe(copy / "best", copy / "data/test", decoded(copy, system), tmp_path / "out", streams)
    assert load(copy / "best").model.searches[streams or "both"].model_dump() == rows(copy)[system, "clean"]["search"]


@pytest.mark.parametrize("system", ["fmllr_mpe_j_av", "fmpe_j_fmllr_av"])
def test_a_packed_model_adapts_to_each_speaker_as_the_adapt_stage_did(copy, system, tmp_path, monkeypatch):
    """The paths' scores show the transforms, even where the words would be the same without them."""
    search, scored = HmmModel.search, []

    def noting(*given):
        found = search(*given)
        scored.extend(best.score for best, *_ in found)
        return found

    for path in [*copy.glob(".jobs/adapt/test.clean.*"), *copy.glob("decode/.shards/adapt/test.clean.*")]:
        path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(HmmModel, "search", noting)
        run_mini(copy, "--systems", system, "--stage", "adapt", "--skip_stages", "score")

    def read(data):
        assert main(["decode", str(data), "--model", str(copy / "best"), "-o", str(out := tmp_path / data.name)]) == 0
        scores = [json.loads(line)["hypotheses"][0]["score"] for line in (out / "nbest.jsonl").read_text().splitlines()]
        return read_transcripts(out / "text"), sorted(scores) == pytest.approx(sorted(scored), abs=0.01)

    assert read(copy / "data/test") == (read_transcripts(decoded(copy, system)), True)
    clips = [replace(each, speaker=each.id) for each in read_folder(copy / "data/test")]
    write_folder(tmp_path / "data/strangers", clips)
    apart, has_those_scores = read(tmp_path / "data/strangers")
    assert not has_those_scores and load(copy / "best").transcribe(clips[0].video).text == apart[clips[0].id].text


def test_the_best_model_adapts_and_reads_as_its_system_did(expdir, tmp_path):
    model, description = (expdir / "best").resolve().parent.name, read_json(expdir / "best/model.json")
    prefix = f"fmllr_{model}_av" if description["fmllr"]["order"] == "before" else f"{model}_fmllr_av"
    system = next(
        name
        for (name, condition), row in rows(expdir).items()
        if name.startswith(prefix) and (condition, row["search"]) == ("clean", description["search"])
    )
    assert_reads_as_the_recipe(expdir / "best", expdir / "data/test", decoded(expdir, system), tmp_path / "out")


def test_training_hears_its_own_noise_and_never_the_tests(copy, tmp_path):
    for part, hertz in (("train", 3000), ("dev", 500), ("test", 500)):
        (tmp_path / "noise" / part).mkdir(parents=True)
        soundfile.write(tmp_path / "noise" / part / "tone.wav", np.sin(np.arange(16000) * hertz * np.pi / 8000), 16000)
    copies = "--noisy_copies '[{streams: audio, audio_kinds: noise, snr_db: -20}]'"
    words = ["--asr_args", copies, "--stage", "features", "--stop_stage", "features"]
    with pytest.raises(UserError, match="--train_noise"):
        run_mini(copy, *words)
    run_mini(copy, *words, "--train_noise", tmp_path / "noise")
    example = observing.read_examples(copy / "features/1.safetensors")[0]
    (noisy,) = example.copies
    # The tone holds its own band still, and leaves the others to the speech.
    bands_hz = mel_frequencies(42, fmax=8000)[1:-1]
    steadiest = idct(noisy["audio"].values[2:-2], n=40, norm="ortho").std(axis=0).argmin()
    assert list(noisy) == ["audio"] and bands_hz[steadiest] == pytest.approx(3000, rel=0.15)


def test_a_second_run_redoes_nothing(copy, corpus):
    before = write_times(copy)
    run_mini(copy, "--corpus", corpus, "--skip_stages", "score")
    assert {"crop", "features", "ml", "parts", "align", "weigh", "decode", "adapt"} <= redone({}, before)
    assert write_times(copy) == before


def test_unreachable_videos_leave_the_audio_visual_model(copy, corpus, monkeypatch):
    before, model = write_times(copy), (copy / "best/model.safetensors").read_bytes()
    monkeypatch.setattr(mini, "_generate", lambda *_: None)  # a real corpus cannot be drawn again
    away = corpus.rename(corpus.with_name("away"))
    try:
        run_mini(copy, "--corpus", corpus, "--skip_stages", "score")
    finally:
        away.rename(corpus)
    assert write_times(copy) == before and (copy / "best/model.safetensors").read_bytes() == model


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--asr_args", "--mpe.joint.iterations 1"], {"parts", "mpe_j", "weigh", "decode"}),
        (["--asr_args", "--fmpe.audio.iterations 1"], set()),
        (["--grammar", "bigram"], {"decode"}),
        (["--asr_args", "--ml.iterations 4"], {"ml", "align", "parts", "mpe_j", "weigh", "decode"}),
        (["--asr_args", "--noisy_copies []"], {"features", "ml", "align", "parts", "mpe_j", "weigh", "decode"}),
        (["--asr_args", "--features.dct_side 5"], {"features", "ml", "align", "parts", "mpe_j", "weigh", "decode"}),
    ],
)
def test_a_change_redoes_only_what_depends_on_it(copy, words, expected):
    run_mini(copy, *FEW, "--stage", "decode", "--stop_stage", "decode")
    before = write_times(copy)
    run_mini(copy, *FEW, "--stage", "words", *words)
    assert redone(before, write_times(copy)) == expected


@pytest.mark.parametrize(
    ("stage", "words", "advice"),
    [
        ("decode", ["--asr_args", "--ml.states 50"], "--stage ml"),
        ("decode", ["--asr_args", "--mpe.joint.iterations 1"], "--stage mpe"),
        ("decode", ["--asr_args", "--features.cepstra 13"], "--stage features"),
        ("decode", ["--grammar", "bigram"], "--stage words"),
        ("score", ["--lexicon", EGS / "grid/hmm1/conf/lexicon.txt"], "--stage words"),
        ("adapt", OTHER_SEARCH, "--stage decode"),
        ("score", OTHER_SEARCH, "--stage decode"),
        ("pack", OTHER_SEARCH, "--stage decode"),
    ],
)
def test_stale_results_are_refused(copy, stage, words, advice):
    with pytest.raises(UserError, match=advice):
        run_mini(copy, "--stage", stage, *words)


def test_fewer_systems_are_scored_from_the_transcripts_that_are_there(expdir, copy):
    before = write_times(copy)
    run_mini(copy, *FEW, "--stage", "score")
    rates = [{key: row["error_rate"] for key, row in rows(each).items()} for each in (copy, expdir)]
    assert len(rates[0]) == 6 and rates[0].items() <= rates[1].items() and write_times(copy) == before


def test_two_workers_over_several_shards_give_what_one_process_gives(copy, tmp_path, monkeypatch):
    monkeypatch.setattr(observing, "SHARD_FRAMES", 400)
    other = shutil.copytree(copy, tmp_path / "other", symlinks=True)
    words = ["--systems", "mpe_j_av", "--stage", "features", "--stop_stage", "decode", "--skip_stages", "align"]
    run_mini(copy, *words)
    run_hmm([str(EGS / "mini/hmm1/run.sh"), "mini", *map(str, [*SIZES, *words, "--expdir", other, "--nj", 2])])
    assert len(list(other.glob("features/*.safetensors"))) > 2
    for name in ("mpe_j/model.safetensors", "decode/test/babble_7db/mpe_j_av.2.txt.conf"):
        assert (other / name).read_bytes() == (copy / name).read_bytes()


def test_a_stream_that_a_model_was_not_tuned_on_takes_the_baselines_search(copy):
    run_mini(copy, *FEW, "--stage", "decode")
    description = read_json(copy / "mpe_j/packed/model.json")
    assert description["audio_search"] == rows(copy)["ml_a", "clean"]["search"]
    assert description["video_search"] is None


def test_run_sh_packs_again(expdir, copy):
    shutil.rmtree(copy / "mpe_j/packed")
    run("mini/hmm1", *SIZES, "--expdir", copy, "--stage", "pack", cwd=copy.parent)
    assert read_json(copy / "mpe_j/packed/model.json") == read_json(expdir / "mpe_j/packed/model.json")


def test_a_launcher_gathers_the_same_statistics(copy):
    one_pass = ["--systems", "mpe_j_av", "--stage", "mpe", "--stop_stage", "mpe"]
    one_pass += ["--asr_args", "--mpe.joint.iterations 1"]
    run_mini(copy, *one_pass)
    here = (copy / "mpe_j/model.safetensors").read_bytes()
    for name in ("mpe_j", "parts"):
        shutil.rmtree(copy / name)
    run_mini(copy, *one_pass, "--cmd", EGS.parent / "tests/pipeline/launcher.sh")
    assert (copy / "mpe_j/model.safetensors").read_bytes() == here
    assert any("options:" in path.read_text() for path in (copy / "log").rglob("*.log"))


def test_clips_that_lack_a_stream_or_both_and_an_unlabelled_set(expdir, tmp_path):
    sets = {name: read_folder(expdir / "data" / name) for name in ("train", "dev", "test")}
    sets["train"], sets["dev"] = sets["train"][::2], sets["dev"][:5]
    sets["eval"] = [replace(sets["test"][5], text=None, words=())]
    for name in ("train", "test"):
        own = sets[name]
        write_mp4(np.zeros((40, 96, 96, 3), np.uint8), blank := tmp_path / f"blank_{name}.mp4")
        (broken := tmp_path / f"broken_{name}.mp4").write_text("not a video")
        own[0], own[1] = replace(own[0], video=blank), replace(own[1], audio=None)
        own[2] = replace(own[2], video=broken, audio=str(broken))
    for name, own in sets.items():
        write_folder(tmp_path / "data" / name, own)
    exp, (faceless, silent, rejected, *_) = tmp_path / "exp", sets["test"]
    systems = ["--systems", "ml_a", "ml_v", "ml_av", "ml_av_dynamic", "fmllr_ml_av", "--draws", 1]
    run_here("mini/hmm1", "stream_folders", "--corpus", tmp_path / "data", "--expdir", exp, *systems)
    audio, video, *of_both = (read_table(decoded(exp, each)) for each in systems[1:-2])
    assert (video[faceless.id], audio[silent.id]) == ("", "")
    assert all(each[faceless.id] and each[silent.id] and not each[rejected.id] for each in of_both)
    assert read_table(exp / "decode/test/failures.txt").keys() == {faceless.id, silent.id, rejected.id}
    assert list(read_table(exp / "aligned/failures.txt")) == sorted([sets["train"][2].id, rejected.id])
    assert rows(exp)["ml_av", "clean"]["del"] >= len(rejected.words)
    assert read_table(exp / "decode/eval/clean/ml_av.1.txt")[sets["eval"][0].id] and not rows(exp, "eval")


def test_the_report_has_the_results(expdir, tmp_path):
    assert_report_has_the_results(expdir, tmp_path)


@pytest.fixture(scope="module")
def lip_reader(expdir, tmp_path_factory):
    """A few steps of vsr1 with the HMM's word times, on transcripts with capitals and full stops and no times."""
    folder = tmp_path_factory.mktemp("lip_reader")
    for name in ("train", "dev", "test"):
        own = read_folder(expdir / "data" / name)
        own = [replace(each, text=f"{each.text.capitalize()}.", words=()) for each in own] if name == "train" else own
        write_folder(folder / "data" / name, own)
    for name in ("crops", ".jobs/crop"):
        shutil.copytree(expdir / name, folder / "exp" / name)
    (folder / "exp/experiment.json").write_text('{"format_version": 1, "task": "vsr"}')
    configs = {"asr_config": "train.yaml", "inference_config": "decode.yaml"}
    recipe = {key: str(EGS / "mini/vsr1/conf" / name) for key, name in configs.items()}
    recipe |= {"unit": "word", "tokens": {"type": "word"}, "systems": {"net": {"encoder": "conformer", "crop": 64}}}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    words = ["--corpus", folder / "data", "--expdir", folder / "exp", "--config", folder / "recipe.yaml"]
    words += ["--word_times", expdir / "aligned/words.ctm", "--stop_stage", "decode"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        run_jobs_here(monkeypatch)
        run_vsr(["run.sh", "folders", *map(str, words), "--asr_args", "--max_epoch 1 --num_iters_per_epoch 2"])
    return folder / "exp"


def test_alignments_feed_a_lip_readers_curriculum(lip_reader):
    assert (lip_reader / "net/model.safetensors").exists()
    clips = read_manifest(lip_reader / "speed/train.jsonl")
    spans = Curriculum(phases=[Phase(until_epoch=1, words=(1, 1))]).examples(clips, 1, np.random.default_rng(0))
    assert [span.text for span in spans] == [word for clip in clips for word in clip.text.split()]
    assert spans[0].text.istitle() and all(6 <= span.frames <= 18 for span in spans)


def test_rover_fuses_it_with_a_network(expdir, lip_reader, tmp_path):
    references, network = read_table(expdir / "data/test/text"), lip_reader / "net/decode/test/text"

    def fused(*words):
        assert main(["rover", *map(str, words), "--unit", "word", "-o", str(tmp_path / "fused.txt")]) == 0
        return score(references, read_table(tmp_path / "fused.txt"), "word").error_rate

    good = [decoded(expdir, each) for each in ("ml_v", "mpe_j_av")]
    assert fused(network, *good) < 25 < score(references, read_table(network), "word").error_rate
    # Of two, votes follow the first. The untrained network is unsure, so confidences follow the HMM.
    assert all(each.confidences for each in read_transcripts(good[1]).values())
    assert fused(network, good[1], "--method", "confidence") < fused(network, good[1], "--method", "votes")


def test_the_benchmark_times_a_system_and_checks_the_word_times(expdir):
    command = [sys.executable, EGS.parent / "tools/benchmarks/hmm.py", expdir, "--systems", "mpe_j_av_dynamic"]
    outcome = json.loads(subprocess.check_output(command))
    assert outcome["times_real_time"]["mpe_j_av_dynamic"].keys() == {"clean", "babble_7db"}
    words = sum(len(text.split()) for text in read_table(expdir / "data/dev/text").values())
    assert outcome["boundaries"]["count"] == 2 * words and outcome["boundaries"]["median_error_ms"] < 60

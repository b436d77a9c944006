"""The audio-visual mini recipe as a user runs it, and on to avsr transcribe."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from espnet_ext import load
from espnet_ext.augment.corruption import Streams as Undamaged
from espnet_ext.augment.corruption import apply_damage
from espnet_ext.augment.distorted_set import DistortedSet
from espnet_ext.augment.sources import Sources
from espnet_ext.augment.stored_clips import StoredClips
from espnet_ext.cli.main import main
from espnet_ext.config import read_yaml
from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from espnet_ext.inference.networks import Encoded
from espnet_ext.lips.store import CropStore
from espnet_ext.media.audio import read_sound
from espnet_ext.media.mux import write_mp4, write_mp4_with_sound
from espnet_ext.media.video import read_pictures
from espnet_ext.models.streams import Streams, true_reliability
from espnet_ext.scoring.errors import score
from espnet_ext.systems.shared.shards import shard_job
from espnet_ext.tasks.weights import Weights
from tests.recipes.running import EGS, assert_reads_as_the_recipe, run
from tests.report.runs import assert_report_has_the_results

OPTIONS = ["--corpus", "corpus", "--expdir", "my exp"]
SYSTEMS = ["audio", "video", "av", "control", "pcd", "pcd_oracle"]


@pytest.fixture(scope="module")
def expdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mini_avsr")
    run("mini/avsr1", *OPTIONS, cwd=folder)
    return folder / "my exp"


@pytest.fixture
def copy(expdir, tmp_path):
    return shutil.copytree(expdir, tmp_path / "exp", symlinks=True)


def run_in(copy, *words, status=0):
    return run("mini/avsr1", "--expdir", copy, *words, cwd=copy.parent, status=status)


def rows(expdir, name="test"):
    return {(row["system"], row["condition"]): row for row in read_json(expdir / "results.json") if row["set"] == name}


def texts(expdir, condition, system, draw=1):
    return read_table(expdir / f"decode/test/{condition}/{system}.{draw}.txt")


def test_one_model_reports_audio_video_and_both_by_noise_level(expdir):
    rate = {key: row["error_rate"] for key, row in rows(expdir).items()}
    assert {(system, each) for system in SYSTEMS for each in ("clean", "babble_10db", "babble_0db")} <= rate.keys()
    assert max(rate[system, "clean"] for system in SYSTEMS) < 35  # guessing gives over 80
    assert rate["video", "babble_0db"] == rate["video", "audio_mu80"] == rate["video", "clean"]
    assert rate["audio", "video_mu80"] == rate["audio", "clean"]
    assert min(rate["audio", "audio_mu80"], rate["video", "video_mu80"]) > 60
    assert rate["av", "babble_0db"] < rate["audio", "babble_0db"] > rate["audio", "babble_10db"]
    assert (expdir / "results.test.png").read_bytes().startswith(b"\x89PNG")


def test_a_row_pools_the_draws_and_its_interval_resamples_utterances(expdir):
    references, row = read_table(expdir / "data/test/text"), rows(expdir)["av", "eta70_mu80"]
    errors = {}
    for system in ("av", "video"):
        draws = [score(references, texts(expdir, "eta70_mu80", system, draw), "word") for draw in (1, 2)]
        errors[system] = np.array([sum(draw.utterances[key].errors for draw in draws) for key in references])
    words = np.array([2 * len(text.split()) for text in references.values()])
    assert (row["sub"] + row["del"] + row["ins"], row["ref_len"], row["draws"]) == (errors["av"].sum(), words.sum(), 2)
    chosen = np.random.default_rng(1).integers(len(words), size=(20000, len(words)))
    differences = 100 * (errors["av"] - errors["video"])[chosen].sum(axis=1) / words[chosen].sum(axis=1)
    paired = row["paired"]["video"]
    assert [paired["ci_low"], paired["ci_high"]] == pytest.approx(np.percentile(differences, [2.5, 97.5]), abs=1.5)
    # Draws that change nothing for a system must not narrow its interval.
    clean, noisy = (rows(expdir)["video", condition] for condition in ("clean", "babble_0db"))
    assert (noisy["ref_len"], noisy["ci_low"]) == (2 * clean["ref_len"], clean["ci_low"])


@pytest.mark.parametrize(
    ("system", "phase"), [("audio", "adapt"), ("control", "control"), ("pcd", "pcd"), ("pcd_oracle", "pcd")]
)
def test_shared_and_batched_decoding_equals_each_clip_decoded_alone(expdir, system, phase):
    model = load(expdir / phase / "packed").model
    clips = StoredClips(CropStore(expdir / "crops/test"), model.view.apply)
    for condition in ("eta70_mu80", "babble_0db"):
        alone = {}
        for key, corruptions in DistortedSet.read(expdir / f"distortions/test/{condition}.jsonl").draws[2].items():
            out = apply_damage(
                Undamaged(clips.lips(key).frames, clips.samples(key)), corruptions, Sources(clips.donors)
            )
            frames, truth = None if system == "audio" else out.frames, true_reliability(corruptions, len(out.frames))
            (encoded,) = model.network.encode_clips([Streams(frames, out.samples, None, truth)], "oracle" in system)
            alone[key] = model.search([Encoded(encoded.frames, len(out.frames) / 25)])[0][0].text
        assert alone == texts(expdir, condition, system, draw=2)


def test_seven_jobs_in_another_order_give_what_one_gave(expdir, tmp_path):
    order = read_json(expdir / ".jobs/decode/test.1.json")["arguments"]["order"]
    whole = read_json(expdir / "decode/.shards/test/1.json")["results"]
    whole = {trial: {key: each[0] for key, each in own.items()} for trial, own in whole.items()}
    backwards, found = list(reversed(order["inputs"].items())), {key: {} for key in whole}
    for job in range(7):
        shard, inputs = tmp_path / f"{job}.json", dict(backwards[job::7])
        wanted = {trial: [key for key in keys if key in inputs] for trial, keys in order["wanted"].items()}
        shard_job(order | {"inputs": inputs, "wanted": wanted}, str(shard))
        for trial, some in read_json(shard)["results"].items():
            found[trial] |= {key: each[0] for key, each in some.items()}
    assert found == whole


def test_another_run_with_other_jobs_and_order_gives_the_same_scores(expdir, copy):
    for folder in ("distortions", "decode"):
        shutil.rmtree(copy / folder)
    for table in ("text", "utt2spk", "video.scp", "wav.scp"):
        path = copy / "data/test" / table
        path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    options = ["--nj", 1, "--conditions", "eta70_mu80", "babble_0db", "--skip_stages", "pretrain", "adapt", "prompts"]
    run_in(copy, "--stage", "distort", *options)
    assert len(rows(copy)) == 12
    assert rows(copy).items() <= rows(expdir).items()


def test_other_noise_is_recorded_and_decodes_only_what_it_changes(expdir, copy, tmp_path):
    for part in ("dev", "test"):
        (tmp_path / "noise" / part).mkdir(parents=True)
        soundfile.write(tmp_path / f"noise/{part}/hiss.wav", np.random.default_rng(0).uniform(-1, 1, 8000), 16000)
    for stage in ("decode", "score"):
        assert (
            "differs from this run in noise_hash" in run_in(copy, "--stage", stage, "--noise", "noise", status=1).stderr
        )
    run_in(copy, "--stage", "distort", "--noise", "noise", "--nj", 1)
    before, after = rows(expdir), rows(copy)
    for key, row in after.items():
        if key[1].startswith("babble"):
            assert row["noise_hash"] not in (None, before[key]["noise_hash"])
            assert row["noise_hash"] in (copy / "RESULTS.md").read_text()
        else:
            assert (row, row["noise_hash"]) == (before[key], None)
    assert (copy / "log/train/adapt.log").read_text() == (expdir / "log/train/adapt.log").read_text()
    # 25 clips, two levels and two draws, for the five systems that hear.
    assert (copy / "log/decode/test.1.log").read_text().rpartition("Decoded ")[2].startswith("500 transcripts")


def test_a_set_without_sound_is_read_from_its_lips(copy):
    options = ["--test_sets", "test_shuffled", "--conditions", "babble_0db", "--systems", "audio", "video", "av"]
    run_in(copy, "--stage", "crop", "--skip_stages", "lm,pretrain,adapt,prompts", "--nj", 1, *options)
    audio, video, both = rows(copy, "test_shuffled").values()
    assert audio["del"] == audio["ref_len"]
    assert video["error_rate"] == both["error_rate"] > 70
    assert len(read_table(copy / "decode/test_shuffled/failures.txt")) == 30


def test_the_same_command_redoes_nothing(expdir):
    def logs():
        return {path: path.stat().st_size for path in expdir.glob("log/**/*.log")}

    before, report = logs(), (expdir / "RESULTS.md").read_text()
    assert run("mini/avsr1", *OPTIONS, cwd=expdir.parent).stdout == report
    assert logs() == before


def test_a_new_backbone_is_not_scored_by_old_transcripts_or_used_under_old_prompts(copy):
    backbone = Weights.read(copy / "adapt/model.safetensors")
    backbone.tensors["encoder.final_norm.bias"] += 0.1
    backbone.write(backbone.origin)
    assert "or run --stage prompts" in run_in(copy, "--stage", "decode", status=1).stderr
    shutil.rmtree(copy / "crops/train")  # as to save space. Only the settings of a training are then checked.
    assert "are not up to date" in run_in(copy, "--stage", "score", status=1).stderr
    assert "trained on an earlier backbone" in run_in(copy, "--stage", "decode", status=1).stderr


def test_without_adaptation_the_backbone_is_the_pretrained_one(copy):
    shutil.rmtree(copy / "adapt")
    config = read_yaml(EGS / "mini/avsr1/conf/train.yaml")
    config["phases"]["adapt"]["max_epoch"] = 0
    (copy.parent / "train.yaml").write_text(json.dumps(config))
    run_in(copy, "--stage", "adapt", "--asr_config", "train.yaml", "--systems", "av", "--conditions", "clean")
    before, after = (Weights.read(copy / path / "model.safetensors").tensors for path in ("pretrain", "best"))
    assert before.keys() == after.keys() and all(before[name].equal(after[name]) for name in before)
    assert main(["report", str(copy), "-o", str(copy.parent / "report.html")]) == 0


def test_other_options_are_not_printed_over_old_scores(copy):
    error = run_in(copy, "--stage", "decode", "--asr_args", "--seed 1", status=1).stderr
    assert "made train/pretrain from other inputs or settings" in error
    (copy.parent / "wider.yaml").write_text("beam_size: 5\n")
    error = run_in(copy, "--stage", "score", "--inference_config", "wider.yaml", status=1).stderr
    assert "dev are not up to date for audio" in error


def test_the_report_has_the_results(expdir, tmp_path):
    assert_report_has_the_results(expdir, tmp_path)


def test_a_moved_model_reads_the_videos_as_the_recipe_did(expdir, tmp_path):
    moved, data, decoded = (
        shutil.copytree(expdir / "best", tmp_path / "moved"),
        expdir / "data/test",
        expdir / "decode/test",
    )
    system = {"adapt": "av"}.get(phase := (expdir / "best").resolve().parent.name, phase)
    assert_reads_as_the_recipe(moved, data, decoded / f"clean/{system}.1.txt", tmp_path / "best", every=8)
    assert_reads_as_the_recipe(
        expdir / "adapt/packed", data, decoded / "clean/video.1.txt", tmp_path / "video", "video", 8
    )
    assert not any(str(expdir.parent).encode() in file.read_bytes() for file in (tmp_path / "moved").iterdir())


def test_transcribe_goes_on_with_the_stream_that_is_there(expdir, tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.chdir(tmp_path)
    utterances = sorted(read_folder(expdir / "data/test"), key=lambda each: -len(each.text.split()))[:4]
    cases = {
        "sound.wav": ("audio", "Going on with the sound alone"),
        "faceless.mp4": ("audio", "No face found"),
        "mute.mp4": ("video", "has no audio stream"),
        "silent.mp4": ("video", "is silent"),
        "gap.mp4": ("both", "Only the sound is used there"),
        "cut.mp4": ("both", "Only the sound is used there"),
    }
    for number, utterance in enumerate(utterances):
        frames = np.stack([picture.rgb() for picture in read_pictures(utterance.video, 0, None, 9)])
        sound = read_sound(utterance.video, len(frames)).samples
        soundfile.write(f"{number}sound.wav", sound, 16000)
        write_mp4(frames, tmp_path / f"{number}mute.mp4")
        write_mp4_with_sound(tmp_path / f"{number}silent.mp4", frames, 0 * sound)
        write_mp4_with_sound(tmp_path / f"{number}faceless.mp4", 0 * frames, sound)
        write_mp4_with_sound(tmp_path / f"{number}cut.mp4", frames[:15], sound)
        frames[15:] = 0
        write_mp4_with_sound(tmp_path / f"{number}gap.mp4", frames, sound)
    references = {str(number): each.text for number, each in enumerate(utterances)}
    for case, (streams, note) in cases.items():
        caplog.clear()
        files = [f"{number}{case}" for number in references]
        assert main(["transcribe", *files, "--model", str(expdir / "pcd/packed"), "--format", "json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert {row["streams"] for row in found} == {streams}
        assert caplog.text.count(note) == len(files)
        assert score(references, {row["id"][0]: row["text"] for row in found}, "word").error_rate < 45, case
    assert main(["transcribe", "0mute.mp4", "--model", str(expdir / "best"), "--streams", "audio"]) == 1

"""The template recipe on data folders of mouth video, with the clips and mistakes that users bring."""

import shutil

import pytest
import torch
import yaml

from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.media.mux import write_mp4
from espnet_ext.tasks.weights import Weights
from tests import tiny
from tests.recipes.running import own_recipe, results, run, with_slurm

OPTIONS = ["--corpus", "data", "--expdir", "exp", "--config", "recipe.yaml"]
RECIPE = {
    "unit": "char",
    "tokens": {"type": "bpe", "size": 20},
    "crop": tiny.CROP.model_dump(),
    "max_rejected_share": 0.3,
    "asr_config": "train.yaml",
    "inference_config": "decode.yaml",
    "systems": {"only": {"crop": 48}},
}


def write_configs(folder, recipe=None, train=None):
    training = tiny.CONFIG | {"max_epoch": 3, "num_iters_per_epoch": 60, "keep_nbest_models": 1}
    configs = {"recipe": RECIPE | (recipe or {}), "train": training | (train or {}), "decode": {"beam_size": 4}}
    for name, config in configs.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(config))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")

    def clip(name, sentence, labelled=True):
        video = folder / f"讲座 '{name}'.mp4"
        write_mp4(tiny.draw(sentence).frames, video)
        return Utterance(name, "s", video, sentence if labelled else None)

    for name in ("train", "dev"):
        write_folder(folder / "data" / name, [clip(f"{name}{n}", text) for n, text in enumerate(tiny.SENTENCES)])
    write_folder(folder / "data/eval", [clip("unlabelled", "green red", labelled=False)])
    bad = [clip(name, "red green") for name in ("empty", "truncated", "missing")]
    good = [clip(f"good{number}", text) for number, text in enumerate(tiny.SENTENCES[:6])]
    write_folder(folder / "data/test", [*bad, *good, clip("thirty_seconds", "red green " * 75)])
    bad[0].video.write_bytes(b"")
    bad[1].video.write_bytes(bad[1].video.read_bytes()[:-200])
    bad[2].video.unlink()
    write_configs(folder)
    run("TEMPLATE", *OPTIONS, cwd=folder)
    return folder


@pytest.fixture
def copy(project, tmp_path):
    return shutil.copytree(project, tmp_path / "copy", symlinks=True)


def test_bad_clips_are_named_keep_their_rows_and_score_as_deletions(project):
    decoded = project / "exp/only/decode/test"
    text, failures = read_table(decoded / "text"), read_table(decoded / "failures.txt")
    references = read_table(project / "data/test/text")
    assert text.keys() == references.keys()
    assert failures.keys() == {"empty", "truncated", "missing"}
    assert all(text[key] == "" and f"'{key}'.mp4" in reason for key, reason in failures.items())
    assert all(text[key] == references[key] for key in text if key.startswith("good"))
    assert text["thirty_seconds"]
    row = results(project / "exp", "test")["only"]
    assert row["ref_len"] == len("".join(references.values()).replace(" ", ""))
    assert row["del"] >= 3 * len("redgreen")


def test_an_unlabelled_set_becomes_a_submission_and_is_not_scored(project):
    assert (project / "exp/submission/eval.txt").read_text() == "unlabelled green red\n"
    assert not results(project / "exp", "eval")


def test_too_many_bad_clips_stop_the_stage(copy):
    write_configs(copy, {"max_rejected_share": 0.2})
    error = run("TEMPLATE", *OPTIONS, "--stage", "crop", "--stop_stage", "crop", cwd=copy, status=1).stderr
    assert "3 of 10 clips of test gave no crops" in error


def test_a_missing_shard_is_an_error(copy):
    shutil.rmtree(copy / "exp/only/decode")
    (copy / "exp/crops/dev/1.zip").unlink()
    assert "has nothing for dev0" in run("TEMPLATE", *OPTIONS, "--stage", "decode", cwd=copy, status=1).stderr


def test_other_crop_settings_redo_the_crops_and_the_old_model_refuses_them(copy):
    write_configs(copy, {"crop": {"source": "mouth", "mouth_view": 64}})
    error = run("TEMPLATE", *OPTIONS, "--stage", "crop", "--skip_stages", "train", "lm", cwd=copy, status=1).stderr
    assert "[4/4] crop/" in error
    assert "made train/only from other inputs or settings" in error


@pytest.mark.parametrize(
    ("recipe", "train", "message"),
    [
        ({"sytems": {}}, None, "sytems: unknown key"),
        (None, {"max_epochs": 3}, "unknown key max_epochs"),
        (None, {"encoder_conf": {"num_block": 1}}, "num_block"),
    ],
)
def test_a_misspelt_key_stops_the_run_before_any_cropping(project, tmp_path, recipe, train, message):
    write_configs(tmp_path, recipe, train)
    assert message in run("TEMPLATE", *OPTIONS, "--corpus", project / "data", cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "exp/crops").exists()


def test_without_a_corpus_the_layout_is_named(tmp_path):
    assert "--corpus DIR, with DIR/train" in run("TEMPLATE", "--expdir", "exp", cwd=tmp_path, status=1).stderr


def test_a_folder_of_the_users_own_files_is_no_experiment_folder(copy):
    assert "not an experiment folder" in run("TEMPLATE", *OPTIONS, "--expdir", ".", cwd=copy, status=1).stderr


def test_help_and_a_dry_run_change_nothing(tmp_path):
    assert " 8 rover " in run("TEMPLATE", "--help", cwd=tmp_path).stdout
    plan = run("TEMPLATE", "--expdir", "exp", "--dry_run", cwd=tmp_path).stdout
    assert "System M1: conformer, crop 96, speeds 0.9, 1.0, 1.1" in plan
    assert not any(tmp_path.iterdir())


def test_two_nodes_train_one_model(copy, slurm_clients):
    recipe = own_recipe(copy, "TEMPLATE", "AVSR_SLURM_TRAIN='--nodes=1 -c1'")  # both ranks on the only node there is
    write_configs(copy, train={"max_epoch": 2, "num_iters_per_epoch": 2})
    options = ["--backend", "slurm", "--num_nodes", 2, "--stage", "train", "--stop_stage", "train"]
    run(recipe, *OPTIONS, *options, cwd=copy, env=with_slurm(slurm_clients))
    config = yaml.safe_load((copy / "exp/only/train/config.yaml").read_text())
    assert (config["distributed"], config["dist_world_size"], config["max_epoch"]) == (True, 2, 2)
    assert (copy / "exp/only/model.safetensors").exists()


@pytest.fixture
def other_corpus(copy):
    write_mp4(tiny.draw("blue red").frames, copy / "other.mp4")
    write_folder(copy / "other", [Utterance("other1", "s2", copy / "other.mp4", "blue red")])
    return copy


def test_the_open_track_adds_a_corpus_and_weights_and_the_fixed_track_refuses_both(other_corpus):
    folder, frozen = other_corpus, {"optim_conf": {"lr": 0.0}}
    start = shutil.copytree(folder / "exp/best", folder / "start")
    write_configs(folder, {"finetuning": frozen}, {"max_epoch": 1, "num_iters_per_epoch": 2, **frozen})
    options = [*OPTIONS, "--extra_data", "other", "--init_from", start, "--stop_stage", "train"]
    error = run("TEMPLATE", *options, "--track", "fixed", cwd=folder, status=1).stderr
    assert "does not allow other weights (init_from) or other corpora (extra_data)" in error

    run("TEMPLATE", *options, cwd=folder)
    for place, manifest in (("only/pretrain", "extra1_sp.jsonl"), ("only", "train_sp.jsonl")):
        config = yaml.safe_load((folder / "exp" / place / "train/config.yaml").read_text())
        assert config["train_manifest"] == [str(folder / "exp/speed" / manifest)]
    first, last = (Weights.read(each / "model.safetensors").tensors for each in (start, folder / "exp/only"))
    assert torch.equal(first["frontend.stem.0.weight"], last["frontend.stem.0.weight"])

    later = run("TEMPLATE", *OPTIONS, "--track", "fixed", "--stage", "speed", "--stop_stage", 4, cwd=folder, status=1)
    assert "has extra data" in later.stderr
    run("TEMPLATE", *OPTIONS, "--track", "fixed", "--stop_stage", "data", cwd=folder)
    assert not (folder / "exp/data/extra1").exists()


def test_extra_data_that_holds_dev_clips_is_refused(copy):
    error = run("TEMPLATE", *OPTIONS, "--extra_data", "data/dev", cwd=copy, status=1).stderr
    assert "also in the training set: dev has dev0" in error


@pytest.mark.parametrize("place", ["data/test", "other"])
def test_whole_faces_are_not_taken_for_mouths(other_corpus, place):
    (other_corpus / place / "video_shows").write_text("face\n")
    error = run("TEMPLATE", *OPTIONS, "--extra_data", "other", cwd=other_corpus, status=1).stderr
    assert f"{place} show a face, but the recipe's crop source is mouth" in error

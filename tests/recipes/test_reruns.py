"""A finished experiment, run again after something has changed or gone. The jobs run in this process."""

import errno
import os
import shutil
from pathlib import Path

import pytest
import yaml

from espnet_ext import Clip, load
from espnet_ext.corpora import folders
from espnet_ext.datadir.folder import read_folder, write_folder
from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.media import container
from espnet_ext.media.mux import write_mp4
from espnet_ext.systems.shared import cropping, training_jobs
from espnet_ext.systems.shared.corpus import Corpus
from espnet_ext.systems.shared.plugin_code import scorer_digest
from espnet_ext.systems.vsr.__main__ import run
from espnet_ext.tasks.plugins import TABLES
from tests import tiny
from tests.plugins import install
from tests.recipes.running import EGS, run_jobs_here
from tests.recipes.test_own_data import RECIPE
from tests.tasks.test_other_processes import PLUGIN, install_plugin

CONFIGS = {
    "recipe": RECIPE | {"unit": "word", "tokens": {"type": "word"}, "lm_config": "lm.yaml", "speeds": [1.0]},
    "train": tiny.CONFIG | {"max_epoch": 1, "num_iters_per_epoch": 1, "keep_nbest_models": 1, "use_tensorboard": False},
    "lm": tiny.LM_CONFIG | {"max_epoch": 1, "use_tensorboard": False},
    "decode": {"beam_size": 1, "maxlenratio": -3},
}


def configure(name, **changes):
    Path(f"conf/{name}.yaml").write_text(yaml.safe_dump(CONFIGS[name] | changes))


def recipe(*words, corpus=("--corpus", "data")):
    run(["run.sh", "folders", *corpus, *words])


def work():
    """When each piece was made."""
    patterns = ("crops/*/*.zip", "*/model.safetensors", "only/decode/*/1.json")
    return {
        str(path): path.stat().st_mtime_ns
        for each in patterns
        for path in Path("exp").glob(each)
        if "best" not in path.parts
    }


def best():
    return {path.name: path.read_bytes() for path in Path("exp/best").iterdir()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reruns") / "project"
    for name in ("conf", "videos"):
        (folder / name).mkdir(parents=True)
    with pytest.MonkeyPatch.context() as monkeypatch:
        run_jobs_here(monkeypatch)
        monkeypatch.chdir(folder)
        for name, count in (("train", 8), ("dev", 2), ("test", 2)):
            clips = [
                Utterance(f"{name}{number}", "s", folder / f"videos/{name}{number}.mp4", text)
                for number, text in enumerate(tiny.SENTENCES[:count])
            ]
            for clip in clips:
                write_mp4(tiny.draw(clip.text).frames, clip.video)
            write_folder(folder / "data" / name, clips)
        for name in CONFIGS:
            configure(name)
        recipe()
    return folder.rename(folder.with_name("finished"))


@pytest.fixture(autouse=True)
def project(finished, monkeypatch):
    """A copy at the path where it was made, with the same file times."""
    folder = shutil.copytree(finished, finished.with_name("project"), symlinks=True)
    run_jobs_here(monkeypatch)
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder)


def edit_references(name, text):
    table = Path(f"data/{name}/text")
    write_table(table, read_table(table) | {f"{name}0": text})


def replace_video(key):
    write_mp4(tiny.draw("blue blue blue").frames, Path(f"videos/{key}.mp4"))


@pytest.mark.parametrize("gone", ["videos", "videos/train3.mp4"])
def test_unreachable_videos_change_nothing(gone):
    before = work(), best(), read_json(Path("exp/results.json"))
    Path(gone).rename("away")
    recipe()
    recipe("--stage", "decode")
    Path("away").rename(gone)
    recipe()
    assert (work(), best(), read_json(Path("exp/results.json"))) == before


def test_a_trained_model_stays_when_only_the_batch_on_each_gpu_changes():
    before = work()
    configure("train", effective_batch_bins=tiny.CONFIG["batch_bins"], batch_bins=40)
    recipe("--stage", "decode")
    recipe("--asr_args", "--batch_bins 20")
    assert work() == before
    with pytest.raises(UserError, match="other inputs or settings"):
        recipe("--stage", "decode", "--asr_args", "--effective_batch_bins 40")


def test_crops_are_not_made_again_without_their_video():
    before = work()
    Path("videos/train3.mp4").unlink()
    replace_video("train4")  # in the same shard
    with pytest.raises(UserError, match=r"1 of their files cannot be read: \S+train3.mp4"):
        recipe()
    assert work() == before and Path("exp/crops/train/digest").exists()
    write_folder(Path("data/train"), [each for each in read_folder(Path("data/train")) if each.id != "train3"])
    recipe("--stop_stage", "crop")
    assert len(cropping.CropStore(Path("exp/crops/train")).frame_counts) == 7


def test_an_experiment_without_records_of_its_files_keeps_its_work():
    for record in (*Path("exp/.jobs").rglob("*.files"), Path("exp/data/.corpus.json")):
        record.unlink()
    before = work()
    Path("videos").rename("away")
    with pytest.raises(UserError, match="Nothing was changed"):
        recipe()
    recipe("--stage", "speed")
    Path("away").rename("videos")
    recipe()
    assert work() == before


def test_a_disk_that_goes_during_a_job_leaves_the_shard(monkeypatch):
    before, crop_shard = work(), cropping.crop_shard
    monkeypatch.setattr(cropping, "crop_shard", lambda *given: Path("videos").rename("away") and crop_shard(*given))
    os.utime("videos/dev0.mp4", (1, 1))
    with pytest.raises(UserError, match="can no longer be reached"):
        recipe()
    assert work() == before


def test_a_stale_handle_rejects_no_clip_and_a_running_jobs_half_written_shard_stays(monkeypatch):
    faults, open_ = [OSError(errno.ESTALE, os.strerror(errno.ESTALE))], container._open

    def open_but_for_a_fault(*given):
        if faults:
            raise faults.pop()
        return open_(*given)

    monkeypatch.setattr(container, "_open", open_but_for_a_fault)
    os.utime("videos/dev0.mp4", (1, 1))
    (half := Path("exp/crops/train/.partial.1.zip")).touch()
    recipe("--stop_stage", "crop")
    assert not faults and not read_table(Path("exp/crops/dev/rejected.txt")) and half.exists()


def test_a_corpus_that_lists_what_it_finds_does_not_shrink_unnoticed(monkeypatch):
    sets = folders.prepare(Path("data"), Path(), folders.Options())
    monkeypatch.setattr(Corpus, "is_data_folders", False)
    monkeypatch.setattr(
        Corpus, "read", lambda _: {name: [u for u in own if u.video.exists()] for name, own in sets.items()}
    )
    Path("videos/train3.mp4").unlink()
    with pytest.raises(UserError, match="1 files of the train set can no longer be found"):
        recipe()
    recipe("--stage", "score")
    assert "train3" in read_table(Path("exp/data/train/text"))
    shutil.rmtree("exp/data/train")
    recipe("--stop_stage", "data")
    assert len(read_table(Path("exp/data/train/text"))) == 7


@pytest.mark.parametrize(
    ("change", "words", "stale"),
    [
        (lambda: edit_references("test", "blue"), ["--stage", "score"], "data"),
        (lambda: replace_video("test0"), ["--stage", "decode"], "crop"),
        (lambda: configure("recipe", speeds=[0.9, 1.0]), ["--stage", "train"], "speed"),
        (lambda: configure("recipe", tokens={"type": "char"}), ["--stage", "pack"], "tokens"),
        (lambda: None, ["--stage", "decode", "--lm_args", "--max_epoch 2"], "lm"),
        (lambda: None, ["--stage", "decode", "--asr_args", "--max_epoch 2"], "train"),
        (lambda: configure("train", seed=1), ["--skip_stages", "train"], "train"),
        (lambda: configure("decode", beam_size=2), ["--stage", "score"], "decode"),
    ],
)
def test_a_later_stage_refuses_stale_work(change, words, stale):
    before = work(), best(), Path("exp/RESULTS.md").read_text()
    change()
    with pytest.raises(UserError, match=f"or run --stage {stale},"):
        recipe(*words)
    assert (work(), best(), Path("exp/RESULTS.md").read_text()) == before


def test_without_the_training_crops_other_settings_are_still_refused():
    shutil.rmtree("exp/crops/train")
    before = work(), read_json(Path("exp/results.json"))
    with pytest.raises(UserError, match="made train/only from other inputs or settings"):
        recipe("--stage", "decode", "--asr_args", "--seed 1")
    recipe("--stage", "decode")
    assert (work(), read_json(Path("exp/results.json"))) == before


def test_pieces_that_were_learnt_before_count_as_current():
    configure("recipe", tokens={"type": "bpe", "size": 30})
    recipe("--stop_stage", "tokens")
    before = work()["exp/lm/model.safetensors"]
    recipe("--stage", "lm", "--stop_stage", "lm")
    assert work()["exp/lm/model.safetensors"] != before


def test_edited_references_are_noticed_without_naming_the_corpus_and_then_scored():
    before = work()
    edit_references("test", "red green blue red green")
    with pytest.raises(UserError, match="data/test"):
        recipe("--stage", "score", corpus=())
    recipe("--stage", "data")
    assert {row["ref_len"] for row in read_json(Path("exp/results.json")) if row["set"] == "test"} == {5 + 2}
    assert work() == before


def test_a_failed_training_leaves_the_finished_model_which_does_not_pass_for_the_new(monkeypatch):
    def fail(*_):
        raise UserError("out of memory")

    before = work(), best()
    monkeypatch.setattr(training_jobs, "run_training", fail)
    with pytest.raises(UserError, match="out of memory"):
        recipe("--asr_args", "--seed 1")
    assert (work(), best()) == before and load("exp/best")
    with pytest.raises(UserError, match="--stage train"):
        recipe("--asr_args", "--seed 1", "--stage", "decode")


def test_an_edited_plugin_trains_and_decodes_again(project, monkeypatch):
    source = install_plugin(project / "site")
    monkeypatch.syspath_prepend(source.parent)
    exec(PLUGIN, module := {})  # ESPnet's table was filled when the task was imported
    monkeypatch.setitem(TABLES["frontend"].classes, "flat", module["Flat"])
    configure("train", frontend="flat", frontend_conf={"width": 16})
    recipe()
    before = work()
    source.write_text(f"# A remark.\n{PLUGIN}")
    recipe()
    assert work() == before
    source.write_text(PLUGIN.replace("flatten(2))", "flatten(2)).relu()"))
    with pytest.raises(UserError, match="--stage train"):
        recipe("--stage", "score")
    recipe()
    redone = {Path(path).relative_to("exp").as_posix() for path, time in work().items() if time != before[path]}
    assert redone == {"only/model.safetensors", "only/decode/dev/1.json", "only/decode/test/1.json"}


SCORER = """
import torch
from espnet2.legacy.nets.scorer_interface import BatchScorerInterface


class Favour(BatchScorerInterface):
    def __init__(self, tokens, word):
        self.bonus = torch.zeros(len(tokens.symbols))
        self.bonus[tokens.encode(word)] = 1.0

    def batch_score(self, prefixes, states, frames):
        return self.bonus.expand(len(prefixes), -1), states
"""


def test_a_scorer_named_in_the_config_decodes_and_is_packed_and_an_edit_to_it_is_noticed(project, monkeypatch):
    configure("decode", ctc_weight=0.0, scorers={"favour": {"weight": 50.0, "conf": {"word": "blue"}}})
    with pytest.raises(UserError, match="scorer favour, which is not installed"):
        recipe("--stage", "decode")
    monkeypatch.syspath_prepend(install(project / "site", "espnet_ext.scorer", favour="own_scorer:Favour"))
    (source := project / "site/own_scorer.py").write_text(SCORER)
    recipe("--stage", "decode")
    assert set(read_table(Path("exp/only/decode/test/text")).values()) == {"blue blue blue"}
    ((best,),) = load("exp/best").model.decode([Clip(lips=tiny.draw("red green"))])
    assert (best.text, best.scores["favour"]) == ("blue blue blue", 3)
    source.write_text(SCORER.replace("1.0", "2.0"))
    scorer_digest.cache_clear()  # as in a new process
    with pytest.raises(UserError, match="--stage decode"):
        recipe("--stage", "score")


def test_another_recipes_folder_does_not_lend_its_configs(capsys):
    Path("run.sh").touch()
    mini = [str(EGS / "mini/vsr1/run.sh"), "mini", "--dry_run"]
    run(mini)
    assert "System conformer_80" in capsys.readouterr().out
    with pytest.raises(UserError, match="Give the whole path"):
        run([*mini, "--asr_config", "conf/train.yaml"])
    run([*mini, "--config", str(Path("conf/recipe.yaml").absolute())])
    assert "System only" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["results.json", "best"])
def test_a_folder_with_a_file_that_a_stage_would_replace_is_no_experiment_folder(name):
    Path("mine").mkdir()
    Path("mine", name).write_text("my own")
    with pytest.raises(UserError, match="not an experiment folder"):
        recipe("--expdir", "mine")

"""Every avsr1 config builds, and a mistake stops a run before it has done anything."""

import pytest
import torch

from espnet_ext.config import parse_settings, read_yaml
from espnet_ext.files import write_json
from espnet_ext.inference.settings import DecodeSettings
from espnet_ext.systems.avsr.recipe import Recipe
from espnet_ext.systems.avsr.training_jobs import check_job
from tests.inference.test_packed import GOLDEN
from tests.recipes.running import EGS, run

RECIPES = [path for path in sorted(EGS.glob("*/avsr1/conf/*.yaml")) if "asr_config" in read_yaml(path)]


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: str(path.relative_to(EGS)))
def test_every_config_builds(path):
    recipe = Recipe.read(path)
    parse_settings(DecodeSettings, read_yaml(recipe.inference_config), path)
    assert all(bool(recipe.condition(name)) == (name != "clean") for name in recipe.conditions + recipe.dev_conditions)
    setups = [{"config": recipe.phase_config(phase), "words": [], "origin": phase} for phase in recipe.phases()]
    with torch.device("meta"):
        check_job(setups, None, ngpu=0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--conditions", "bable_0db"], "bable_0db is not understood"),
        (["--conditions", "music_0db"], "needs a folder of sound files"),
        (["--noise", "musan"], "musan is missing"),
        (["--systems", "av,pdc"], "systems.1"),
        (["--init_from", GOLDEN / "version_1"], "is a lip reader"),
    ],
)
def test_a_mistake_is_refused_at_once(tmp_path, words, message):
    assert message in run("mini/avsr1", "--expdir", "exp", *words, cwd=tmp_path, status=1).stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("task", "other"), [("vsr", "avsr"), ("avsr", "vsr")])
def test_an_experiment_of_one_task_is_not_taken_for_the_others(tmp_path, task, other):
    write_json(tmp_path / "experiment.json", {"format_version": 1, "task": other})
    done = run("mini/avsr1" if task == "avsr" else "mini", "--expdir", tmp_path, cwd=tmp_path, status=1)
    assert f"is an experiment of the task {other}1" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["experiment.json"]

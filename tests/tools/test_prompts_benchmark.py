"""The configs and the table of the benchmark of PCD's prompts."""

import importlib
from pathlib import Path

import pytest

from espnet_ext.datadir.tables import write_table
from espnet_ext.systems.avsr.recipe import Recipe


@pytest.fixture
def prompts(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools/benchmarks")
    return importlib.import_module("prompts")


def test_a_seed_reaches_the_prompts_and_the_control_and_not_the_backbone(prompts):
    first, second = (Recipe(**prompts.config_of("short", seed)) for seed in (0, 1))
    assert first.phase_config("adapt") == second.phase_config("adapt")
    assert [second.phase_config(phase)["seed"] for phase in ("pcd", "control")] == [1, 1]
    assert second.phase_config("pcd")["model_conf"]["prompts"]["gate"] is False
    recipe = Recipe.read(prompts.RECIPE / "conf/recipe.yaml")
    assert Recipe(**prompts.config_of("full", 2)).phase_config("adapt") == recipe.phase_config("adapt")


def test_a_row_pools_seeds_and_draws(prompts, tmp_path):
    wrong = {"av": [4, 4], "control": [2, 4], "pcd": [1, 1], "pcd_oracle": [0, 4]}  # of 4 words, in the first draw
    for seed in range(2):
        write_table(tmp_path / f"{seed}/data/test/text", {"u": "a a a a"})
        for system, counts in wrong.items():
            for draw, count in enumerate([counts[seed], 0], 1):
                text = " ".join("b" * count + "a" * (4 - count))
                write_table(tmp_path / f"{seed}/decode/test/clean/{system}.{draw}.txt", {"u": text})
    assert list(prompts.row_of([tmp_path / "0", tmp_path / "1"], "clean")) == [
        *("50.00", "37.50", "12.50", "25.00"),
        *("-25.00 (-25.0 to -25.0)", "-12.50 -37.50", "-12.50 (-12.5 to -12.5)", "-25.00 +0.00"),
    ]

"""An experiment folder from before noisy copies and packed fMLLR."""

import shutil
from pathlib import Path

import pytest

from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.systems.hmm.__main__ import run
from espnet_ext.systems.hmm.observing import read_examples
from tests.recipes.hmm_runs import write_times
from tests.recipes.running import run_jobs_here
from tests.recipes.test_stored_experiments import GOLDEN

EXP = Path("exp")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(GOLDEN / "hmm_version_1.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    run_jobs_here(monkeypatch)


def run_stages(first, last, *words):
    run(["run.sh", "stream_folders", "--stage", first, "--stop_stage", last, *words])


def has_copies():
    return all(each.copies for each in read_examples(EXP / "features/1.safetensors"))


def test_it_keeps_its_model_even_if_its_features_are_made_again():
    trained = write_times(EXP)["ml/model.safetensors"]
    shutil.rmtree(EXP / "features")
    run_stages("features", "pack")
    assert write_times(EXP)["ml/model.safetensors"] == trained and not has_copies()
    assert "fmllr" not in read_json(EXP / "best/model.json")


def test_once_given_copies_it_has_todays_defaults():
    run_stages("features", "features", "--asr_args", "--noisy_copies '[{streams: audio, audio_kinds: babble}]'")
    run_stages("features", "features")
    assert has_copies()
    with pytest.raises(UserError, match="--stage ml"):
        run_stages("align", "align")

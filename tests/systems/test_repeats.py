"""A key or a system that is named twice was most likely meant to be another."""

import importlib

import pytest

from espnet_ext.config import read_yaml
from espnet_ext.errors import UserError
from tests.recipes.running import EGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_epoch: 1\nseed: 0\nmax_epoch: 2\n", "the key max_epoch is on line 1 and again on line 3"),
        ("systems:\n  M1: {crop: 64}\n  'M1': {crop: 96}\n", "the key M1 is on line 2 and again on line 3"),
        ("phases:\n  - {lr: 1, lr: 2}\n", "the key lr"),
    ],
)
def test_a_repeated_key_is_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=f"a.yaml is not valid YAML: {message}"):
        read_yaml(tmp_path / "a.yaml")


def test_a_key_may_override_a_merged_one(tmp_path):
    (tmp_path / "a.yaml").write_text("small: &small {width: 1, depth: 1}\nwide: {<<: *small, width: 2}\n")
    assert read_yaml(tmp_path / "a.yaml")["wide"] == {"width": 2, "depth": 1}


@pytest.mark.parametrize(
    ("task", "systems"),
    [("avsr", "av audio av"), ("hmm", "fmllr_ml_av ml_fmllr_av"), ("whisper", "whisper+ocr+bias whisper+bias+ocr")],
)
def test_a_repeated_system_is_refused_however_it_is_spelt(task, systems):
    run = importlib.import_module(f"espnet_ext.systems.{task}.__main__").run
    with pytest.raises(UserError, match="is named more than once"):
        run([str(EGS / f"mini/{task}1/run.sh"), "mini", "--dry_run", "--systems", *systems.split()])

import pytest

from espnet_ext.errors import UserError
from espnet_ext.tasks.phases import phase_config, phase_names

CONFIG = {
    "max_epoch": 9,
    "model_conf": {"ctc_weight": 0.5},
    "phases": {"adapt": {"max_epoch": 3}, "pcd": {"max_epoch": 2, "model_conf": {"prompts": {"rank": 2}}}},
}


def test_a_phase_changes_only_its_own_keys():
    assert phase_config(CONFIG, "adapt", "x") == {"max_epoch": 3, "model_conf": {"ctc_weight": 0.5}}
    assert phase_names(CONFIG) == ("adapt", "pcd", "control")
    assert phase_names({"phases": {"pretrain": None}})[0] == "pretrain"


@pytest.mark.parametrize("name", ["pcd", "control"])
def test_the_control_has_the_prompts_settings(name):
    prompts = {"rank": 2, "control": name == "control"}
    assert phase_config(CONFIG, name, "x") == {"max_epoch": 2, "model_conf": {"ctc_weight": 0.5, "prompts": prompts}}
    assert phase_config({}, name, "x") == {"model_conf": {"prompts": {"control": name == "control"}}}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"phases": {"control": {}}}, "not control"),
        ({"phases": ["adapt"]}, "under each phase's name"),
        ({"model_conf": {"prompts": {}}}, "would freeze the backbone"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(UserError, match=f"train.yaml: .*{message}"):
        phase_config(config, "adapt", "train.yaml")

import importlib
import re

import pytest

from espnet_ext.errors import UserError
from espnet_ext.systems.shared.invocation import Invocation
from tests.recipes.running import EGS

OF_NETWORKS = {"--ngpu", "--num_nodes", "--lm_args", "--lm_config", "--init_from", "--word_times"}
NOT_TAKEN = {"vsr": set(), "avsr": set(), "whisper": {"--lm_args", "--lm_config"}, "hmm": OF_NETWORKS}


def run(task, *words):
    module = importlib.import_module(f"espnet_ext.systems.{task}.__main__")
    return module.run([str(EGS / f"mini/{task}1/run.sh"), "mini", *words])


@pytest.mark.parametrize("task", NOT_TAKEN)
def test_help_lists_only_the_options_that_the_task_takes(task, capsys):
    with pytest.raises(SystemExit):
        run(task, "--help")
    assert OF_NETWORKS - set(re.findall(r"--\w+", capsys.readouterr().out)) == NOT_TAKEN[task]


@pytest.mark.parametrize(("task", "option"), [(task, each) for task, own in NOT_TAKEN.items() for each in sorted(own)])
def test_another_option_is_refused_with_the_reason(task, option):
    for words in ([option, "1"], [f"{option}=1"]):
        with pytest.raises(UserError, match=f"^{task}1 takes no {option}: .+ Leave it out.$"):
            run(task, "--dry_run", *words)


def test_the_gpus_of_cmd_sh_do_not_stop_an_hmm(monkeypatch, capsys):
    monkeypatch.setenv("AVSR_NGPU", "2")
    run("hmm", "--dry_run")
    assert "Stage 1 (data)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("task", "recipe", "waits"),
    [
        ("vsr", "cnvsrc", {"lm": "", "M1.pretrain": "", "M1": "M1.pretrain", "M2": "M2.pretrain"}),
        ("avsr", "mini", {"pretrain": "", "adapt": "pretrain", "pcd": "adapt", "control": "adapt"}),
        ("whisper", "mini", {"audio": "", "lips": "audio video_encoder", "lips_slides": "lips"}),
    ],
)
def test_a_training_waits_only_for_what_it_starts_from(task, recipe, waits, monkeypatch, tmp_path):
    module, steps = importlib.import_module(f"espnet_ext.systems.{task}.__main__"), []

    def start_trainings(_, experiment, *__):
        vars(experiment)["training_sets"] = ["train", "pretrain"]
        experiment.jobs.start = steps.extend
        for stage in module.STAGES:
            if stage.overlaps and stage.name != "distort":
                stage.run(experiment)

    monkeypatch.setattr(Invocation, "carry_out", start_trainings)
    monkeypatch.setattr("espnet_ext.systems.whisper.training._check_lips", lambda *_: None)
    module.run([str(EGS / f"{recipe}/{task}1/run.sh"), recipe, "--expdir", str(tmp_path)])
    found = {step.name.removeprefix("train/"): " ".join(step.after).replace("train/", "") for step in steps}
    assert {name: found[name] for name in waits} == waits

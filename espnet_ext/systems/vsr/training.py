"""Stages 5 and 6: which training jobs there are, and what each depends on."""

import logging
from typing import Any, NamedTuple

from espnet_ext.config import read_yaml
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from espnet_ext.inference import packed
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.pipeline.jobs import Job, Needs
from espnet_ext.pipeline.local import LocalJobs
from espnet_ext.systems.vsr.experiment import DEV, PRETRAIN, TRAIN, Experiment, made_by
from espnet_ext.systems.vsr.recipe import outside_start, training_config

log = logging.getLogger(__name__)

_JOBS = "espnet_ext.systems.vsr.training_jobs"


class _Training(NamedTuple):
    """One run of ESPnet's trainer: a system, or the pretraining that it starts from."""

    system: str
    sets: list[str]
    after: str | None  # the training whose weights it starts from
    finetuning: bool = False


def _system_setup(experiment: Experiment, name: str, finetuning: bool) -> dict[str, Any]:
    recipe, system = experiment.recipe, experiment.recipe.systems[name]
    changes = f"{', finetuning' if finetuning else ''}{', with --asr_args' if experiment.asr_args else ''}"
    origin = f"{system.asr_config or recipe.asr_config} (system {name}{changes})"
    return {"config": training_config(recipe, system, finetuning), "words": experiment.asr_args, "origin": origin}


def _lm_setup(experiment: Experiment) -> dict[str, Any] | None:
    path = experiment.recipe.lm_config
    return {"config": read_yaml(path), "words": experiment.lm_args, "origin": str(path)} if path else None


def check_configs(experiment: Experiment) -> None:
    """Build every network once, so that a misspelt key stops the run now and not after hours of cropping."""
    recipe = experiment.recipe
    for system in recipe.systems.values():
        if start := outside_start(recipe, system):
            packed.read_description(start)
    phases = (False,) if recipe.finetuning is None else (False, True)
    is_local = isinstance(experiment.jobs, LocalJobs)
    arguments = {
        "systems": [_system_setup(experiment, name, phase) for name in recipe.systems for phase in phases],
        "lm": _lm_setup(experiment),
        "ngpu": experiment.ngpu if is_local else 0,  # a login node has none
    }
    job = Job("configs", f"{_JOBS}:check_job", arguments, depends_on=arguments)
    if is_local:
        experiment.jobs.run([job], Needs("train"))
    else:
        with LocalJobs(experiment.folder, at_once=1) as here:
            here.run([job], Needs("train"))


def _training_job(
    experiment: Experiment, name: str, function: str, setup: dict[str, Any], inputs: list[Any], **arguments: Any
) -> Job:
    data = fingerprint(content(made_by("tokens", experiment.tokens)), experiment.recipe.tokens.type, *inputs)
    return Job(
        name=f"train/{name.replace('/', '.')}",
        function=f"{_JOBS}:{function}",
        arguments={
            "setup": setup,
            "data": data,
            "weights": experiment.weights(name),
            "token_dir": experiment.tokens,
            "token_type": experiment.recipe.tokens.type,
            **arguments,
        },
        depends_on=[setup["config"], setup["words"], data],
        outputs=[experiment.weights(name)],
    )


def train_lm(experiment: Experiment) -> None:
    setup = _lm_setup(experiment)
    if setup is None:
        log.info("  the recipe has no lm_config")
        return
    texts = [made_by("data", experiment.data(name) / "text") for name in (*experiment.training_sets, DEV)]
    more_text, needs = experiment.recipe.lm_text, experiment.needs("lm")
    job = _training_job(
        experiment,
        "lm",
        "lm_job",
        setup,
        [list(map(content, texts)), more_text and content(more_text)],
        ngpu=needs.gpus,
        train_texts=list(map(str, texts[:-1])),
        valid_text=texts[-1],
        more_text=more_text,
    )
    experiment.jobs.run([job], needs)


def _plan(experiment: Experiment) -> dict[str, _Training]:
    """By the folder that each trains in."""
    recipe, plan = experiment.recipe, {}
    pretraining_sets = [name for name in experiment.training_sets if name != TRAIN]
    for name, system in recipe.systems.items():
        after = system.init_from if system.init_from in recipe.systems else None
        if recipe.finetuning is not None and pretraining_sets:
            plan[f"{name}/{PRETRAIN}"] = _Training(name, pretraining_sets, after)
            plan[name] = _Training(name, [TRAIN], f"{name}/{PRETRAIN}", finetuning=True)
        else:
            plan[name] = _Training(name, experiment.training_sets, after)
    return plan


def _system_job(experiment: Experiment, name: str, training: _Training) -> Job:
    system = experiment.recipe.systems[training.system]
    manifests = [made_by("speed", experiment.manifest(each, system.speed_perturbation)) for each in training.sets]
    manifests.append(made_by("speed", experiment.manifest(DEV)))
    outside = outside_start(experiment.recipe, system)
    start = experiment.weights(training.after) if training.after else outside and outside / packed.WEIGHTS
    digests = [experiment.crops_digest(each) for each in (*training.sets, DEV)]
    crop = read_json(experiment.crops(TRAIN) / "settings.json")
    return _training_job(
        experiment,
        name,
        "system_job",
        _system_setup(experiment, training.system, training.finetuning),
        [list(map(content, manifests)), digests, crop, start and content(start)],
        ngpu=experiment.ngpu,
        train_manifest=list(map(str, manifests[:-1])),
        valid_manifest=[str(manifests[-1])],
        train_crops=[str(experiment.crops(each)) for each in training.sets],
        valid_crops=[str(experiment.crops(DEV))],
        start=start,
    )


def train_systems(experiment: Experiment) -> None:
    """Side by side, except that a training waits for the one it starts from."""
    waiting = _plan(experiment)
    while waiting:
        ready = [name for name, training in waiting.items() if training.after not in waiting]
        experiment.jobs.run([_system_job(experiment, name, waiting[name]) for name in ready], experiment.needs("train"))
        for name in ready:
            del waiting[name]
            for report in sorted((experiment.folder / name / "train").glob("too_short.*.txt")):
                if count := len(read_table(report)):
                    log.warning("  %d examples were too short for their text and were left out: %s", count, report)

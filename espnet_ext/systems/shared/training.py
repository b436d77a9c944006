"""The jobs that train networks, and what each depends on."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from espnet_ext.config import read_yaml
from espnet_ext.datadir.set_names import DEV, TRAIN
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.pipeline.jobs import Job, Needs, Step
from espnet_ext.pipeline.local import LocalJobs
from espnet_ext.pipeline.records import Records
from espnet_ext.pipeline.stages import NotMade
from espnet_ext.systems.shared.experiment import BaseExperiment, made_by
from espnet_ext.systems.shared.plugin_code import plugin_edits
from espnet_ext.tasks.effective_batch import what_is_learnt

log = logging.getLogger(__name__)


def _lm_setup(experiment: BaseExperiment) -> dict[str, Any] | None:
    path = experiment.recipe.lm_config
    return {"config": read_yaml(path), "words": experiment.lm_args, "origin": str(path)} if path else None


def check_setups(experiment: BaseExperiment, function: str, setups: list[dict[str, Any]]) -> None:
    """Has ``function`` build these networks and the LM, on this machine."""
    is_local = isinstance(experiment.jobs, LocalJobs)
    arguments = {
        "systems": setups,
        "lm": _lm_setup(experiment),
        "ngpu": experiment.ngpu if is_local else 0,  # a login node has none
    }
    job = Job("configs", function, arguments, depends_on=arguments)
    if is_local:
        experiment.jobs.run([job], Needs("train"))
    else:
        with LocalJobs(experiment.folder, at_once=1) as here:
            here.run([job], Needs("train"))


def training_job_name(training: str) -> str:
    return f"train/{training.replace('/', '.')}"


def _training_job(
    experiment: BaseExperiment, name: str, function: str, setup: dict[str, Any], inputs: list[Any], **arguments: Any
) -> Job:
    if edits := plugin_edits(experiment, setup["config"], setup["words"]):
        inputs = [*inputs, edits]
        arguments["plugin_edits"] = edits
    data = fingerprint(content(made_by("tokens", experiment.tokens)), experiment.recipe.tokens.type, *inputs)
    return Job(
        name=training_job_name(name),
        function=function,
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


def _lm_jobs(experiment: BaseExperiment) -> list[Job]:
    if (setup := _lm_setup(experiment)) is None:
        return []
    texts = [made_by("data", experiment.data(name) / "text") for name in (*experiment.training_sets, DEV)]
    more_text, needs = experiment.recipe.lm_text, experiment.needs("lm")
    job = _training_job(
        experiment,
        "lm",
        "espnet_ext.systems.shared.training_jobs:lm_job",
        setup,
        [list(map(content, texts)), more_text and content(more_text)],
        ngpu=needs.gpus,
        train_texts=list(map(str, texts[:-1])),
        valid_text=texts[-1],
        more_text=more_text,
    )
    return [job]


def outdated_lm(experiment: BaseExperiment) -> list[str]:
    return experiment.jobs.outdated(_lm_jobs(experiment))


def train_lm(experiment: BaseExperiment) -> None:
    if not experiment.recipe.lm_config:
        log.info("  the recipe has no lm_config")
        return
    experiment.jobs.start([Step(training_job_name("lm"), lambda: _lm_jobs(experiment)[0], experiment.needs("lm"))])


def training_step(
    experiment: BaseExperiment,
    name: str,
    plan: Callable[[], Job],
    after: Iterable[str | None],
    then: Callable[[], None],
) -> Step:
    """It waits for the trainings in ``after``, and for no others."""
    return Step(
        training_job_name(name),
        plan,
        experiment.needs("train"),
        [training_job_name(each) for each in after if each],
        then,
    )


def examples_of(experiment: BaseExperiment, sets: Sequence[str], perturbed: bool) -> tuple[list[Any], dict[str, Any]]:
    """What decides the examples of ``sets`` and of dev, and the arguments that give them to a task."""
    manifests = [made_by("speed", experiment.manifest(each, perturbed)) for each in sets]
    manifests.append(made_by("speed", experiment.manifest(DEV)))
    digests = [experiment.crops_digest(each) for each in (*sets, DEV)]
    crop = read_json(experiment.crops(TRAIN) / "settings.json")
    return [list(map(content, manifests)), digests, crop], {
        "train_manifest": list(map(str, manifests[:-1])),
        "valid_manifest": [str(manifests[-1])],
        "train_crops": [str(experiment.crops(each)) for each in sets],
        "valid_crops": [str(experiment.crops(DEV))],
    }


def network_job(
    experiment: BaseExperiment,
    name: str,
    function: str,
    setup: dict[str, Any],
    sets: Sequence[str],
    perturbed: bool,
    start: Path | None,
    more_inputs: Sequence[Any] = (),
    **more_arguments: Any,
) -> Job:
    """Trains on the crops of ``sets``, at the recipe's speeds if ``perturbed``, from the weights in ``start``."""
    inputs, examples = examples_of(experiment, sets, perturbed)
    inputs += [start and content(start), *more_inputs]
    arguments = {"ngpu": experiment.ngpu, **examples, "start": start, **more_arguments}
    return however_split(experiment, _training_job(experiment, name, function, setup, inputs, **arguments))


def _finished_alike(records: Records, setup: dict[str, Any]) -> dict[str, Any] | None:
    """The setup that the job finished with, if that differs from ``setup`` at most in how its updates are split."""
    if not (records.order.exists() and records.done.exists()):
        return None
    ordered = read_json(records.order)["arguments"]["setup"]
    before, now = (fingerprint(what_is_learnt(each["config"], each["words"])) for each in (ordered, setup))
    return ordered if before == now else None


def however_split(experiment: BaseExperiment, job: Job) -> Job:
    """A network that is trained stays so when only the batch on each GPU changes."""
    if ordered := _finished_alike(experiment.jobs.records(job), job.arguments["setup"]):
        earlier = replace(job, depends_on=[ordered["config"], ordered["words"], job.arguments["data"]])
        if experiment.jobs.is_done(earlier):
            return earlier
    return job


def outdated_training(
    experiment: BaseExperiment, name: str, setup: dict[str, Any], plan: Callable[[], Job]
) -> list[str]:
    """Where its inputs are gone, as crops that were deleted to save space, its settings are still compared."""
    try:
        return experiment.jobs.outdated([plan()])
    except NotMade:
        records = Records(experiment.folder, training_job_name(name))
        return [records.name] if records.order.exists() and not _finished_alike(records, setup) else []


def warn_of_left_out(experiment: BaseExperiment, name: str) -> None:
    for report in sorted((experiment.folder / name / "train").glob("too_short.*.txt")):
        if count := len(read_table(report)):
            log.warning("  %d examples were too short for their text and were left out: %s", count, report)

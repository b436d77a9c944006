"""Stage 7: tune each system's search on dev, then decode the test sets in shards."""

import logging
from collections.abc import Iterator
from itertools import batched, product
from typing import Any

from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import write_table
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.pipeline.jobs import Job
from espnet_ext.scoring.errors import score
from espnet_ext.scoring.transcripts import Transcript, write_transcripts
from espnet_ext.systems.shared.decoding import (
    check_crop_settings,
    digest_networks,
    lm_weights,
    read_decode_settings,
    search_candidates,
    warn_of_skipped_lm,
)
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.vsr.experiment import Experiment

log = logging.getLogger(__name__)

SHARD_CLIPS = 256
_JOBS = "espnet_ext.systems.vsr.decoding_jobs"
Shard = dict[str, Any]  # what shard_job writes


def _networks_digest(experiment: Experiment, system: str) -> str:
    weights = made_by("train", experiment.weights(system))
    return digest_networks(weights, lm_weights(experiment), made_by("tokens", experiment.tokens))


def read_tuning(experiment: Experiment, system: str) -> dict[str, Any]:
    """What was chosen on dev, provided that it was for today's networks."""
    tuning = read_json(made_by("decode", experiment.decoded(system) / "tuning.json"))
    if tuning["networks"] != _networks_digest(experiment, system):
        raise UserError(f"{system} or the LM has been trained since it was decoded. Run --stage decode.")
    return tuning


def _common_arguments(experiment: Experiment, system: str, name: str) -> dict[str, Any]:
    made_by("train", experiment.weights(system))
    check_crop_settings(experiment, system, name)
    lm = lm_weights(experiment)
    return {
        "networks": {
            "token_dir": str(experiment.tokens),
            "token_type": experiment.recipe.tokens.type,
            "weights": str(experiment.weights(system)),
            "lm_weights": lm and str(lm),
            "device": "cuda" if experiment.ngpu else "cpu",
        },
        "crops": experiment.crops(name),
        "batch_size": read_decode_settings(experiment).batch_size,
    }


def _shard_jobs(experiment: Experiment, system: str, name: str, searches: list[dict[str, Any]]) -> list[Job]:
    common = _common_arguments(experiment, system, name)
    inputs = [searches, _networks_digest(experiment, system), experiment.crops_digest(name)]
    jobs = []
    for number, ids in enumerate(batched([each.id for each in experiment.utterances(name)], SHARD_CLIPS), 1):
        shard = experiment.decoded(system) / name / f"{number}.json"
        jobs.append(
            Job(
                name=f"decode/{system}.{name}.{number}",
                function=f"{_JOBS}:shard_job",
                arguments={**common, "ids": ids, "searches": searches, "shard": shard},
                depends_on=[ids, *inputs],
                outputs=[shard],
            )
        )
    return jobs


def _transcripts(shards: list[Shard], search: int) -> dict[str, Transcript]:
    return {
        key: Transcript(text, None if confidences is None else tuple(confidences))
        for shard in shards
        for key, (text, confidences) in shard["searches"][search]["transcripts"].items()
    }


def _write_set(experiment: Experiment, system: str, name: str, shards: list[Shard], best: int, no_lm: int) -> None:
    """``best`` and ``no_lm`` are places among the shards' searches."""
    for search, with_lm in ((best, True), (no_lm, False)):
        write_transcripts(experiment.hypotheses(system, name, with_lm), _transcripts(shards, search))
    failures = {key: reason for shard in shards for key, reason in shard["failures"].items()}
    write_table(experiment.decoded(system) / name / "failures.txt", failures)
    video_s = sum(shard["video_s"] for shard in shards)
    factor = sum(shard["searches"][best]["decoding_s"] for shard in shards) / video_s if video_s else 0
    log.info("  %s, %s: real-time factor %.3f, %d clips without output", system, name, factor, len(failures))


def _tune(experiment: Experiment, system: str, tried: list[dict[str, Any]], shards: list[Shard]) -> None:
    references, unit = experiment.references(DEV), experiment.recipe.unit
    scores = [
        score(references, {key: each.text for key, each in _transcripts(shards, search).items()}, unit)
        for search in range(len(tried))
    ]
    ranked = sorted(range(len(tried)), key=lambda search: scores[search].errors)
    best, no_lm = ranked[0], next(search for search in ranked if not tried[search]["lm_weight"])
    tuning = {
        "chosen": {"best": tried[best], "no_lm": tried[no_lm]},
        "dev_error_rate": scores[best].error_rate,
        "networks": _networks_digest(experiment, system),
        "has_lm": lm_weights(experiment) is not None,
        "tried": [tried[search] | scores[search].as_row() for search in ranked],
    }
    path = experiment.decoded(system) / "tuning.json"
    before = read_json(path) if path.exists() else {}
    if any(before.get(key) != tuning[key] for key in ("chosen", "networks")):
        # Transcripts of another model or search must not outlive it, even for sets that this run leaves out.
        for old in experiment.decoded(system).glob("*/text*"):
            old.unlink()
    _write_set(experiment, system, DEV, shards, best, no_lm)
    write_json(path, tuning)


def _run[Key](experiment: Experiment, plan: dict[Key, list[Job]]) -> Iterator[tuple[Key, list[Shard]]]:
    experiment.jobs.run([job for jobs in plan.values() for job in jobs], experiment.needs("decode"))
    for key, jobs in plan.items():
        yield key, [read_json(job.outputs[0]) for job in jobs]


def _tried(experiment: Experiment) -> list[dict[str, Any]]:
    return [settings.model_dump() for settings in search_candidates(experiment)]


def _set_jobs(experiment: Experiment, system: str, name: str) -> list[Job]:
    if name == DEV:
        return _shard_jobs(experiment, system, DEV, _tried(experiment))
    chosen = read_tuning(experiment, system)["chosen"]
    searches = [chosen["best"], chosen["no_lm"]] if chosen["best"]["lm_weight"] else [chosen["best"]]
    return _shard_jobs(experiment, system, name, searches)


def outdated_transcripts(experiment: Experiment) -> list[str]:
    """The first only: if that is dev, the other sets have no search to be compared with."""
    for system, name in product(experiment.recipe.systems, experiment.held_out_sets):
        is_decoded = experiment.hypotheses(system, name).exists()
        if is_decoded and experiment.jobs.outdated(_set_jobs(experiment, system, name)):
            return [f"{system}/decode/{name}"]
    return []


def decode(experiment: Experiment) -> None:
    warn_of_skipped_lm(experiment)
    systems, tried = experiment.recipe.systems, _tried(experiment)
    for system, shards in _run(experiment, {each: _set_jobs(experiment, each, DEV) for each in systems}):
        _tune(experiment, system, tried, shards)
    plan = {(system, name): _set_jobs(experiment, system, name) for system in systems for name in experiment.test_sets}
    for (system, name), shards in _run(experiment, plan):
        _write_set(experiment, system, name, shards, best=0, no_lm=-1)

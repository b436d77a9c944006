"""Stages 6 to 9: stand-ins for released models, and the phases of training."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from espnet_ext.config import read_yaml
from espnet_ext.datadir.set_names import TRAIN
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.inference import packed
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.lips.store import CropStore
from espnet_ext.pipeline.fingerprint import content, fingerprint
from espnet_ext.pipeline.jobs import Job, Needs
from espnet_ext.pipeline.stages import Stage
from espnet_ext.systems.shared.conditions import refuse_keys, training_noise_digest
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.shared.plugin_code import installed_plugins, plugin_edits
from espnet_ext.systems.shared.preparation import make_tokens, outdated_tokens
from espnet_ext.systems.shared.training import (
    check_setups,
    examples_of,
    however_split,
    network_job,
    outdated_training,
    training_job_name,
    training_step,
)
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.models import (
    RANDOM_WHISPER,
    STAGE_OF,
    VIDEO_ENCODER,
    locate_whisper,
    model_folder,
    whisper_digest,
)
from espnet_ext.systems.whisper.systems import LIPS, UNTUNED
from espnet_ext.text.tokens import Tokens
from espnet_ext.text.whisper_tokens import WhisperTokens

log = logging.getLogger(__name__)

_JOBS = "espnet_ext.systems.whisper.training_jobs"
_WITHOUT_LIPS = "without lips, dual_lips and blank_video"
_SET_BY_RECIPE = {"init_from": "--init_from", "video_encoder": "--video_encoder", "language": "--language"}


def _setup(experiment: Experiment, phase: str) -> dict[str, Any]:
    recipe = experiment.recipe
    origin = f"{recipe.asr_config} (phase {phase}{', with --asr_args' if experiment.asr_args else ''})"
    return {"config": recipe.phase_config(phase), "words": experiment.asr_args, "origin": origin}


def _trains_lips(experiment: Experiment) -> bool:
    return any(STAGE_OF[phase] == LIPS for phase in experiment.phases)


def _trains_video_encoder(experiment: Experiment) -> bool:
    recipe = experiment.recipe
    return _trains_lips(experiment) and bool(recipe.video_encoder_config) and not recipe.video_encoder


def _encoder_setup(experiment: Experiment) -> dict[str, Any]:
    path = experiment.recipe.video_encoder_config
    assert path
    return {"config": read_yaml(path), "words": [], "origin": str(path)}


def _outside_start(experiment: Experiment) -> Path | None:
    recipe = experiment.recipe
    source = str(recipe.init_from or recipe.whisper)
    return locate_whisper(source) if source else None


def _video_encoder(experiment: Experiment) -> Path | None:
    """None if the model that training starts from brings its own."""
    if _trains_video_encoder(experiment):
        return made_by("standins", experiment.packed(VIDEO_ENCODER))
    folder, start = experiment.recipe.video_encoder, _outside_start(experiment)
    if start and (start / packed.DESCRIPTION).exists() and packed.read_whisper(start).crop:
        log.info("  the lips are read by the video encoder in %s", start)
        return None
    if folder is None or not folder.exists():
        raise UserError(
            f"The lips need a video encoder{f', and {folder.resolve()} is missing' if folder else ''}. Run an avsr1 "
            "or vsr1 recipe to its end, or convert AV-HuBERT with 'avsr convert', and give the result, such as "
            f"exp/best, as --video_encoder. Or choose --systems {_WITHOUT_LIPS}."
        )
    packed.read_start(folder)
    return folder


def check_configs(experiment: Experiment) -> None:
    """Find what training needs now, and not after hours of cropping."""
    if _trains_lips(experiment):
        if not any(each.video for each in experiment.utterances(TRAIN)):
            raise UserError(f"The train set has no video.scp. Add one, or choose --systems {_WITHOUT_LIPS}.")
        if not _trains_video_encoder(experiment):
            _video_encoder(experiment)
    if start := _outside_start(experiment):
        WhisperTokens.read(start).start(experiment.recipe.language)
    setups = [_setup(experiment, phase) for phase in experiment.phases]
    for setup in setups:
        refuse_keys(setup, _SET_BY_RECIPE)
    if _trains_video_encoder(experiment):
        setups.append(_encoder_setup(experiment) | {"is_lip_reader": True})
    if setups:
        check_setups(experiment, f"{_JOBS}:check_job", setups)


def _random_whisper_jobs(experiment: Experiment) -> list[Job]:
    recipe = experiment.recipe
    if not (experiment.uses_random_whisper and recipe.random_whisper):
        return []
    texts = [made_by("data", experiment.data(name) / "text") for name in experiment.training_sets]
    settings = recipe.random_whisper.model_dump() | {"seed": recipe.seed}
    folder = experiment.folder / RANDOM_WHISPER
    job = Job(
        RANDOM_WHISPER,
        f"{_JOBS}:random_whisper_job",
        settings | {"texts": list(map(str, texts)), "folder": folder},
        depends_on=[settings, list(map(content, texts))],
        outputs=[folder],
    )
    return [job]


def _video_encoder_job(experiment: Experiment) -> Job:
    function, setup = "espnet_ext.systems.vsr.training_jobs:system_job", _encoder_setup(experiment)
    return network_job(experiment, VIDEO_ENCODER, function, setup, experiment.training_sets, perturbed=True, start=None)


def outdated_stand_ins(experiment: Experiment) -> Iterator[str]:
    yield from experiment.jobs.outdated(_random_whisper_jobs(experiment))
    if _trains_video_encoder(experiment):
        yield from outdated_tokens(experiment)
        yield from experiment.jobs.outdated([_video_encoder_job(experiment)])


def make_stand_ins(experiment: Experiment) -> None:
    experiment.jobs.run(_random_whisper_jobs(experiment), Needs("crop"))
    if _trains_video_encoder(experiment):
        _train_video_encoder(experiment)
    elif not experiment.uses_random_whisper:
        log.info("  the recipe does not need it")


def _train_video_encoder(experiment: Experiment) -> None:
    _check_lips(experiment, most_lost_share=0)
    make_tokens(experiment)
    plan, pack = partial(_video_encoder_job, experiment), partial(_pack_video_encoder, experiment)
    experiment.jobs.start([training_step(experiment, VIDEO_ENCODER, plan, after=[], then=pack)])


def _pack_video_encoder(experiment: Experiment) -> None:
    weights, tokens = experiment.weights(VIDEO_ENCODER), Tokens.load(experiment.tokens, experiment.recipe.tokens.type)
    crop = read_json(weights.with_name("crop.json"))
    description = packed.Description(crop=crop, token_type=tokens.type, search=SearchSettings())
    packed.pack(experiment.packed(VIDEO_ENCODER), description, tokens, weights, experiment.weights("lm"))


def _check_lips(experiment: Experiment, most_lost_share: float) -> None:
    """The crop stage keeps a clip without a face, for its sound."""
    store = CropStore(*map(experiment.crops, experiment.training_sets))
    if (lost := sum(not store.has_lips(key) for key in store.frame_counts)) > most_lost_share * len(store.frame_counts):
        raise UserError(
            f"{lost} of {len(store.frame_counts)} training clips gave no lips, too many to train on them: see "
            f"{experiment.crops(TRAIN) / 'notes.txt'}. Repair them, or choose --systems {_WITHOUT_LIPS}."
        )


def _encoder_edits(experiment: Experiment, encoder: Path | None) -> dict[str, str]:
    if not (encoder and installed_plugins()):
        return {}
    from espnet_ext.tasks.tensor_file import open_tensors  # it imports torch

    with open_tensors(encoder / packed.WEIGHTS) as (_, about):
        return plugin_edits(experiment, about["architecture"])


def _job(experiment: Experiment, phase: str) -> Job:
    recipe, setup = experiment.recipe, _setup(experiment, phase)
    earlier = recipe.starts_from(phase)
    start = (None if earlier else _outside_start(experiment)) or model_folder(experiment, earlier or UNTUNED)
    encoder = _video_encoder(experiment) if STAGE_OF[phase] == LIPS else None
    inputs, examples = examples_of(experiment, experiment.training_sets, perturbed=True)
    data = fingerprint(
        inputs,
        whisper_digest(experiment, start),
        encoder and content(encoder / packed.WEIGHTS),
        recipe.language,
        training_noise_digest(recipe),
        *filter(None, [plugin_edits(experiment, setup["config"], setup["words"]), _encoder_edits(experiment, encoder)]),
    )
    job = Job(
        name=training_job_name(phase),
        function=f"{_JOBS}:phase_job",
        arguments={
            "setup": setup,
            "data": data,
            "packed": experiment.packed(phase),
            "ngpu": experiment.ngpu,
            "init_from": start,
            "video_encoder": encoder,
            "language": recipe.language,
            # Epochs are chosen in the noise of training, so that other test noise retrains nothing.
            "train_noise": recipe.train_noise,
            "valid_noise": recipe.train_noise,
            **examples,
        },
        depends_on=[setup["config"], setup["words"], data],
        outputs=[experiment.packed(phase)],
    )
    return however_split(experiment, job)


def _phases(stage: str, experiment: Experiment) -> list[str]:
    return [phase for phase in experiment.phases if STAGE_OF[phase] == stage]


def _outdated(stage: str, experiment: Experiment) -> Iterator[str]:
    for phase in _phases(stage, experiment):
        if experiment.packed(phase).exists():
            yield from outdated_training(experiment, phase, _setup(experiment, phase), partial(_job, experiment, phase))


def train_stage(stage: str, experiment: Experiment) -> None:
    """The stage's phases, side by side."""
    phases = _phases(stage, experiment)
    if not phases:
        log.info("  the recipe does not need it")
        return
    if stage == LIPS:
        _check_lips(experiment, experiment.recipe.max_rejected_share)
    experiment.jobs.start(
        training_step(
            experiment,
            phase,
            partial(_job, experiment, phase),
            after=[experiment.recipe.starts_from(phase), VIDEO_ENCODER if stage == LIPS else None],
            then=partial(_warn_of_left_out, experiment, phase),
        )
        for phase in phases
    )


def _warn_of_left_out(experiment: Experiment, phase: str) -> None:
    for report in sorted((experiment.folder / phase / "train").glob("too_long.*.txt")):
        if count := len(read_table(report)):
            log.warning("  %d examples were too long or silent, and were left out: %s", count, report)


def training_stage(number: int, name: str, summary: str) -> Stage[Experiment]:
    return Stage(number, name, summary, partial(train_stage, name), partial(_outdated, name), overlaps=True)

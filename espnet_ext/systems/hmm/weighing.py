"""Stage 10: for each model with a dynamic system, the estimate of the streams' reliability.

It learns from damaged copies of dev, since on the training clips the mixtures fit better than they ever will again.
The noise is the training noise, or dev's own babble: never that of the tests.
"""

from pathlib import Path
from typing import Any

from espnet_ext.augment.distorted_set import Design
from espnet_ext.augment.distortion import Distortion
from espnet_ext.datadir.set_names import DEV
from espnet_ext.errors import UserError
from espnet_ext.hmm.alignment import force
from espnet_ext.hmm.decoder import stream_scores
from espnet_ext.hmm.features import STEPS_PER_FRAME, STREAMS, FeatureSettings
from espnet_ext.hmm.reliability import LabelledSteps, WeightEstimator, have_both
from espnet_ext.hmm.storage import read_model, write_estimator
from espnet_ext.media.clock import FPS
from espnet_ext.pipeline.fingerprint import content
from espnet_ext.pipeline.jobs import Job
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.observing import Observer
from espnet_ext.systems.hmm.systems import BASELINE
from espnet_ext.systems.hmm.training import current_models
from espnet_ext.systems.hmm.words import LEXICON, lexicon_for_aligning, words_of
from espnet_ext.systems.shared.conditions import training_noise_digest

_MOST_FRAMES = 10 * 60 * FPS  # of dev, which is plenty for 32 numbers
_SEED = -1  # apart from those of the test sets


def fit_job(
    files: dict[str, str],
    texts: dict[str, str],
    settings: dict[str, Any],
    distortions: list[dict[str, Any]],
    noise: str | None,
    audio_weight: float,
    out: str,
    is_spelled: bool,
) -> None:
    model, baseline = read_model(Path(files["model"])), read_model(Path(files["baseline"]))
    lexicon = lexicon_for_aligning(Path(files["lexicon"]), texts.values(), is_spelled)
    observer = Observer(
        files["crops"], list(texts), FeatureSettings(**settings), STREAMS, (noise, "dev") if noise else None
    )
    frames = sum(observer.store.frame_counts.get(clip, 0) for clip in texts)
    spread = max(1, round(frames / _MOST_FRAMES))
    every = LabelledSteps.stride(len(distortions) * STEPS_PER_FRAME * frames // spread, model.tree.state_count)
    designs = [Design.of([Distortion(**each)], _SEED, [1], observer.sources) for each in distortions]
    lessons = []
    for clip in list(texts)[::spread]:
        words, clean = words_of(lexicon, texts[clip]), observer.observe(clip)
        if words is None or len(clean) < 2 or not (path := force(baseline, lexicon, words, clean, audio_weight)):
            continue
        for draw, design in enumerate(designs):
            if len(damaged := observer.observe(clip, design.corruptions(clip, draw, observer.sources))) == 2:
                lessons.append(
                    LabelledSteps.of(stream_scores(model, damaged), have_both(damaged), path.states(), every)
                )
    if not lessons:
        raise UserError(
            "No dev clip has sound, a face and only words of the lexicon, so reliability cannot be learnt. "
            "Add such clips, or leave out the systems that end in _dynamic."
        )
    write_estimator(Path(out), WeightEstimator.fit(lessons))


def _plan(experiment: Experiment) -> dict[str, Job]:
    names = list(dict.fromkeys(each.model for each in experiment.systems if each.reading == "av_dynamic"))
    digests, noise = current_models(experiment, [BASELINE, *names]), experiment.recipe.train_noise
    work = {
        "texts": experiment.references(DEV),
        "settings": experiment.settings.features.model_dump(mode="json"),
        "distortions": [
            each.model_dump(mode="json", exclude_unset=True) for each in experiment.decode_settings.lessons
        ],
        "audio_weight": experiment.settings.ml.audio_weight,
        "is_spelled": experiment.recipe.lexicon is None,
    }
    files = {
        "crops": experiment.crops(DEV),
        "baseline": experiment.model(BASELINE),
        "lexicon": experiment.words / LEXICON,
    }
    inputs = [work, experiment.crops_digest(DEV), content(files["lexicon"]), training_noise_digest(experiment.recipe)]
    return {
        name: Job(
            f"weigh/{name}",
            f"{__name__}:fit_job",
            work
            | {"files": {key: str(path) for key, path in (files | {"model": experiment.model(name)}).items()}}
            | {"noise": noise, "out": experiment.estimator(name)},
            depends_on=[inputs, digests[BASELINE], digests[name]],
            outputs=[experiment.estimator(name)],
        )
        for name in names
    }


def current_estimators(experiment: Experiment) -> dict[str, str]:
    """The fingerprint of each model's, provided that it is up to date."""
    jobs = _plan(experiment)
    if stale := [name for name, job in jobs.items() if not experiment.jobs.is_done(job)]:
        raise UserError(f"The estimate of reliability of {stale[0]} is missing or out of date. Run --stage weigh.")
    return {name: content(experiment.estimator(name)) for name in jobs}


def fit_estimators(experiment: Experiment) -> None:
    experiment.jobs.run(list(_plan(experiment).values()), experiment.needs("decode"))

"""Where each model of a run is, and a digest of its weights."""

from functools import cache
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.files import read_json, write_json
from espnet_ext.inference import packed, zoo
from espnet_ext.nets.whisper.folders import weight_files
from espnet_ext.pipeline.fingerprint import content, fingerprint, size_and_time
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.systems import AUDIO, BLANK_VIDEO, DUAL_LIPS, LIPS, LIPS_SLIDES, SLIDES, UNTUNED

RANDOM_WHISPER, VIDEO_ENCODER = "random_whisper", "video_encoder"
STAGE_OF = {AUDIO: "audio", LIPS: "lips", DUAL_LIPS: "lips", BLANK_VIDEO: "lips", SLIDES: "terms", LIPS_SLIDES: "terms"}


@cache
def locate_whisper(source: str) -> Path:
    """Fetched here, once, since a cluster's nodes may have no network."""
    folder = zoo.locate_any(source).absolute()
    if (task := packed.task_of(folder)) != "whisper":
        advice = (
            "Give one such as openai/whisper-small."
            if task == "hmm"
            else "To read lips with it, give it as --video_encoder."
        )
        raise UserError(f"{source} is not a Whisper. {advice}")
    return folder


def model_folder(experiment: Experiment, model: str) -> Path:
    if model != UNTUNED:
        return made_by(STAGE_OF[model], experiment.packed(model))
    if experiment.uses_random_whisper:
        return made_by("standins", experiment.folder / RANDOM_WHISPER)
    return locate_whisper(experiment.recipe.whisper)


def whisper_digest(experiment: Experiment, folder: Path) -> str:
    is_packed = (folder / packed.DESCRIPTION).exists()
    files = [folder / packed.WHISPER_WEIGHTS] if is_packed else weight_files(folder)
    return fingerprint([_remembered_content(experiment, file) for file in files])


def _remembered_content(experiment: Experiment, file: Path) -> str:
    """A run with large-v2 has five files of 6 GB, and every stage asks about them."""
    memo = experiment.folder / ".jobs" / "digests.json"
    known, stamp = read_json(memo) if memo.exists() else {}, fingerprint(file, size_and_time(file))
    if stamp not in known:
        write_json(memo, known := known | {stamp: content(file)})
    return known[stamp]

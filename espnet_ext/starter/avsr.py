"""An avsr1 recipe for the user's own data folders."""

import logging
from pathlib import Path
from typing import Any

from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import ClipError, UserError
from espnet_ext.files import read_text
from espnet_ext.media.container import open_recording
from espnet_ext.media.tracks import tracks_by_preference
from espnet_ext.starter.own_data import Size, format_config, network_config, training_set, with_corpus
from espnet_ext.starter.shipped import EGS, configs, scripts

log = logging.getLogger(__name__)

_TEMPLATE = EGS / "TEMPLATE/avsr1"
_PAPER: dict[str, Any] = {"asr_config": "train_base.yaml", "keep_tokens": True, "speeds": [1.0]}
_PROBED_VIDEOS = 10


def _lacks_sound(utterance: Utterance) -> bool:
    """A video that cannot be read is for the crop stage to list."""
    if utterance.audio or not utterance.video:
        return False
    try:
        with open_recording(utterance.video) as container:
            return not tracks_by_preference(container)
    except ClipError:
        return False


def recipe_for(data: Path, folder: Path, size: Size, mouth: bool) -> dict[str, str]:
    """Each file's text, by its path in ``folder``."""
    train = training_set(data)
    if all(map(_lacks_sound, train[:: max(1, len(train) // _PROBED_VIDEOS)])):
        raise UserError(
            f"The videos of {data / 'train'} have no audio track, and it has no wav.scp. "
            "Give each set a wav.scp, or read the lips alone with --task vsr1."
        )
    config = network_config(data, train, size, mouth) | {"conditions": ["clean", "babble_0db", "eta70_mu80"]}
    if size == "cpu":
        files = {f"conf/{name}": read_text(EGS / "grid/avsr1/conf" / name) for name in ("train.yaml", "decode.yaml")}
    else:
        files, config = configs(_TEMPLATE), config | _PAPER
        log.info("AV-HuBERT Base needs GPUs, and a converted checkpoint as run.sh's --init_from.")
    files |= scripts(_TEMPLATE) | {"conf/recipe.yaml": format_config(config)}
    # That reader takes the sound from the videos where there is no wav.scp, as after 'avsr import'.
    files["run.sh"] = files["run.sh"].replace('"$0" folders ', '"$0" stream_folders ')
    return with_corpus(files, data, folder)

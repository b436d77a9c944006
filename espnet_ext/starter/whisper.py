"""A whisper1 recipe for the user's own data folders."""

import logging
from pathlib import Path
from typing import Any

from espnet_ext.datadir.folder import find_folders, read_folder
from espnet_ext.errors import UserError
from espnet_ext.starter.own_data import Size, format_config, shows_mouths, with_corpus
from espnet_ext.starter.shipped import EGS, configs, scripts
from espnet_ext.text.language import language_of

log = logging.getLogger(__name__)

_TEMPLATE = EGS / "TEMPLATE/whisper1"
_WHISPERS = {"cpu": "openai/whisper-small", "paper": "openai/whisper-large-v2"}
_REMARK = """
# It trains nothing until the systems include audio, slides+ocr, or lips, dual_lips and blank_video.
# The last three need a video_encoder: the folder of a packed avsr1 or vsr1 model, or of a converted AV-HuBERT."""


def recipe_for(data: Path, folder: Path, size: Size, mouth: bool, language: str | None) -> dict[str, str]:
    """Each file's text, by its path in ``folder``."""
    if not (folders := find_folders(data)):
        raise UserError(f"{data} holds no data folder. --data needs a folder with one for each set, such as test.")
    utterances = [each for path in folders.values() for each in read_folder(path, allow_pipes=True, needs_video=False)]
    texts = [each.text for each in utterances if each.text]
    if not language and not (texts and language_of(texts) == "zh"):  # an alphabet does not tell the language
        raise UserError("Give the language of the speech with --language, as Whisper's code for it: en, zh, de...")
    has_slides = any(each.slide for each in utterances)
    config: dict[str, Any] = {
        "language": language or "zh",
        "whisper": _WHISPERS[size],
        "crop": {"source": "mouth" if shows_mouths(data, mouth) else "face"},
        "asr_config": "train.yaml",
        "inference_config": "decode.yaml",
        "systems": ["whisper", *["whisper+ocr", "whisper+ocr+bias", "whisper+ocr+bias+wrong"] * has_slides],
    }
    log.info("%s in %s, systems %s.", config["whisper"], config["language"], ", ".join(config["systems"]))
    recipe = format_config(config, _REMARK)
    return with_corpus(scripts(_TEMPLATE), data, folder) | configs(_TEMPLATE) | {"conf/recipe.yaml": recipe}

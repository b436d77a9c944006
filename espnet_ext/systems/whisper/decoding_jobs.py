"""The inner loop of the decode stage."""

import logging
from functools import lru_cache
from pathlib import Path
from typing import Any

from espnet_ext.inference.model import Context
from espnet_ext.inference.settings import WhisperSearch
from espnet_ext.inference.whisper.model import WhisperModel
from espnet_ext.systems.shared.shards import Found, Task
from espnet_ext.systems.whisper.set_slides import ShownSlide


@lru_cache(maxsize=1)  # a process takes one shard after another
def _load(folder: str, _digest: str, device: str, precision: str) -> WhisperModel:
    return WhisperModel.load(Path(folder), device, {"precision": precision})


def decode(task: Task, model: tuple[str, str, str], language: str, settings: dict[str, Any], batch_size: int) -> Found:
    def how(trial: dict[str, Any]) -> tuple[WhisperSearch, Context]:
        shown = ShownSlide(**trial)
        search = WhisperSearch(**settings, slide_use=shown.use, lines_are_terms=shown.lines_are_terms)
        return search, Context(language, shown.texts if shown.use else None)

    logging.getLogger(WhisperModel.__module__).setLevel(logging.DEBUG)  # the job's log shows each prompt
    return task.decode(_load(*model, settings["precision"]), how, batch_size)

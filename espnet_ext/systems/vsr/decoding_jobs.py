"""The inner loop of the decode stage."""

from typing import Any

from espnet_ext.inference.model import Context
from espnet_ext.inference.networks import LipReaderModel
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.systems.shared.networks import load_trainings
from espnet_ext.systems.shared.shards import Found, Task


def decode(task: Task, model: dict[str, Any], batch_size: int) -> Found:
    (loaded,) = load_trainings(LipReaderModel, model).values()
    return task.decode(loaded, lambda trial: (SearchSettings(**trial), Context()), batch_size)

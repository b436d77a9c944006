"""What a recipe does with a set, by its name."""

import re

TRAIN, PRETRAIN, DEV, TEST = "train", "pretrain", "dev", "test"
_EXTRA = re.compile(r"extra\d+")


def is_extra(name: str) -> bool:
    return bool(_EXTRA.fullmatch(name))


def is_for_training(name: str) -> bool:
    return name in (TRAIN, PRETRAIN) or is_extra(name)

"""A module or a folder for each corpus, from its own layout to utterances."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from espnet_ext.errors import UserError


def find_corpus(name: str) -> ModuleType:
    """The module that a run.sh names: one of ours, real or generated, or an installed one by its dotted name."""
    if "." in name:
        return import_module(name)
    for package in (__name__, f"{__name__}.generated"):
        if find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
    raise UserError(f"There is no corpus {name}. In run.sh, give a module of another package by its dotted name.")

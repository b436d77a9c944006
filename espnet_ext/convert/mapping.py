"""Moving a checkpoint's weights into one of our networks, with every key accounted for."""

import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from espnet2.tasks.abs_task import AbsTask

from espnet_ext.convert.checkpoint import Checkpoint
from espnet_ext.errors import UserError, name_some
from espnet_ext.inference import packed
from espnet_ext.tasks.arguments import blaming, parse_arguments
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.tokens import Tokens


@dataclass(frozen=True)
class Account:
    mapped: int  # how many of the checkpoint's weights
    dropped: dict[str, list[str]]  # by the reason
    tokens: Tokens | None
    result: str  # ends the sentence "Wrote FOLDER, ..."


def expected_weights(
    task: type[AbsTask], architecture: dict[str, Any], symbols: Sequence[str], origin: Path
) -> dict[str, torch.Tensor]:
    """Names, shapes and types, with no memory behind them."""
    args = parse_arguments(task, {**architecture, "token_list": list(symbols)}, [], str(origin))
    with blaming(f"{origin} has sizes that make no network"), torch.device("meta"):
        return task.build_model(args).state_dict()


def take_weights(
    checkpoint: Checkpoint,
    expected: dict[str, torch.Tensor],
    released_name: Callable[[str], str],
    dropped: Collection[str],
) -> dict[str, torch.Tensor]:
    """By our names. Any weight that is neither taken nor ``dropped`` is refused, by the checkpoint's name for it."""
    found, wanted = checkpoint.tensors, {released_name(name): weight for name, weight in expected.items()}
    shared = wanted.keys() & found.keys()
    problems = {
        "has the unknown weights": found.keys() - shared - set(dropped),
        "lacks the weights": wanted.keys() - shared,
        "has another shape for": {
            f"{name} ({tuple(found[name].shape)}, not {tuple(wanted[name].shape)})"
            for name in shared
            if found[name].shape != wanted[name].shape
        },
    }
    if said := [f"{problem} {name_some(sorted(names))}" for problem, names in problems.items() if names]:
        raise UserError(f"{checkpoint.path} {'; it '.join(said)}. Only the releases' own network can be converted.")
    if broken := sorted(name for name in shared if not found[name].isfinite().all()):
        raise UserError(f"{checkpoint.path} has NaN or infinite values in {name_some(broken)}. Give another epoch's.")
    return {name: found[released_name(name)].detach().to(weight.dtype) for name, weight in expected.items()}


def write_packed(folder: Path, description: packed.Description, tokens: Tokens, weights: Weights) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial.", dir=folder.parent) as scratch:  # /tmp may lack a gigabyte
        path = Path(scratch) / packed.WEIGHTS
        weights.write(path)
        packed.pack(folder, description, tokens, path, path.with_name(packed.LM_WEIGHTS))

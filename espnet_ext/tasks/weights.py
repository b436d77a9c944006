"""A trained network in one safetensors file: its parameters, its architecture, and what it was trained on."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from espnet2.tasks.abs_task import AbsTask
from safetensors.torch import save

from espnet_ext.errors import UserError, name_some
from espnet_ext.files import replacing
from espnet_ext.tasks.arguments import blaming, parse_arguments
from espnet_ext.tasks.tensor_file import as_metadata, check_fit, open_tensors
from espnet_ext.text.tokens import Tokens

_PARTS = ("model", "frontend", "specaug", "normalize", "preencoder", "encoder", "postencoder", "decoder", "lm")
_ARCHITECTURE_KEYS = (*_PARTS, *(f"{part}_conf" for part in _PARTS), "ctc_conf", "view_conf")


def architecture_of(args: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key, value in vars(args).items() if key in _ARCHITECTURE_KEYS}


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, torch.Tensor]
    architecture: dict[str, Any]  # the keys of the training config that build the network
    tokens_digest: str
    origin: Path

    @classmethod
    def from_training(cls, checkpoint: Path, args: argparse.Namespace, tokens: Tokens) -> Self:
        tensors = torch.load(checkpoint, map_location="cpu", weights_only=True)
        return cls(tensors, architecture_of(args), tokens.digest, checkpoint)

    @classmethod
    def read(cls, path: Path) -> Self:
        with open_tensors(path) as (file, about):
            return cls(file.get_tensors(), about["architecture"], about["tokens"], path)

    def write(self, path: Path) -> None:
        about = {"architecture": self.architecture, "tokens": self.tokens_digest}
        tensors = {name: tensor.contiguous().clone() for name, tensor in self.tensors.items()}
        with replacing(path) as scratch:
            scratch.write_bytes(save(tensors, as_metadata(about)))

    def build(self, task: type[AbsTask], tokens: Tokens) -> Any:
        """The network, in evaluation mode. ESPnet's own loader would accept missing weights and other tokens."""
        if self.tokens_digest != tokens.digest:
            raise UserError(
                f"{self.origin} was trained with other tokens, or the same in another order. "
                "Restore the token list that it was trained with, or train it again."
            )
        if unknown := self.architecture.keys() - set(_ARCHITECTURE_KEYS):
            raise UserError(f"{self.origin}: unknown key {name_some(sorted(unknown))}.")
        config = {**self.architecture, "token_list": list(tokens.symbols)}
        args = parse_arguments(task, config, [], str(self.origin))
        with blaming(str(self.origin)):
            network = task.build_model(args)
        check_fit(self.tensors, network.state_dict(), self.origin)
        network.load_state_dict(self.tensors)
        return network.eval()

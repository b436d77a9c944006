"""The losses that ``model_conf.losses`` names, from the entry-point group ``espnet_ext.loss``."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, RootModel

from espnet_ext.config import parse_settings
from espnet_ext.errors import UserError

Terms = dict[str, tuple[float, torch.Tensor]]  # weighted losses, by the name that the log gives them


class _Loss(BaseModel):
    """The other keys are the plugin's own."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    weight: NonNegativeFloat


class _Losses(RootModel[dict[str, _Loss | None]]):
    """A phase or a system drops a loss by setting it to null."""


class PluginLosses(torch.nn.Module):
    def __init__(self, config: Mapping[str, Any], encoder_output_size: int, vocab_size: int) -> None:
        super().__init__()
        self.weights: dict[str, float] = {}
        for name, loss in parse_settings(_Losses, config, "model_conf.losses").root.items():
            if loss is None:
                continue
            installed = {entry.name.lower(): entry for entry in entry_points(group="espnet_ext.loss")}
            if name.lower() not in installed:
                others = ", ".join(sorted(installed)) or "none"
                raise UserError(f"No installed plugin has the loss {name} (they have {others}). Install its package.")
            kind, own = installed[name.lower()].load(), loss.model_extra or {}
            key = f"aux_{name.lower().replace('.', '_')}"  # apart from the model's own losses and torch's attributes
            self.add_module(key, kind(encoder_output_size=encoder_output_size, vocab_size=vocab_size, **own))
            self.weights[key] = loss.weight

    def forward(
        self, encoded: torch.Tensor, lengths: torch.Tensor, text: torch.Tensor, text_lengths: torch.Tensor
    ) -> Terms:
        terms = {}
        for key, weight in self.weights.items():
            loss = self.get_submodule(key)
            value = loss(encoded, lengths, text[:, : text_lengths.max()], text_lengths)
            if not (isinstance(value, torch.Tensor) and value.numel() == 1):
                raise UserError(f"The loss {type(loss).__name__} must return a tensor of one value, the batch's mean.")
            terms[f"loss_{key}"] = weight, value.reshape(())
        return terms

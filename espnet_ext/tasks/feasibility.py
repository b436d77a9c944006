"""Finds, before training, the examples whose text CTC cannot fit into their frames."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from espnet_ext.augment.curriculum import Example
from espnet_ext.datadir.tables import write_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.models.ctc_lengths import EncodedLengths, frames_needed
from espnet_ext.models.lip_reader import LipReader
from espnet_ext.text.tokens import Tokens

# Past this share the config or the corpus is at fault, not a few clips.
MAX_LEFT_OUT_SHARE = 0.2


def leave_out(
    examples: Sequence[Example], reasons: Mapping[str, str], report: Path | None, fault: str, advice: str
) -> list[Example]:
    """The examples whose ids have no reason. The others are logged and listed in ``report``."""
    if report:
        write_table(report, reasons)
    summary = f"{len(reasons)} of {len(examples)} {fault} ({name_some(reasons)}; all are in {report})."
    if len(reasons) > MAX_LEFT_OUT_SHARE * len(examples):
        raise UserError(f"{summary} {advice}")
    if reasons:
        logging.warning("%s They are left out of the loss.", summary)
    return [example for example in examples if example.id not in reasons]


class CtcCheck:
    def __init__(self, model: LipReader, tokens: Tokens) -> None:
        self._available = cache(EncodedLengths.measure(model))
        self._tokens = tokens
        self._uses_ctc = model.ctc is not None or model.frontend_ctc is not None

    def _needed(self, example: Example) -> int:
        return frames_needed(self._tokens.encode(example.text)) if self._uses_ctc else 1

    def fits(self, example: Example) -> bool:
        return self._available(example.frames) >= self._needed(example)

    def keep_feasible(self, examples: Sequence[Example], name: str, report: Path | None) -> list[Example]:
        too_short = {
            example.id: f"needs {self._needed(example)} encoder frames, has {self._available(example.frames)}"
            for example in examples
            if not self.fits(example)
        }
        fault = f"{name} examples have too few frames for their CTC target"
        advice = "Subsample less in time (time_strides, input_layer) or use longer tokens."
        return leave_out(examples, too_short, report, fault, advice)

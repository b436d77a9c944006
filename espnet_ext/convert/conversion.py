"""From a checkpoint of Auto-AVSR or a CNVSRC baseline to a packed lip reader."""

import logging
from dataclasses import dataclass
from pathlib import Path

from espnet_ext.convert.checkpoint import Checkpoint, size_of
from espnet_ext.convert.layout import REVERSE_DECODER, Layout, Sizes
from espnet_ext.convert.mapping import Account, expected_weights, take_weights, write_packed
from espnet_ext.errors import UserError
from espnet_ext.inference import packed
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.lips.settings import CropSettings
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.normalise import is_unsegmented_chinese
from espnet_ext.text.tokens import Tokens

log = logging.getLogger(__name__)

BEAM_SIZE = 40  # in every release, with no language model and no length penalty


@dataclass(frozen=True)
class Release:
    """What its own scripts crop and decode with. A checkpoint does not say."""

    name: str
    smoothing_frames: int
    ctc_weight: float


AUTO_AVSR = Release("Auto-AVSR", smoothing_frames=6, ctc_weight=0.1)
CNVSRC_2023 = Release("CNVSRC 2023", smoothing_frames=0, ctc_weight=0.3)
CNVSRC_2024 = Release("CNVSRC 2024 or 2025", smoothing_frames=0, ctc_weight=0.5)


def convert(checkpoint: Checkpoint, tokens: Tokens, folder: Path) -> Account:
    """Write the packed model, in place of any ``folder`` there is."""
    layout = Layout.of(checkpoint)
    sizes = Sizes.of(checkpoint, layout)
    _check_token_count(checkpoint, tokens)
    reverse = [name for name in checkpoint.tensors if name.startswith(REVERSE_DECODER)]
    expected = expected_weights(VSRTask, sizes.architecture(), tokens.symbols, checkpoint.path)
    tensors = take_weights(checkpoint, expected, layout.released_name, reverse)
    if sizes != Sizes():
        log.warning(
            "%s has other sizes than the released models. Its activations and positional encoding are taken to be "
            "theirs, and its decoder to have the encoder's %d heads: a checkpoint does not show these.",
            checkpoint.path,
            sizes.heads,
        )

    release = CNVSRC_2024 if reverse else CNVSRC_2023 if _is_chinese(tokens) else AUTO_AVSR
    description = packed.Description(
        crop=CropSettings(smoothing_frames=release.smoothing_frames),
        token_type=tokens.type,
        search=SearchSettings(beam_size=BEAM_SIZE, ctc_weight=release.ctc_weight),
    )
    write_packed(folder, description, tokens, Weights(tensors, sizes.architecture(), tokens.digest, checkpoint.path))
    dropped = {
        "the right-to-left decoder, which the release only trains with": reverse,
        "Lightning's training state": checkpoint.training_state,
    }
    return Account(len(tensors), dropped, tokens, f"with the crop and search settings of {release.name}")


def _is_chinese(tokens: Tokens) -> bool:
    return is_unsegmented_chinese([tokens.decode(range(len(tokens.symbols))).replace(" ", "")])


def _check_token_count(checkpoint: Checkpoint, tokens: Tokens) -> None:
    # The blank and the sentence mark are in no units file.
    needed, listed = size_of(checkpoint, "ctc.ctc_lo.weight") - 2, len(tokens.symbols) - 2
    if needed != listed:
        raise UserError(
            f"{checkpoint.path} was trained with {needed} units, but the units file lists {listed}. Give its own: "
            "Auto-AVSR's has 5047, CNVSRC 2023's has 5904, and char_units.txt of CNVSRC 2024 and 2025 has 4468."
        )

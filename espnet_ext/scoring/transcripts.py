"""A system's output: a Kaldi text file, with optional confidences in ``<name>.conf`` beside it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.datadir.texts import is_nbest, read_texts
from espnet_ext.errors import UserError

_NEGLIGIBLE = 1e-4  # a hypothesis with a smaller share of the probability changes no confidence enough to matter


@dataclass(frozen=True)
class Transcript:
    text: str
    # One value in [0, 1] for each non-space character, so that any token type maps to either unit.
    confidences: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.confidences is None:
            return
        characters = len("".join(self.text.split()))
        if len(self.confidences) != characters:
            raise ValueError(f"{len(self.confidences)} confidences for {characters} characters")
        for value in self.confidences:
            if not 0 <= value <= 1:
                raise ValueError(f"the confidence {value} is out of range")


def agreement(nbest: Sequence[Sequence[Hashable]], log_scores: Sequence[float]) -> list[float]:
    """For each unit of the first hypothesis, the share of the list's probability that agrees with it."""
    shares = np.exp(np.array(log_scores) - max(log_scores))
    agreeing = np.zeros(len(nbest[0]))
    for units, share in zip(nbest, shares / shares.sum(), strict=True):
        if share > _NEGLIGIBLE:
            for start, _, length in SequenceMatcher(None, nbest[0], units, autojunk=False).get_matching_blocks():
                agreeing[start : start + length] += share
    return agreeing.clip(0, 1).tolist()


def has_confidences(transcripts: Mapping[str, Transcript]) -> bool:
    """Whether every transcript that has text also has confidences."""
    return all(each.confidences is not None or not each.text.strip() for each in transcripts.values())


def confidence_path(path: Path) -> Path:
    return path.parent / f"{path.name}.conf"


def read_transcripts(path: Path) -> dict[str, Transcript]:
    if is_nbest(path):
        from espnet_ext.datadir.nbest import read_nbest  # pydantic takes as long to import as a small set to score

        return {
            key: Transcript(
                nbest[0].text,
                tuple(agreement(["".join(each.text.split()) for each in nbest], [each.score for each in nbest])),
            )
            for key, (_, nbest) in read_nbest(path).items()
        }
    transcripts = {key: Transcript(text) for key, text in read_texts(path).items()}
    sibling = confidence_path(path)
    if not sibling.exists():
        return transcripts
    for key, row in read_table(sibling).items():
        if key not in transcripts:
            raise UserError(f"{sibling} has the id {key}, which is not in {path}. Write both again, or delete it.")
        try:
            transcripts[key] = Transcript(transcripts[key].text, tuple(map(float, row.split())))
        except ValueError as error:
            raise UserError(
                f"{sibling}, id {key}: {error}. Give one number from 0 to 1 for each non-space character "
                f"of the text in {path}, or delete the file."
            ) from None
    return transcripts


def write_transcripts(path: Path, transcripts: Mapping[str, Transcript]) -> None:
    rows = {
        key: " ".join(f"{value:.6g}" for value in each.confidences)
        for key, each in transcripts.items()
        if each.confidences is not None
    }
    # The text goes first and comes back last: a kill never leaves it beside another run's confidences.
    path.unlink(missing_ok=True)
    if rows:
        write_table(confidence_path(path), rows)
    else:
        confidence_path(path).unlink(missing_ok=True)
    write_table(path, {key: " ".join(each.text.splitlines()) for key, each in transcripts.items()})

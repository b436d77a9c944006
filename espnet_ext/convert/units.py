"""A release's token files: its numbered units, and the SentencePiece model that cuts text into them."""

from pathlib import Path

import sentencepiece

from espnet_ext.datadir.tables import read_rows
from espnet_ext.errors import UserError
from espnet_ext.text.tokens import BLANK, SENTENCE_MARK, SPACE, UNKNOWN, WORD_START, Tokens

_ADVICE = "Give the release's own unigram5000_units.txt or char_units.txt."


def read_tokens(units_file: Path, pieces_file: Path | None = None) -> Tokens:
    """The releases number tokens as ESPnet does: the blank, the units from 1, then the sentence mark.

    ``pieces_file`` defaults to NAME.model beside NAME_units.txt. Characters need none.
    """
    units = _read_units(units_file)
    piece_model = None
    if pieces_file or any(unit != SPACE and (len(unit) > 1 or unit == WORD_START) for unit in units):
        beside = units_file.with_name(f"{units_file.stem.removesuffix('_units')}.model")
        piece_model = _read_piece_model(pieces_file or beside, units, units_file)
    symbols = (BLANK, UNKNOWN, *in_small_letters(units), SENTENCE_MARK)
    return Tokens("char" if piece_model is None else "bpe", symbols, piece_model)


def in_small_letters(units: list[str]) -> list[str]:
    """LRS2 and LRS3 are written in capitals, and our transcripts in small letters."""
    return [unit.lower() for unit in units] if "".join(units).isupper() else units


def _read_units(path: Path) -> list[str]:
    """Those after the unknown token."""
    units: dict[str, int] = {}  # their lines
    for number, row in enumerate(read_rows(path), 1):
        if row.value != str(number) or (number == 1 and row.id != UNKNOWN):
            expected = f"'{UNKNOWN} 1'" if number == 1 else f"a unit, a space and the number {number}"
            found = f"{row.id} {row.value}".strip()[:40]
            raise UserError(f"{path}, line {row.line}: expected {expected}, not {found!r}. {_ADVICE}")
        if units.setdefault(row.id, row.line) != row.line:
            raise UserError(f"{path}, line {row.line}: the unit {row.id} is also on line {units[row.id]}. {_ADVICE}")
    if len(units) < 2:
        raise UserError(f"{path} lists no units. {_ADVICE}")
    return list(units)[1:]


def _read_piece_model(path: Path, units: list[str], units_file: Path) -> bytes:
    advice = "Give the release's unigram5000.model with --pieces."
    if not path.is_file():
        raise UserError(f"{units_file} lists SentencePiece units, but there is no file {path}. {advice}")
    try:
        splitter = sentencepiece.SentencePieceProcessor(model_file=str(path))
    except (OSError, RuntimeError):
        raise UserError(f"{path} is not a SentencePiece model. {advice}") from None
    # Not all: a list also has the training text's rare characters, for which the model has no piece.
    known = sum(splitter.piece_to_id(unit) != splitter.unk_id() for unit in units)
    if 2 * known < len(units):
        raise UserError(f"{path} knows only {known} of the {len(units)} units in {units_file}. {advice}")
    return path.read_bytes()

"""A challenge submission: UTF-8, one ``id text`` line for each evaluation id, in the ids' order."""

import logging
from collections.abc import Sequence
from pathlib import Path

from espnet_ext.datadir.tables import format_row
from espnet_ext.datadir.texts import read_text_rows
from espnet_ext.errors import UserError, find_repeated, name_some
from espnet_ext.files import write_text

log = logging.getLogger(__name__)

_IDS_NAMED = 20


def write_submission(hypotheses: Path, ids: Sequence[str], origin: str, output: Path) -> None:
    write_text(output, format_submission(hypotheses, ids, origin))


def format_submission(hypotheses: Path, ids: Sequence[str], origin: str) -> str:
    """``origin`` names where the ids came from. Each must have exactly one row."""
    if not ids:
        raise UserError(f"{origin} lists no ids. Give a file with one evaluation id at the start of each line.")
    rows = read_text_rows(hypotheses, ids)
    texts, wanted = {row.id: " ".join(row.value.split()) for row in rows}, set(ids)
    problems = {
        f"repeated in {origin}": find_repeated(ids),
        "missing": [key for key in ids if key not in texts],
        "extra": [key for key in texts if key not in wanted],
        "repeated": find_repeated(row.id for row in rows),
    }
    if found := [f"{len(keys)} {kind}: {name_some(keys, _IDS_NAMED)}" for kind, keys in problems.items() if keys]:
        raise UserError(
            f"{hypotheses} must have one row for each id of {origin}; {'; '.join(found)}. "
            "Decode that set again, or correct the rows. An id alone on its line is an empty result."
        )
    if empty := [key for key in ids if not texts[key]]:
        log.warning("%d of %d results are empty: %s", len(empty), len(ids), name_some(empty))
    return "".join(format_row(key, texts[key]) for key in ids)

"""N-best lists, a line of JSON for each utterance. Wherever transcripts are read, the best score wins."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from espnet_ext.config import parse_settings
from espnet_ext.errors import UserError
from espnet_ext.files import read_text, write_text
from espnet_ext.versions import check_version

FORMAT_VERSION = 1


class Entry(BaseModel, allow_inf_nan=False):
    text: str
    score: float
    scores: dict[str, float] = {}  # each scorer's part, without its weight


class _Line(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str
    hypotheses: list[Entry] = Field(min_length=1)


def write_nbest(path: Path, lists: Mapping[str, Iterable[Entry]]) -> None:
    lines = (_Line(id=key, hypotheses=list(entries)).model_dump_json() for key, entries in lists.items())
    write_text(path, "".join(f"{line}\n" for line in lines))


def read_nbest(path: Path) -> dict[str, tuple[int, list[Entry]]]:
    """By id: its line's number, and its hypotheses from the highest score. The earlier wins a tie."""
    lists: dict[str, tuple[int, list[Entry]]] = {}
    for number, text in enumerate(read_text(path).split("\n"), 1):
        if not text.strip():
            continue
        where = f"{path}, line {number}"
        try:
            line = parse_settings(_Line, json.loads(text), where)
        except ValueError as error:
            raise UserError(f"{where} is not JSON ({error}). Write one object a line, as avsr decode does.") from None
        check_version(where, line.format_version, FORMAT_VERSION)
        if line.id in lists:
            raise UserError(f"{where} repeats the id {line.id}. Put all its hypotheses on one line.")
        lists[line.id] = number, sorted(line.hypotheses, key=lambda each: -each.score)
    return lists

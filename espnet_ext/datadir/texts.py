"""A value for each id, from a Kaldi table or from a table as a spreadsheet saves it."""

import logging
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from espnet_ext.datadir.sheet import HEADINGS, KALDI, Sheet, Table, heading_key, is_formula_error
from espnet_ext.datadir.tables import Row, as_table, parse_rows
from espnet_ext.errors import UserError, find_repeated
from espnet_ext.spreadsheet import is_xlsx
from espnet_ext.text.normalise import visible

log = logging.getLogger(__name__)

# What a column of text is called where a table may hold both.
_SIDES = {
    "reference": "ref reference references reftext truth groundtruth gold target label 参考 参考文本 标注 标准答案",
    "hypothesis": "hyp hypothesis hypotheses hyptext pred prediction predicted output result asr "
    "识别结果 识别文本 预测",
}
_IDS = {"id": HEADINGS["id"] + " key", "video": HEADINGS["video"] + " audio audiofile audiopath wav 音频 音频文件"}
_AFTER_THE_ID = re.compile(r'\s*(?:"[^"]*"|[^\s,;|]*)([,;|])')
_ENDING = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,3}$")
_MOST_WORDS_IN_A_HEADING = 3
# How other headings end: sample_id, audio_name, raw_text, model_output.
_ID_ENDINGS = ("id", "name", "file", "path", "名", "名称", "号")
_TEXT_ENDINGS = ("text", "transcript", "transcription", "content", "caption", "output", "文本", "内容", "结果")


def is_nbest(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl"


def read_texts(path: Path, known: Collection[str] = (), column: str = "hypothesis") -> dict[str, str]:
    """By id, in file order.

    Args:
        known: the ids to expect, which settle what is an id where the file leaves doubt.
        column: reference, hypothesis, speaker or slide: what to take from a table with a header.
    """
    return as_table(path, read_text_rows(path, known, column))


def read_text_rows(path: Path, known: Collection[str] = (), column: str = "hypothesis") -> list[Row]:
    if is_nbest(path):
        from espnet_ext.datadir.nbest import read_nbest  # pydantic takes as long to import as a small set to score

        return [Row(line=line, id=key, value=nbest[0].text) for key, (line, nbest) in read_nbest(path).items()]
    known = set(known)
    headings = {"text": HEADINGS["text"], **_SIDES} if column in _SIDES else {column: HEADINGS[column]}
    table = Table(path, _IDS | headings, headings.keys())
    if next((line for line in table.lines if line.strip()), "").startswith('{"'):
        raise UserError(f"{path} holds JSON. If it is an n-best list, end its name in .jsonl.")
    sheet = table.under_header()
    has_header = sheet is not None
    if sheet is None and (separator := separator_of(table, known)) != KALDI:
        sheet = table.as_columns(separator, ["id", column])
    if sheet is None:
        rows = [row if row.id in known else row._replace(id=visible(row.id)) for row in parse_rows(table.lines)]
        rows = [row for row in rows if row.id]
    else:
        rows = _rows(path, sheet, known, column)
    if not has_header and _starts_with_other_headings(rows, table):
        log.info("%s: line %d is taken for a header.", path, rows.pop(0).line)
    if wrong := next((row for row in rows if is_formula_error(row.value)), None):
        raise UserError(
            f"{path}, line {wrong.line}: {wrong.value} is a spreadsheet's error. Correct or empty the cell."
        )
    return rows


def read_ids(path: Path) -> list[str]:
    """A table's id column, or else the first cell or word of each line."""
    table = Table(path, _IDS, _IDS.keys())
    separator = separator_of(table, ())
    # Among bare ids, only the first line can be a header, and "video" or "clip" could be an id.
    first = next((line for line in table.lines if line.strip()), "")
    is_listed = separator == KALDI and not re.search("[\t,;|]", first)
    if not is_listed and (sheet := table.under_header()):
        return [row.id for row in _rows(path, sheet, (), "id")]
    ids = [key for _, cells in table.cells(separator) if cells and (key := visible(cells[0]).strip())]
    return ids[1:] if ids and table.column_of.get(heading_key(ids[0])) == "id" else ids


def separator_of(table: Table, known: Collection[str]) -> str:
    """Of a table without a header. It is ``KALDI`` unless most lines show another."""
    if is_xlsx(table.path):
        return "\t"
    lines = [line.rstrip() for line in table.lines if line.strip().strip(",;|")]
    words = [line.split()[0] for line in lines]
    filled = [
        line for line, word in zip(lines, words, strict=True) if line.strip() != word or _AFTER_THE_ID.match(word)
    ]
    if not filled:
        return KALDI
    if all("\t" in line for line in filled):  # a single tab after a single word is Kaldi's form too
        has_more_cells = all(len(re.split("\t+", line.strip())) > 2 for line in filled)
        return "\t" if has_more_cells or any(len(line.split("\t")[0].split()) > 1 for line in filled) else KALDI
    if all(word in known for word in words):
        return KALDI
    ((separator, count),) = Counter(match and match[1] for match in map(_AFTER_THE_ID.match, filled)).most_common(1)
    if count <= len(filled) / 2:  # the rest may be a title, or the second lines of cells
        separator = None
    if table.path.suffix.lower() == ".csv":  # its ids may hold spaces
        return separator or next((each for each in ";," if all(each in line for line in filled)), KALDI)
    # Kaldi's ids may hold such a mark too: anna|001
    if not separator or (find_repeated(line.partition(separator)[0] for line in lines) and not find_repeated(words)):
        return KALDI
    return separator


def _rows(path: Path, sheet: Sheet, known: Collection[str], column: str) -> list[Row]:
    rows = []
    for line, cells in sheet.rows:
        key = "_".join(cells.get("id", cells.get("video", "")).split())
        if "id" not in cells and key not in known:  # as avsr transcribe names a recording
            key = _ENDING.sub("", re.split(r"[/\\]", key)[-1])
        if not key:
            raise UserError(f"{path}, line {line}: the id is empty. Fill it in, or delete the row.")
        value = next((cells[each] for each in (column, "text", *_SIDES) if each in cells), "")
        rows.append(Row(line, key, " ".join(value.split())))
    return rows


def _starts_with_other_headings(rows: list[Row], table: Table) -> bool:
    """Whether the first of two columns' rows is a header, of which at most one heading is a known one."""
    if len(rows) < 2 or len(rows[0].value.split()) > _MOST_WORDS_IN_A_HEADING:
        return False
    numbered = [any(map(str.isdigit, row.id)) for row in rows]
    of_text = " ".join([HEADINGS["text"], *_SIDES.values()]).split()
    first, second = heading_key(rows[0].id), heading_key(rows[0].value)
    heads_ids, heads_texts = table.column_of.get(first) == "id", second in of_text
    if (heads_ids or first.endswith(_ID_ENDINGS)) and (heads_texts or second.endswith(_TEXT_ENDINGS)):
        return not numbered[0] and (" " not in rows[0].value or all(numbered[1:]))
    return (heads_ids or heads_texts) and not numbered[0] and all(numbered[1:])

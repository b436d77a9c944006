"""The cells of a transcript table: a workbook, CSV or TSV as a spreadsheet saves it, or a Kaldi text file."""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_text
from espnet_ext.spreadsheet import is_xlsx, read_xlsx_sheets
from espnet_ext.text.normalise import visible

log = logging.getLogger(__name__)

# Each column's headings, in small letters and without spaces or punctuation.
HEADINGS = {
    "id": "id utt uttid utterance utteranceid clipid 编号 編號 句子编号 语句编号",
    "video": "video videofile videopath videoid videoname file filename filepath path clip recording recordingid "
    "视频 视频文件 视频名 视频名称 视频文件名 视频路径 文件 文件名 文件名称 路径 視頻 影片 檔案 檔名",
    "text": "text transcript transcription sentence words 文本 文字 文本内容 转写 转写文本 转录 转录文本 标注文本 "
    "内容 句子 字幕 台词 內容 逐字稿",
    "speaker": "speaker speakerid speakername spk spkid talker 说话人 说话人id 说话者 发言人 讲话人 讲者 說話人 講者",
    "start": "start starts startsec startseconds starttime starttimes begin 开始 开始秒 开始时间 开始时间秒 起始时间 "
    "開始 開始時間",
    "end": "end ends endsec endseconds endtime endtimes stop 结束 结束秒 结束时间 结束时间秒 终止时间 結束 結束時間",
    "set": "set split subset 集合 数据集 划分",
    "slide": "slide slidefile slidepath 幻灯片 投影片",
}
SEPARATORS = "\t,;|"
KALDI = " "  # as a separator: the first word, and the rest of the line
HEADER_ADVICE = "Start the table with a header such as: id,text,speaker"
_TITLE_LINES = 30  # how far down the header may be
# #N/A, #REF! and the like, in the languages of Excel, and LibreOffice's Err:502.
_FORMULA_ERROR = re.compile(r"#(?:N/[AD]|NV|NB|Н/Д|DIV/0!|[¡¿]?[^\W\d]+[!?])|Err:\d{3}")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column, for every column that the table has


class Sheet(NamedTuple):
    rows: list[Row]
    separator: str
    unused: Sequence[str] = ()  # headings


def is_formula_error(cell: str) -> bool:
    return cell.startswith(("#", "Err:")) and bool(_FORMULA_ERROR.fullmatch(cell))


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading)).lower()


class Table:
    """A file of rows, read once. ``headings`` is as ``HEADINGS``; a header names id or video, and one of ``needed``."""

    def __init__(self, path: Path, headings: Mapping[str, str] = HEADINGS, needed: Collection[str] = ("text",)) -> None:
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise UserError(f"{path} is a kind of workbook that cannot be read. Save it as .xlsx or CSV.")
        self.path, self._needed = path, needed
        self.column_of = {heading: column for column, names in headings.items() for heading in names.split()}
        self.lines = self._workbook_lines() if is_xlsx(path) else read_text(path).split("\n")

    def under_header(self) -> Sheet | None:
        """None if there is no header."""
        if not (header := self._find_header(self.lines)):
            return None
        number, separator, headings = header
        if title := [above.strip() for above in self.lines[: number - 1] if above.strip(SEPARATORS + " ")]:
            log.info("%s: skipped above the header: %s", self.path, name_some(map(repr, title), 3))
        columns = self._columns(headings)
        for column in dict.fromkeys(filter(None, columns)):
            if len(rivals := [name for name, each in zip(headings, columns, strict=True) if each == column]) > 1:
                raise UserError(
                    f"{self.path}: {' and '.join(rivals)} could each be the {column} column. Rename all but one."
                )
        unused = [heading for heading, column in zip(headings, columns, strict=True) if heading and not column]
        own_cells = {column: heading for heading, column in zip(headings, columns, strict=True) if column}
        while not headings[len(columns) - 1]:
            columns.pop()
        rows = _rows(self.path, self.lines, number, separator, columns)
        return Sheet([row for row in rows if row.cells != own_cells], separator, unused)  # joined files repeat it

    def as_columns(self, separator: str, columns: Sequence[str]) -> Sheet:
        """For a table without a header."""
        return Sheet(list(_rows(self.path, self.lines, 0, separator, columns)), separator)

    def cells(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number, and as many cells as it has."""
        return _split(self.path, self.lines, 0, separator)

    def _workbook_lines(self) -> list[str]:
        """The one sheet that holds the table, as TSV."""
        sheets = {name: _as_tsv(rows) for name, rows in read_xlsx_sheets(self.path).items()}
        chosen = [name for name, lines in sheets.items() if self._find_header(lines)] or list(sheets)
        if len(chosen) > 1:
            raise UserError(
                f"{self.path}: the sheets {name_some(chosen)} could each be the table. Join them, or hide all but one."
            )
        return sheets[chosen[0]] if chosen else []

    def _columns(self, headings: Iterable[str]) -> list[str | None]:
        return [self.column_of.get(heading_key(heading)) for heading in headings]

    def _find_header(self, lines: list[str]) -> tuple[int, str, list[str]] | None:
        for number, line in enumerate(lines[:_TITLE_LINES], 1):
            for separator in (*SEPARATORS, "，", KALDI):
                cells = line.split() if separator == KALDI else line.split(separator)
                if self._is_header(headings := [visible(cell).strip('" ') for cell in cells], separator):
                    return number, separator, headings
        return None

    def _is_header(self, headings: list[str], separator: str) -> bool:
        columns = self._columns(headings)
        if separator == KALDI:  # or any sentence with the words "text" and "file" would pass
            return len(columns) == 2 and columns[0] in ("id", "video") and columns[1] in self._needed
        if not ({"id", "video"} & set(columns) and set(self._needed) & set(columns)):
            return False
        if headings[0] == "Unnamed: 0":  # the row numbers of a table that went through pandas
            return True
        # A Kaldi row can hold headings by chance: u1 we use sound, video, text
        return bool(columns[0]) or (len(headings[0].split()) <= 2 and not any(map(str.isdigit, headings[0])))


def _as_tsv(rows: list[list[str]]) -> list[str]:
    cells = ([" ".join(cell.split()) for cell in row] for row in rows)
    return ["\t".join('"' + cell.replace('"', '""') + '"' if '"' in cell else cell for cell in row) for row in cells]


def _split(path: Path, lines: list[str], skipped: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number, and its cells."""
    if separator == KALDI:
        yield from ((number, line.split(maxsplit=1)) for number, line in enumerate(lines[skipped:], skipped + 1))
        return
    if separator == "\t":
        # A spreadsheet quotes whole cells. Other programs write quotes as they are, even half a pair.
        cells = (cell.strip() for line in lines[skipped:] for cell in line.split("\t"))
        if any(cell.startswith('"') and '"' in cell[1:].removesuffix('"').replace('""', "") for cell in cells):
            yield from ((number, line.split("\t")) for number, line in enumerate(lines[skipped:], skipped + 1))
            return
    reader = csv.reader(
        io.StringIO("\n".join(lines[skipped:])), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = skipped + 1
    try:
        for row in reader:
            if separator == "\t" and any("\n" in cell and "\t" in cell for cell in row):
                raise csv.Error("the quotes span several rows")
            yield number, row
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f'{path}, line {number}: a quote is out of place ({error}). Quote the cell, and double each " in it.'
        ) from None


def _rows(path: Path, lines: list[str], skipped: int, separator: str, columns: Sequence[str | None]) -> Iterator[Row]:
    for number, raw in _split(path, lines, skipped, separator):
        cells = [visible(cell).strip() for cell in raw]
        if any(cells[len(columns) :]):
            advice = "Name every column." if skipped else HEADER_ADVICE + "."
            raise UserError(
                f"{path}, line {number}: there are more cells than the {len(columns)} columns. "
                f"{advice} Put a text that holds {separator!r} in quotes."
            )
        if any(cells):
            cells += [""] * (len(columns) - len(cells))
            yield Row(number, {column: cell for column, cell in zip(columns, cells, strict=False) if column})

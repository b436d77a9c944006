import datetime

import openpyxl
import pytest

from espnet_ext.errors import UserError
from espnet_ext.spreadsheet import read_xlsx_rows


def test_cells_are_read_as_excel_shows_them(tmp_path):
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.append(["文本", 12, 0.1 + 0.2, None, "#N/A", 7, datetime.time(0, 1, 2, 500000), datetime.time(1, 30)])
    sheet["F1"].number_format, sheet["H1"].number_format = "000", "h:mm"
    sheet["A3"] = "third"
    workbook.create_sheet("more").append(["other"])
    workbook.create_sheet("old").append(["hidden"])
    workbook["old"].sheet_state = "hidden"
    workbook.save(tmp_path / "a.xlsx")
    first = ["文本", "12", "0.3", "", "#N/A", "007", "0:01:02.500", "1:30"]
    assert read_xlsx_rows(tmp_path / "a.xlsx") == [first, [], ["third"], ["other"]]


def test_a_renamed_csv_is_named(tmp_path):
    (tmp_path / "a.xlsx").write_text("id,text\n")
    with pytest.raises(UserError, match=r"a\.xlsx is damaged"):
        read_xlsx_rows(tmp_path / "a.xlsx")

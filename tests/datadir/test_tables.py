import pytest

from espnet_ext.datadir.tables import format_table, read_table
from espnet_ext.errors import UserError


@pytest.mark.parametrize(
    "saved",
    [
        "u1 a  b\nu2\nu3 你好\n",
        "\ufeffu1 a  b\r\nu2\r\nu3 你好",
        "u1 a  b\ru2 \ru3 你好\r",
        "\n  u1\ta  b \t\n \nu2\t\nu3\u3000你好\n\n",
        "\ufeffu1 a  b\n\ufeffu2\n\ufeffu3 你好\n",
    ],
    ids=["plain", "windows", "old mac", "loose spacing", "joined with cat"],
)
def test_ways_of_saving_read_alike(saved, tmp_path):
    (tmp_path / "text").write_bytes(saved.encode())
    assert read_table(tmp_path / "text") == {"u1": "a  b", "u2": "", "u3": "你好"}


def test_unicode_line_separators_do_not_start_a_row(tmp_path):
    (tmp_path / "text").write_text("u1 a\u2028b\x0cc\n", encoding="utf-8")
    assert read_table(tmp_path / "text") == {"u1": "a\u2028b\x0cc"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_read_with_or_without_its_mark(encoding, tmp_path):
    (tmp_path / "text").write_text("u1 hello\n", encoding=encoding)
    assert read_table(tmp_path / "text") == {"u1": "hello"}


def test_a_repeated_id_is_named_with_its_line(tmp_path):
    (tmp_path / "text").write_text("u1 a\n\nu1 b\n")
    with pytest.raises(UserError, match="line 3: the id u1 is repeated"):
        read_table(tmp_path / "text")


def test_rows_are_written_in_byte_order():
    assert format_table({"1_4": "b", "é": 1, "13_1": "", "1_2": "a", "Z": "z"}) == "13_1\n1_2 a\n1_4 b\nZ z\né 1\n"


@pytest.mark.parametrize("table", [{"my clip": "a"}, {"": "a"}, {"u1": "a\nb"}, {"u1": "a\rb"}])
def test_a_row_that_would_read_back_wrong_is_refused(table):
    with pytest.raises(UserError):
        format_table(table)

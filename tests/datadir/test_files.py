import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.errors import UserError
from espnet_ext.files import decode_text, read_json, read_text, replacing, write_json, write_text


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "out.txt", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out.txt") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.txt": "old"}


def test_a_folder_replaces_a_folder_and_what_a_kill_left(tmp_path):
    write_text(tmp_path / "data" / "stale", "")
    with replacing(tmp_path / "data") as scratch:
        write_text(scratch / "fresh", "")
    write_text(scratch / "left_by_a_kill", "")
    with replacing(tmp_path / "data") as scratch:
        write_text(scratch / "fresh", "")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["data", "fresh"]


def test_a_file_never_replaces_a_folder(tmp_path):
    write_text(tmp_path / "data" / "precious", "kept")
    with pytest.raises((OSError, UserError)):
        write_text(tmp_path / "data", "text")
    assert (tmp_path / "data" / "precious").read_text() == "kept"


def test_the_scratch_path_keeps_the_suffix(tmp_path):
    with replacing(tmp_path / "crop.mp4") as scratch:
        scratch.touch()
    assert scratch.suffix == ".mp4"


def test_json_round_trip_keeps_chinese_readable(tmp_path):
    write_json(tmp_path / "a.json", {"text": "你好"})
    assert read_json(tmp_path / "a.json") == {"text": "你好"}
    assert "你好" in read_text(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read .*a.json"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a.json, line 1: not text"),
        (b"{\n,", "a.json, line 2"),
    ],
)
def test_an_unreadable_file_is_named(content, message, tmp_path):
    if content:
        (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_json(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("卷积\n", "gb18030 utf-16 utf-8-sig"),
        ("id,text\n1_2,早\n", "gb18030 utf-16 utf-16-le utf-16-be"),
        ("Kubernetes\netcd\n" * 200 + "万科\n", "gb18030 utf-16"),
        ("视频\t说话人\t文本\na.mp4\t王𠮷\t今天天气很好\n", "gb18030 utf-16"),
        ("Gödel\n", "cp1252 utf-16"),
        ("u1 it cost £20\n", "cp1252"),
        ("u1 don’t say “naïve” – it’s 20 °C\n", "cp1252"),
        ("id;text\n1;Où est la fenêtre ?\n", "cp1252"),
        ("u1 今日はいい天気ですね\n", "cp932"),
        ("u1 сегодня хорошая погода\n", "cp1251"),
        ("u1 機器學習是人工智慧的一個分支\n", "cp950"),
    ],
)
def test_text_is_read_as_windows_saves_it(text, encodings, tmp_path):
    for encoding in encodings.split():
        (tmp_path / "text").write_text(text, encoding=encoding, newline="\r\n")
        assert read_text(tmp_path / "text") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_utf8_is_never_taken_for_anything_else(text):
    assert decode_text(text.encode(), "text") == text


def test_utf8_with_a_damaged_line_is_not_read_as_another_encoding():
    with pytest.raises(UserError, match="text, line 2"):
        decode_text("u1 今天天气很好\n".encode() + "u2 café\n".encode("cp1252"), "text")

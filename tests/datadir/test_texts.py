import pytest

from espnet_ext.datadir.texts import read_texts


@pytest.mark.parametrize(
    "table",
    [
        "name,content\nanna,red\nbo,blue\n",
        "sample_id\traw_text\nanna\tred\nbo\tblue\n",
        "音频名称,识别内容\nanna,red\nbo,blue\n",
        "Unnamed: 0,file_name,transcription\n0,clips/anna.wav,red\n1,clips/bo.wav,blue\n",
    ],
)
def test_a_header_in_other_words_is_no_utterance(tmp_path, table):
    (tmp_path / "text.csv").write_text(table, encoding="utf-8")
    assert read_texts(tmp_path / "text.csv") == {"anna": "red", "bo": "blue"}


def test_a_first_row_that_only_ends_like_a_header_stays(tmp_path):
    (tmp_path / "text").write_text("david read the text\nanna red\n")
    assert read_texts(tmp_path / "text") == {"david": "read the text", "anna": "red"}

import pytest

from espnet_ext.slides.slide import Slide
from espnet_ext.slides.terms import deck_terms
from espnet_ext.slides.text_file import read_slide, write_slide
from espnet_ext.slides.word_list import read_word_list


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "saved.txt").write_bytes(text.encode())
        return tmp_path / "saved.txt"

    return save


@pytest.mark.parametrize("mark", ["# ", "#", "#\u3000", "#\t", "＃", "## "])
def test_a_title_as_people_type_it(saved, mark):
    assert read_slide(saved(f"{mark}标题\n正文\n")) == Slide(("标题", "正文"), 1)


def test_a_slides_own_hash_signs_make_no_title(tmp_path):
    slide = Slide(("#1 in sales", "#include <stdio.h>", "＃话题", "# comment", "#"), 1)
    write_slide(tmp_path / "slide.txt", slide)
    assert read_slide(tmp_path / "slide.txt") == slide


@pytest.mark.parametrize(
    "text", ["Word\nExcel\nOutlook\n", "Word, Excel, Outlook", "Word, Excel\nOutlook", "Terms:\nWord\nExcel\nOutlook"]
)
def test_word_can_be_the_first_term(saved, text):
    assert read_word_list(saved(text)).lines == ("Word", "Excel", "Outlook")


@pytest.mark.parametrize(
    "text", ["Word,Count\netcd,3\n", "Count,Term\n3,etcd\n", "```csv\nTerm,Count\netcd,3E+00\n```", "术语\netcd\n"]
)
def test_a_heading_is_left_out_and_named(saved, caplog, text):
    with caplog.at_level("INFO", "espnet_ext"):
        assert read_word_list(saved(text)).lines == ("etcd",)
    assert "is taken for a heading" in caplog.text


@pytest.mark.parametrize("text", ["Keywords:\t万科\t恒大\n绿地", "关键词，万科，恒大，绿地"])
def test_the_terms_beside_a_label_are_kept(saved, text):
    assert read_word_list(saved(text)).lines == ("万科", "恒大", "绿地")


def test_an_entry_is_a_term_as_it_stands(saved):
    entries = {"国家市场监督管理总局", "E. coli", "TCP/IP", "α-淀粉酶"}
    (terms,) = deck_terms([read_word_list(saved("\n".join([*sorted(entries), "We saw it there."])))])
    assert entries <= set(terms) and "We saw it there." not in terms


def test_a_number_keeps_its_comma_and_a_sheets_cells_do_not(saved):
    assert read_word_list(saved("1,000亿,GPT-4,120\nWord,7\netcd,2")).lines == ("1,000亿", "GPT-4", "Word", "etcd")


def test_numbering_markdown_and_invisible_marks_are_no_part_of_a_term(saved):
    text = "1.卷积核\n（2）池化\n- **Adam**\n- `kubectl`\nLoR\u200bA\nRes\xadNet\n3.5G\n802.ad"
    assert read_word_list(saved(text)).lines == (
        "卷积核",
        "池化",
        "Adam",
        "kubectl",
        "LoRA",
        "ResNet",
        "3.5G",
        "802.ad",
    )


def test_a_no_break_space_is_a_space(saved):
    assert read_slide(saved("Monte\xa0Carlo")).lines == ("Monte Carlo",)

import pytest

from espnet_ext.slides.broken_words import rejoin_lines, with_ligatures
from espnet_ext.slides.layout import Box, arrange


@pytest.mark.parametrize(
    ("lines", "whole"),
    [
        ("a represen-|tation of", "a representation of"),
        ("ruxo-|litinib", "ruxolitinib"),
        ("in-|for-|mation", "information"),
        ("Überschwem-|mungsfläche", "Überschwemmungsfläche"),
        ("METAMOR-|PHOSIS", "METAMORPHOSIS"),
        ("grid\xad|world", "gridworld"),
        ("even long-|term", "even long-term"),
        ("self-|supervised", "self-supervised"),
        ("state-of-|the-art", "state-of-the-art"),
        ("COVID-|19 cases", "COVID-19 cases"),
        ("JAK3-|dependent", "JAK3-dependent"),
        ("Navier-|Stokes", "Navier-Stokes"),
        ("pre-|and post-processing", "pre-|and post-processing"),
        ("a dash -|alone", "a dash -|alone"),
        ("卷积-|池化", "卷积-|池化"),
    ],
)
def test_a_hyphen_stays_only_where_it_belongs_to_the_word(lines, whole):
    assert "|".join(rejoin_lines(lines.split("|"))) == whole


def test_a_word_runs_on_in_the_line_under_it_and_not_in_the_next_column():
    places = {
        "convolu-": (50, 200),
        "tional net-": (50, 240),
        "works": (50, 280),
        "gram-": (50, 400),
        "mar": (700, 440),
    }
    boxes = [Box(text, left, top, left + 200, top + 30) for text, (left, top) in places.items()]
    assert arrange(boxes, 720).lines == ("convolutional networks", "gram-", "mar")


@pytest.mark.parametrize(
    ("line", "mended"),
    [("e?cient informa?on", "efficient information"), ("?rst", "first"), ("?Viterbi?", "Viterbi"), ("a xq?zk", "a ")],
)
def test_a_nameless_glyph_is_a_ligature_or_a_mark_or_spoils_its_word(line, mended):
    assert with_ligatures(line.replace("?", "\ufffd")) == mended

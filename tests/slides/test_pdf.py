"""The pages are written out as TeX and printer drivers write theirs, in Helvetica, which every reader knows."""

import pytest

from espnet_ext.slides.pdf import read_pdf
from espnet_ext.slides.slide import Slide

# In Adobe's standard encoding. Each accent is 333 thousandths wide, e and o are 556, E is 667 and a dotless i 278.
ACUTE, DIERESIS, DOUBLE_ACUTE, CEDILLA, DOTLESS_I, FI = r"\302", r"\310", r"\315", r"\313", r"\365", r"\256"


@pytest.fixture
def read_page(tmp_path):
    def read(*lines, size="400 300", rotate=0, matrix="1 0 0 1 0 0"):
        stream = f"{matrix} cm " + " ".join(
            f"BT /F {20 if row == 0 else 10} Tf 30 {260 - 14 * row} Td {line} ET" for row, line in enumerate(lines)
        )
        font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[1/g1]>>>>"
        objects = [
            "<</Type/Catalog/Pages 2 0 R>>",
            "<</Type/Pages/Kids[3 0 R]/Count 1>>",
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size}]/Rotate {rotate}/Contents 4 0 R"
            f"/Resources<</Font<</F {font}>>>>>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
        body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
        (tmp_path / "deck.pdf").write_text(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n")
        (slide,) = read_pdf(tmp_path / "deck.pdf", read_picture=None)
        return slide

    return read


@pytest.mark.parametrize(
    ("shown", "line"),
    [
        (f"[(Schr) -111 ({DIERESIS}) 444 (odinger)] TJ", "Schrödinger"),
        (f"[(Erd) -111 ({DOUBLE_ACUTE}) 444 (os and Poincar) -111 ({ACUTE}) 444 (e)] TJ", "Erdős and Poincaré"),
        (f"[(na) 27 ({DIERESIS}) 305 ({DOTLESS_I}ve)] TJ", "naïve"),
        (f"[(Franc) 416 ({CEDILLA}) -83 (ois)] TJ", "François"),
        (f"(an ) Tj 15.6 2.5 Td ({ACUTE}) Tj -1.7 -2.5 Td (Ecole) Tj", "an École"),
        ("(x^y ~z) Tj", "x^y ~z"),
        (f"(de{FI}ne a pre{FI}x) Tj", "define a prefix"),
        (r"(some informa\001on for the reader) Tj", "some information for the reader"),
        ("(Okafor) Tj /F 6 Tf 4 Ts (2) Tj", "Okafor 2"),
        ("(shadow) Tj 0 -40 Td (1) Tj 0.6 39.4 Td (shadow) Tj", "shadow"),
    ],
)
def test_words_are_read_whole(read_page, shown, line):
    assert read_page("(Title) Tj", shown).lines[1] == line


@pytest.mark.parametrize(
    ("rotate", "size", "matrix"),
    [
        (0, "400 300", "1 0 0 1 0 0"),
        (90, "300 400", "0 1 -1 0 300 0"),
        (180, "400 300", "-1 0 0 -1 400 300"),
        (270, "300 400", "0 -1 1 0 0 400"),
        (0, "300 400", "0 1 -1 0 300 0"),
    ],
)
def test_a_page_is_read_whichever_way_up_it_is_stored(read_page, rotate, size, matrix):
    axis = "0 1 -1 0 300 100 Tm (error rate) Tj"
    slide = read_page("(Title) Tj", "(a represen-) Tj", "(tation) Tj", axis, size=size, rotate=rotate, matrix=matrix)
    assert slide == Slide(("Title", "a representation", "error rate"), 1)

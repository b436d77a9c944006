import pytest

from espnet_ext.slides.boilerplate import without_boilerplate
from espnet_ext.slides.slide import Slide

OPENING = Slide(("A talk",), 1)
WORDS = ["lattice", "formant", "cepstrum", "phoneme"]


def left_of(*lines):
    """Of a slide in the middle of a deck."""
    return list(without_boilerplate([OPENING, Slide(("Title", *lines), 1)])[1].lines[1:])


@pytest.mark.parametrize(
    "line",
    [
        "3 / 24",
        "第 3 页",
        "https://example.org/~okafor/talk.pdf",
        "{okafor,zhu}@example.edu",
        "github.com/okafor/decoder",
        "doi:10.1000/xyz.2020.17",
        "arXiv:2001.01234v2",
        "12 Larkspur Avenue, Springfield",
        "Springfield, OR 97477",
        "海淀区学院路30号",
        "Tel: +44 20 7946 0000",
        "© 2021 Okafor Labs",
        "Courtesy of the Larkspur Museum",
        "图片来源：视觉图库",
        "Okafor et al., 2019",
        "[Okafor and Zhu, 2019]",
        "Okafor, N., & Zhu, L. (2019). Lattices for decoding.",
        "N. Okafor, L. Zhu, “Lattices”, ICASSP 2019",
        "Okafor et al, Speech Notes 7:240-247, 2016",
        "[3] 朱丽, 王强, 等. 语音识别综述[J]. 声学学报, 2019",
    ],
)
def test_a_line_that_nobody_says_goes(line):
    assert left_of("cepstrum", line, "formant.") == ["cepstrum", "formant."]


@pytest.mark.parametrize(
    "line",
    [
        "The Dartmouth Conference in 1956",
        "A. Turing proposed the imitation game in 1950",
        "B. Results for 2019",
        "ResNet, CVPR 2016",
        "Pretraining (BERT, 2018)",
        "One model: Tuckman (1965)",
        "Source: English",
        "Trials are listed on ClinicalTrials.gov",
        "Node.js and ASP.NET",
        "E. coli, S. aureus",
        "3 Monte Carlo runs",
        "References",
        "Creative Commons licences",
    ],
)
def test_a_line_that_only_looks_like_one_stays(line):
    assert left_of(line, "cepstrum", "formant") == [line, "cepstrum", "formant"]


@pytest.mark.parametrize(
    ("line", "rest"),
    [
        ("Conformer (Okafor et al., 2020) encoders", "Conformer \t encoders"),
        ("Conformer: Okafor et al. 2020", "Conformer:"),
        ("used as a distance (Okafor et al", "used as a distance"),
        ("Okafor et al. (2020) found drift", "Okafor\t found drift"),
        ("Kaldi: www.example.org/kaldi", "Kaldi:"),
    ],
)
def test_the_rest_of_a_line_stays(line, rest):
    assert left_of(line) == [rest]


def test_a_reference_goes_with_the_lines_that_it_wraps_to():
    entry = [
        "Nia Okafor et al. Lattices for the decoding of",
        "agglutinative Languages. Speech",
        "Notes, 9(1):11, 2019.",
    ]
    assert left_of("cepstrum", *entry, "Formant") == ["cepstrum", "Formant"]


@pytest.mark.parametrize("heading", ["References", "REFERENCES II", "参考文献"])
def test_a_list_of_references_goes_whole(heading):
    assert without_boilerplate([OPENING, Slide((heading, "Okafor", "Lattices (2019)"), 1)]) == [OPENING, Slide(())]


def test_a_talk_about_references_keeps_its_slide():
    deck = [OPENING, Slide(("References", "rvalue", "dangling pointer"), 1)]
    assert without_boilerplate(deck) == deck


def test_headers_and_footers_go_and_the_title_slide_keeps_its_names():
    opening = Slide(("Decoding", "Nia Okafor", "Interspeech tutorial 1"), 1)
    footers = ["Interspeech tutorial 2", "Interspeech tutorial 3", "lnterspeech tutorial 4", "Interspeech tutorial 5"]
    deck = [Slide(("Notes", "Decoding", word, "Nia Okafor", end), 1) for word, end in zip(WORDS, footers, strict=True)]
    assert without_boilerplate([opening, *deck]) == [
        Slide(("Decoding", "Nia Okafor"), 1),
        *(Slide(("Notes", word), 1) for word in WORDS),
    ]


def test_a_users_list_stays_whole():
    lists = [Slide((word, "www.example.org", "Okafor et al., 2019"), is_list=True) for word in WORDS]
    assert without_boilerplate(lists) == lists

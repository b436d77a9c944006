import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image

from espnet_ext.cli.main import main
from espnet_ext.errors import UserError
from espnet_ext.slides.folder import read_slide_folder
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.text_file import read_slide, write_slide
from espnet_ext.slides.timeline import Showing, Timeline, read_timeline

GOLDEN = Path(__file__).parent / "golden/version_1"
FIRST = Slide(("卷积神经网络", "池化", "# of layers"), 1)


def test_speech_gets_the_slide_on_screen_and_its_neighbours():
    times = [Showing(0, 0, 10), Showing(1, 10, 20), Showing(2, 20, 30), Showing(0, 30, 40), Showing(3, 50, 60)]
    timeline = Timeline([Slide(())] * 4, times)
    assert (timeline.on_screen(10, 20), timeline.around(10, 20)) == ([1], [1, 0, 2])
    assert (timeline.on_screen(18, 27), timeline.around(18, 27)) == ([2, 1], [2, 1, 0])
    assert (timeline.on_screen(42, 45), timeline.around(42, 45)) == ([], [0, 3])


def test_a_folder_of_the_first_format_still_opens(no_ocr, tmp_path):
    timeline = read_timeline(GOLDEN, no_ocr)
    assert (timeline.slides, timeline.showings) == ([FIRST, Slide(("beam search",))], [(0, 0, 9.5), (1, 9.5, 20)])
    assert read_slide_folder(GOLDEN)["u1"] == ("slide001", FIRST, ["lemon", "roast duck"])
    write_slide(tmp_path / "again.txt", FIRST)
    assert (tmp_path / "again.txt").read_bytes() == (GOLDEN / "text/slide001.txt").read_bytes()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("times", "slide001 0:10 0:20", "line 1: write a slide's name"),
        ("times", "slide009 0 1", "slide009.txt is missing"),
        ("slides.json", '{"format_version": 2}', "not of format 1"),
    ],
)
def test_a_mistake_in_a_folder_is_named(no_ocr, tmp_path, name, text, message):
    (shutil.copytree(GOLDEN, tmp_path / "slides") / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read_timeline(tmp_path / "slides", no_ocr)


@pytest.mark.parametrize("font_type", [3, 42])
def test_a_pdfs_text_layer_spares_ocr(no_ocr, tmp_path, font_type):
    with matplotlib.rc_context({"pdf.fonttype": font_type}), PdfPages(tmp_path / "deck.pdf") as pages:
        page = Figure(figsize=(12.8, 7.2))
        for row, (left, right) in enumerate([("beam search", "forced alignment"), ("lattice", "cepstrum")]):
            page.text(0.1, 0.7 - row / 10, left, size=20)
            page.text(0.6, 0.7 - row / 10, right, size=20)
        page.text(0.1, 0.85, "Decoding", size=36)
        pages.savefig(page)
    timeline = read_timeline(tmp_path / "deck.pdf", no_ocr)
    assert timeline.slides == [Slide(("Decoding", "beam search", "lattice", "forced alignment", "cepstrum"), 1)]
    assert (timeline.timed, timeline.around(5, 9), timeline.name(0)) == (False, [0], "page 1")


@pytest.mark.parametrize(
    "saved",
    [
        "Monte Carlo\n卷积\netcd\n",
        "\ufeffMonte Carlo \r\n\r\n卷积\r\netcd",
        "Monte Carlo, 卷积，etcd",
        "Monte Carlo\t卷积、etcd;",
        'sep=;\nTerm;Count\n"Monte Carlo";3\n"卷积";1\n"etcd";2\n;\n',
        "1. Monte Carlo\n2) 卷积\n- etcd\n* etcd",
    ],
)
def test_word_lists_as_people_save_them(no_ocr, tmp_path, saved):
    (tmp_path / "Terms.CSV").write_bytes(saved.encode())
    assert read_timeline(tmp_path / "Terms.CSV", no_ocr).slides == [
        Slide(("Monte Carlo", "卷积", "etcd"), is_list=True)
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("terms.txt", b"\n", "holds no words"),
        ("terms.txt", b"a\n" * 3_000_000, "larger than 5 MB"),
        ("terms", b"etcd\n", "end its name in .txt"),
        ("deck.pptx", b"PK", "damaged, locked by a password, or no PowerPoint file"),
        ("deck.key", b"PK", "Export it as PDF"),
        ("deck.pdf", b"%PDF-1.4 and no more", "Export it again"),
        ("slide.png", b"no picture", "not a picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_gets_one_message(no_ocr, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_timeline(tmp_path / name, no_ocr)


def test_corrections_are_kept_and_another_source_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("terms.txt").write_text("ectd\n")
    assert main(["slides", "terms.txt", "-o", "out"]) == 0
    Path("out/text/slide001.txt").write_text("etcd\n")
    assert main(["slides", "terms.txt", "-o", "out"]) == 0
    assert capsys.readouterr().out == "slide001 ectd\nslide001 etcd\n"
    Path("terms.txt").write_text("other\n")
    assert main(["slides", "terms.txt", "-o", "out"]) == 1
    assert read_slide(Path("out/text/slide001.txt")).lines == ("etcd",)


def test_a_killed_run_does_not_read_its_pictures_again(tmp_path):
    class Reader:
        threads = 1

        def __init__(self, allowed):
            self.allowed = allowed

        def read(self, rgb):
            if not self.allowed:
                raise KeyboardInterrupt
            self.allowed -= 1
            return Slide((f"grey {rgb[0, 0, 0]}",))

    (tmp_path / "deck").mkdir()
    for number in (1, 2, 10):
        Image.new("L", (8, 8), number).save(tmp_path / f"deck/Slide{number}.PNG")
    with pytest.raises(KeyboardInterrupt):
        read_timeline(tmp_path / "deck", Reader(2), tmp_path / "out")
    timeline = read_timeline(tmp_path / "deck", Reader(1), tmp_path / "out")
    assert [slide.lines[0] for slide in timeline.slides] == ["grey 1", "grey 2", "grey 10"]

import shutil
from pathlib import Path

import openpyxl
import pytest
from matplotlib.figure import Figure

from espnet_ext.cli.main import main
from espnet_ext.datadir.tables import read_table
from espnet_ext.slides.extract import extract_slides
from espnet_ext.slides.folder import read_slide_folder
from espnet_ext.slides.ocr import Ocr
from espnet_ext.slides.settings import SlideSettings
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.timeline import read_timeline

GOLDEN = Path(__file__).parents[1] / "slides/golden/version_1"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def slides(*arguments):
    return main(["slides", *arguments, "-o", "out"])


def kept():
    return read_timeline(Path("out"), Ocr()).slides


def clips():
    return {key: each.slide.lines[0] for key, each in read_slide_folder(Path("out")).items()}


def contents():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def test_a_new_source_replaces_all_that_was_read_from_the_old_and_nothing_else():
    write("lists/1.txt", "etcd"), write("lists/2.txt", "Raft")
    assert slides("lists") == 0
    write("out/notes.md", "mine")
    assert slides(write("terms.txt", "Paxos")) == 0
    assert (kept(), Path("out/notes.md").read_text()) == ([Slide(("Paxos",), is_list=True)], "mine")


@pytest.mark.parametrize("name", ["text/slide001.txt", "text/added.txt", "times"])
def test_a_new_source_does_not_replace_the_users_work(name, capsys):
    assert slides(write("terms.txt", "etcd")) == 0
    write(f"out/{name}", "slide001 0 5")
    before = contents()
    assert slides(write("terms.txt", "Paxos")) == 1
    assert contents() == before and name in capsys.readouterr().err


@pytest.mark.parametrize("name", ["text/slide001.txt", "text", "slides.json"])
def test_a_folder_of_the_users_own_is_left_alone(name):
    write(f"out/{name}", "[]")
    assert slides(write("terms.txt", "Paxos")) == 1
    assert contents() == {Path("out", name): b"[]"}


def test_a_source_that_fails_or_lies_in_the_folder_leaves_it_as_it_was():
    assert slides(write("terms.txt", "etcd")) == 0
    before = contents()
    assert [slides(write("deck.pdf", "no PDF")), slides("out/text"), slides("--clips", "terms.txt")] == [1, 1, 1]
    assert contents() == before


def test_a_folders_decks_are_read_and_other_files_are_named(caplog):
    write("deck/2.txt", "etcd"), write("deck/~$open.pptx", ""), write("deck/old.key", "")
    page = Figure()
    page.text(0.1, 0.3, "forced alignment")
    page.savefig("deck/1.pdf")
    assert slides("deck") == 0
    assert [slide.lines for slide in kept()] == [("forced alignment",), ("etcd",)]
    assert caplog.text.rstrip().endswith("word list: old.key")


@pytest.mark.parametrize(
    ("encoding", "terms"),
    [
        ("gb18030", ("卷积神经网络", "池化", "etcd")),
        ("utf-16", ("卷积神经网络", "Gödel")),
        ("utf-16-le", ("etcd", "Raft")),
        ("cp1252", ("Schrödinger", "Poincaré", "café")),
    ],
)
def test_a_list_in_another_encoding(encoding, terms):
    Path("terms.csv").write_bytes("\r\n".join(terms).encode(encoding))
    assert slides("terms.csv") == 0 and kept() == [Slide(terms, is_list=True)]


def test_a_workbook_gives_the_terms_of_each_sheet():
    workbook = openpyxl.Workbook()
    for row in ([], ["Term", "Count"], ["Monte Carlo", 3], ["#N/A", 1], ["卷积、池化", 2]):
        workbook.active.append(row)
    more = workbook.create_sheet()
    for row in (["术语"], ["etcd\nRaft"]):
        more.append(row)
    workbook.save("terms.xlsx")
    assert slides("terms.xlsx") == 0
    assert kept() == [Slide(("Monte Carlo", "卷积", "池化", "etcd", "Raft"), is_list=True)]


def test_clips_are_added_to_those_of_earlier_runs():
    assert slides("--clips", write("a.txt", "etcd"), "b.txt") == 1
    assert slides("--clips", write("c.txt", "Raft")) == 0
    assert (clips(), list(read_table(Path("out/failed")))) == ({"a": "etcd", "c": "Raft"}, ["b"])
    assert slides("--clips", write("a.txt", "Paxos"), write("b.txt", "Zab")) == 0
    assert (clips(), read_table(Path("out/failed"))) == ({"a": "Paxos", "b": "Zab", "c": "Raft"}, {})
    Path("c.txt").unlink()
    assert slides("--clips", "c.txt") == 1 and clips()["c"] == "Raft"


def test_another_file_of_the_same_name_does_not_take_a_clips_row(capsys):
    assert slides("--clips", write("monday/a.txt", "etcd")) == 0
    assert slides("--clips", write("tuesday/a.txt", "Raft")) == 1
    assert clips() == {"a": "etcd"} and "slide.scp" in capsys.readouterr().err


def test_a_corrected_row_stays_and_a_recipe_drops_only_the_clips_that_left():
    assert slides("--clips", write("a.txt", "etcd"), write("b.txt", "Raft")) == 0
    rows = read_table(Path("out/utt2slide"))
    write("out/utt2slide", f"a {rows['b']}\nb {rows['b']}\n")
    assert slides("--clips", "a.txt") == 0 and clips() == {"a": "Raft", "b": "Raft"}
    extract_slides({"a": Path("a.txt")}, Path("out"), SlideSettings())
    assert clips() == {"a": "Raft"}


def test_the_rows_of_a_folder_without_an_account_of_them_can_be_renewed():
    shutil.copytree(GOLDEN, "out")
    write("out/slides.json", '{"format_version": 1, "source": "utt2slide", "finished": true}')
    assert slides("--clips", write("u9.txt", "etcd")) == 0 and clips()["u1"] == "卷积神经网络"
    assert slides("--clips", write("u1.txt", "Raft")) == 0 and clips()["u1"] == "Raft"


def test_keywords_for_another_question_are_not_passed_off_as_new(capsys):
    arguments = "--clips", write("a.txt", "etcd"), "--keywords", "some/model"
    assert slides(*arguments) == 0
    write("out/keywords/slide.txt", "lemon")
    assert [slides(*arguments), slides(*arguments, "--question", "Which colours?")] == [0, 1]
    assert "another question" in capsys.readouterr().err

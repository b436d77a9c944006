"""An experiment's data folders, when both the user and the corpus change them."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.datadir.utterance import Region, Utterance
from espnet_ext.errors import UserError
from espnet_ext.systems.shared.data_folders import read_rows, write_sets

A, B, C, D = (Utterance(key, "s", Path(f"/videos/{key}.mp4"), f"text {key}") for key in "abcd")


@pytest.fixture
def train(tmp_path):
    write_sets(tmp_path / "data", {"train": [A, B, C]})
    return tmp_path / "data/train"


def edit(table, **rows):
    write_table(table, {key: value for key, value in (read_table(table) | rows).items() if value})


def test_edits_and_added_files_outlast_changes_to_the_corpus(train):
    edit(train / "text", a="corrected")
    for table in ("text", "utt2spk", "video.scp"):
        edit(train / table, c=None)
    (train / "utt2region").write_text("b 0 0 0.5 1\n")
    (train / "points").mkdir()
    (train / "points/a.npy").write_text("landmarks")
    (train / "landmarks.scp").write_text("a points/a.npy\n")
    (train / "notes.md").write_text("b has two faces")
    moved = replace(A, video=Path("/new/a.mp4"))
    expected = {
        "a": replace(moved, text="corrected", landmarks=train / "points/a.npy"),
        "b": replace(B, text="from the corpus", region=Region(0, 0, 0.5, 1)),
    }
    write_sets(train.parent, {"train": [moved, replace(B, text="from the corpus"), C, D]})
    assert read_rows(train) == expected | {"d": D}
    write_sets(train.parent, {"train": [moved, replace(B, text="from the corpus"), C]})
    assert read_rows(train) == expected
    assert [(train / name).read_text() for name in ("notes.md", "points/a.npy")] == ["b has two faces", "landmarks"]


@pytest.mark.parametrize("listed", [[replace(A, text="theirs"), B, C], [B, C]])
def test_an_edit_that_the_corpus_contradicts_stops_the_run(train, listed):
    edit(train / "text", a="mine")
    with pytest.raises(UserError, match="You have edited a in"):
        write_sets(train.parent, {"train": listed})
    assert read_table(train / "text")["a"] == "mine"
    write_sets(train.parent, {"train": [replace(A, text="mine"), B]})
    assert read_table(train / "text") == {"a": "mine", "b": "text b"}


def test_an_edited_set_that_leaves_the_corpus_comes_back_with_its_edits(train):
    data = train.parent
    write_sets(data, {"train": [A, B, C], "extra1": [D], "extra2": [D]})
    edit(data / "extra1/text", d="mine")
    write_sets(data, {"train": [A, B, C]})
    assert [path.name for path in data.parent.glob("data*/[!.]*") if path != train] == ["extra1"]
    assert not (data / "extra1").exists()
    write_sets(data, {"train": [A, B, C], "extra1": [D]})
    assert read_table(data / "extra1/text") == {"d": "mine"}


def test_a_kill_during_the_swap_loses_nothing(train, monkeypatch):
    edit(train / "text", a="mine")
    rename = Path.rename

    def rename_or_die(path, target):
        if target == train:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_or_die)
        write_sets(train.parent, {"train": [A, D]})
    write_sets(train.parent, {"train": [A, D]})
    assert read_table(train / "text") == {"a": "mine", "d": "text d"}


@pytest.mark.parametrize("is_run_again_first", [False, True])
def test_a_folder_without_a_record_of_the_corpus_loses_no_edit(train, is_run_again_first):
    shutil.rmtree(train / ".as_listed")
    edit(train / "text", a="mine")
    if is_run_again_first:
        write_sets(train.parent, {"train": [A, B, C]})
    write_sets(train.parent, {"train": [A, D]})
    kept = train if is_run_again_first else train.parents[1] / "data.earlier/train.1"
    assert read_table(kept / "text")["a"] == "mine" and read_rows(train).keys() == {"a", "d"}

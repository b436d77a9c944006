from pathlib import Path

import pytest

from espnet_ext.cli.main import main

FILES = {
    "one": "u1 a x\nu2 p\n",
    "one.conf": "u1 1 0.2\nu2 1\n",
    "two": "u2 p\nu1 a b\n",
    "two.conf": "u1 1 0.9\nu2 1\n",
    "three": "u1 a b\nu3\n",
    "dev_ref": "d yes\n",
    "dev_bad": "d no\n",
    "dev_good": "d yes\n",
    "empty": "",
    "taken.conf": "u1 1\n",
}


@pytest.fixture
def rover(tmp_path, monkeypatch, capsys):
    """Run ``avsr rover`` among FILES, and return the status and stderr."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("link").symlink_to("one")
    return lambda arguments: (main(["rover", "--unit", "word", *arguments.split()]), capsys.readouterr().err)


def test_every_id_gets_a_row_and_missing_ones_are_named(rover):
    status, err = rover("one two three -o new/out")
    assert (status, Path("new/out").read_text()) == (0, "u1 a b\nu2 p\nu3\n")
    assert "three lacks 1 of 3 ids and does not vote on them: u2" in err


@pytest.mark.parametrize(
    ("options", "word"), [("", "x"), ("--method confidence", "b"), ("--method confidence --alpha 1", "x")]
)
def test_methods(rover, options, word):
    assert rover(f"one two -o out {options}") == (0, "")
    assert Path("out").read_text() == f"u1 a {word}\nu2 p\n"


def test_nists_engine(sctk, rover):
    assert rover("one two -o out --engine sctk --method confidence") == (0, "")
    assert Path("out").read_text() == "u1 a b\nu2 p\n"


def test_dev_chooses_the_order(rover):
    status, err = rover("one two -o out --dev-ref dev_ref --dev-hyp dev_bad dev_good")
    assert (status, err) == (0, "Chosen on dev, at 0.00 % errors: two one --method votes\n")
    assert Path("out").read_text() == "u1 a b\nu2 p\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one two -o ./two", "would destroy an input, two"),
        ("link two -o one", "would destroy an input, link"),
        ("one two -o one.conf", "would destroy an input, one.conf"),
        ("one -o dev_ref --dev-ref dev_ref --dev-hyp dev_good", "would destroy an input, dev_ref"),
        ("one two -o three", "three already exists"),
        ("one two -o two/out", "Cannot write two/out"),
        ("one two -o taken", "taken.conf would be read as the confidences"),
        ("one absent -o out", "Cannot read absent"),
        ("empty -o out", "No rows in empty"),
        ("one three -o out --method confidence", "three has no confidences for u1"),
        ("one two -o out --alpha 0.2", "--method confidence"),
        ("one two -o out --method confidence --alpha 2", "from 0 to 1"),
        ("one two -o out --dev-ref dev_ref --dev-hyp dev_good", "2 --dev-hyp files"),
        ("one -o out --dev-ref dev_ref --dev-hyp two", "two (system 1) has ids that are not in the dev reference"),
    ],
)
def test_mistakes_get_one_message_and_change_no_file(rover, arguments, message):
    status, err = rover(arguments)
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
    assert {path.name: path.read_text() for path in Path().iterdir() if path.name != "link"} == FILES

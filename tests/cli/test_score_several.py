import json
from pathlib import Path

import pytest

from espnet_ext.cli.main import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, wrong in {"ref": 0, "a": 2, "b": 20, "c": 1}.items():
        Path(name).write_text(
            "".join(f"u{n} 用{'CPU' if n < wrong else 'GPU'}跑\n" for n in range(20)), encoding="utf-8"
        )


def test_each_is_paired_with_the_first(capsys):
    assert main(["score", "ref", "a", "b", "c", "--unit", "mixed"]) == 0
    lines = capsys.readouterr().out.splitlines()
    # 18 of 20 utterances have one more error; a binomial(20, 0.9) has the 95 % range 15 to 20, of 60 units.
    assert lines[2:5] == [
        "b",
        "  MER 33.33 % (95 % interval 33.33 to 33.33): 20 sub, 0 del, 0 ins in 60 Han characters and words",
        "  Against a: +30.00 points (paired 95 % interval +25.00 to +33.33), worse",
    ]
    assert lines[-1] == "  Against a: -1.67 points (paired 95 % interval -5.00 to +0.00), not significant"


def test_json_lists_the_rows_that_each_gets_alone(capsys):
    def printed(*words):
        assert main(["score", "ref", *words, "--unit", "mixed", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    first, second = printed("b", "a", "--system", "old", "--system", "new")
    assert second.pop("paired") == {"old": pytest.approx({"difference": -30, "ci_low": -100 / 3, "ci_high": -25})}
    assert [first, second] == [printed("b", "--system", "old"), printed("a", "--system", "new")]


def test_han_ignores_the_other_words(capsys):
    assert main(["score", "ref", "b", "--unit", "han"]) == 0
    expected = "Han CER 0.00 % (95 % interval 0.00 to 0.00): 0 sub, 0 del, 0 ins in 40 Han characters\n"
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [(["b", "--system", "x"], "once for each"), (["b", "--sclite-report", "r"], "one HYP"), (["gone"], "gone")],
)
def test_a_mistake_prints_no_score(capsys, words, message):
    assert main(["score", "ref", "a", *words, "--unit", "mixed"]) == 1
    out, err = capsys.readouterr()
    assert out == "" and message in err

import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from espnet_ext.cli.main import main


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Write the files ``ref`` and ``hyp``, score them, and return the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(reference, hypothesis, *options, unit="word"):
        Path("ref").write_bytes(reference.encode())
        Path("hyp").write_bytes(hypothesis.encode())
        return main(["score", "ref", "hyp", "--unit", unit, *options]), *capsys.readouterr()

    return run


def test_json_is_a_results_row(score):
    status, out, err = score("u a b c d\n", "u a x c\n", "--json", "--system", "small")
    names = {"system": "small", "set": "ref", "condition": "clean", "unit": "word"}
    numbers = {"error_rate": 50, "sub": 1, "del": 1, "ins": 0, "ref_len": 4, "ci_low": 50, "ci_high": 50}
    assert (status, json.loads(out), err) == (0, names | numbers, "")


def test_the_line_names_the_unit_and_reads_windows_files(score):
    status, out, _ = score("\ufeffu1 我们用 GPU\r\nu2\t训练\r\n", "u2 训练\n\nu1 我们用cpu", unit="char")
    assert (status, out) == (0, "CER 12.50 % (95 % interval 0.00 to 16.67): 1 sub, 0 del, 0 ins in 8 characters\n")


@pytest.mark.parametrize(
    ("reference", "hypothesis", "warning"),
    [
        ("u1 a\nlost b\n", "u1 a\n", "hyp lacks 1 of 2 ids, which score as deletions: lost"),
        ("u 今天天气很好\n", "u 今天天气很好\n", "--unit char"),
        ("u 今天 天气 很 好\n", "u 今天天气很好\n", "hyp is Chinese without spaces"),
        ("bin blue (s1-1)\n", "bin red (s1-1)\n", "trn format"),
    ],
)
def test_warnings_go_to_stderr(score, reference, hypothesis, warning):
    status, out, err = score(reference, hypothesis, "--json")
    assert (status, json.loads(out)["unit"]) == (0, "word")
    assert warning in err


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "message"),
    [
        ("u a\n", "u a\nstray b\n", [], "hyp has ids that are not in ref: 'stray'"),
        ("u a\n", "u a\nu b\n", [], "hyp, line 2"),
        ("u\n", "u a\n", [], "ref has no text"),
        ("u a\n", "u a\n", ["--sclite-report", "./hyp"], "would destroy an input"),
        ("u\tanna\ta b\n", "u a\n", [], "ref, line 1: there are more cells"),
        ("id,text\nu,#N/A\n", "u a\n", [], "ref, line 2: #N/A is a spreadsheet's error"),
        ("u ...\n", "u a\n", [], "only punctuation"),
        ("u a\n", "u a\n", ["--utt2slide", "ref"], "--terms"),
        ("u a\n", "u a\n", ["--terms", "ref", "--utt2slide", "hyp"], "no row in ref: a"),
        ("u a\n", "u a\n", ["--utt2spk", "ref"], "--sclite-report"),
    ],
)
def test_mistakes_get_one_message(score, reference, hypothesis, options, message):
    status, out, err = score(reference, hypothesis, *options)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


TABLES = [
    "u1 red green, blue\nu2 {}\n",
    'u1,"red green, blue"\nu2,{}\n',
    '"u1";"red green, blue"\r\n"u2";"{}"\r\n;\r\n',
    'u1,"red green,\nblue"\nu2,{}\n',
    "id text\nu1 red green, blue\nu2 {}\n",
    "name\ttranscript\nu1\tred green, blue\n\u200eu2\t{}\n",
    'Results,,\nSpeaker,File,Text\nanna,clips/u1.mp4,"red green, blue"\nbo,u2.mp4,{}\n',
    "视频\t说话人\t文本\nu1\t王\tred green, blue\nu2\t李\t{}\n",
]


def counts(printed):
    row = json.loads(printed)
    return row["sub"], row["del"], row["ins"], row["ref_len"]


@pytest.mark.parametrize("table", TABLES)
def test_every_form_of_table_gives_the_same_counts(score, table):
    for reference, hypothesis in ((table, table), (table, TABLES[0]), (TABLES[0], table)):
        assert counts(score(reference.format("one two"), hypothesis.format("won two"), "--json")[1]) == (1, 0, 0, 5)


@pytest.mark.parametrize(
    ("text", "words"),
    [("clip we use sound, video, text\n", 5), ("anna|1 a b\nanna|2 c\n", 3), ("video red\nu2 blue\n", 2)],
)
def test_a_kaldi_table_is_not_taken_for_another_form(score, text, words):
    assert counts(score(text, text, "--json")[1]) == (0, 0, 0, words)


def test_a_workbook_may_hold_both_sides_and_another_the_terms(tmp_path, capsys):
    sheets = {"both": [["id", "prediction", "reference"], [7, "a red fox", "red fox"]], "terms": [[7, "red fox"]]}
    for name, rows in sheets.items():
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(tmp_path / f"{name}.xlsx")
    both, terms = (str(tmp_path / f"{name}.xlsx") for name in sheets)
    assert main(["score", both, both, "--unit", "word", "--terms", terms, "--json"]) == 0
    printed = capsys.readouterr().out
    assert counts(printed) == (0, 0, 1, 2) and json.loads(printed)["terms_spoken"] == 1


def test_sclites_report_groups_by_speaker(sctk, score):
    Path("utt2spk").write_text("u anna\n")
    assert score("u x^{2} b\n", "u b\n", "--sclite-report", "new/report", "--utt2spk", "utt2spk", "--no_fold")[0] == 0
    assert "(anna-u)\nScores: (#C #S #D #I) 1 0 1 0" in Path("new/report").read_text(encoding="utf-8")


def test_scoring_and_fusing_import_neither_torch_nor_espnet(tmp_path):
    (tmp_path / "text").write_text("u a\n")
    program = (
        "import sys; from espnet_ext.cli.main import main\n"
        "assert main('score text text --unit word'.split()) == main('rover text --unit word -o out'.split()) == 0\n"
        "print(sorted({'torch', 'espnet2', 'pydantic'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize(("options", "errors"), [([], 0), (["--no_fold"], 3)])
def test_scripts_are_folded_unless_that_is_switched_off(score, options, errors):
    row = json.loads(score("u 机器学习\n", "u 機器學習\n", "--json", *options, unit="char")[1])
    assert (row["sub"], row["del"], row["ins"], row["ref_len"]) == (errors, 0, 0, 4)


def test_one_line_says_when_folding_changed_the_text(score):
    err = score("u room five\nv yes\n", "u Room 5.\nv YES\n")[2]
    assert err.count("\n") == 1 and "changed 1 of 2 utterances" in err and "--no_fold" in err
    assert score("u room five\n", "u Room 5.\n", "--no_fold")[2] == score("u yes\n", "u YES\n")[2] == ""


def test_errors_on_terms_are_reported_apart(score):
    Path("terms").write_text("s1 万科 断崖 藏獒\n", encoding="utf-8")
    Path("utt2slide").write_text("u s1\n")
    options = ["--terms", "terms", "--utt2slide", "utt2slide"]
    assert score("u 万科说房价断崖下跌\n", "u 万客说房价斷崖下。\n", *options, unit="char")[1].splitlines()[1:] == [
        "CER on terms 25.00 %: 1 errors in 4 characters",
        "CER on the rest 20.00 %: 1 errors in 5 characters",
        "Missed 1 of 2 spoken terms: 万科 (u)",
    ]
    assert "add --utt2slide" in score("u 万科\n", "u 万科\n", "--terms", "terms", unit="char")[2]


def test_commas_let_a_term_have_several_words(score):
    Path("terms").write_text("u Monte Carlo, Kubernetes\n")
    row = json.loads(score("u by monte carlo\n", "u by monty carlo\n", "--terms", "terms", "--json")[1])
    assert (row["term_error_rate"], row["rest_error_rate"], row["terms_spoken"], row["terms_missed"]) == (50, 0, 1, 1)


@pytest.mark.parametrize(
    "table",
    [
        "a 万科 绿地\nb 保利 恒大 1,000亿\n",
        "a 万科，绿地\nb 保利,恒大,1,000亿\n",
        "a\t万科\t绿地\nb\t保利\t恒大\t1,000亿\n",
    ],
)
def test_a_comma_between_digits_parts_no_terms(score, table):
    Path("terms").write_text(table, encoding="utf-8")
    out = score(
        "a 万科和绿地\nb 保利恒大一千亿\n", "a 万客和绿地\nb 保利很大一千亿\n", "--terms", "terms", unit="char"
    )[1]
    assert "Missed 2 of 5" in out


def test_a_term_table_of_two_styles_is_refused(score):
    Path("terms").write_text("a 保利, 恒大\n\nb 万科 绿地\n", encoding="utf-8")
    status, out, err = score("a 保利\nb 万科\n", "a 保利\n", "--terms", "terms", unit="char")
    assert (status, out) == (1, "") and "terms, line 3: b has only spaces, but line 1" in err


def test_the_terms_that_avsr_slides_prints_can_be_scored(score, capsys):
    Path("deck").mkdir()
    Path("deck/1.txt").write_text("free speech\n")
    Path("deck/2.txt").write_text("etcd\nKubernetes\n")
    assert main(["slides", "deck", "-o", "out"]) == 0
    Path("terms").write_text(capsys.readouterr().out)
    assert "Missed 1 of 2" in score("slide001 free speech\nslide002 etcd\n", "slide002 etcd\n", "--terms", "terms")[1]

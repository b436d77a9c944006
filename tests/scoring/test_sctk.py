import random
import re
import shutil
import string
import subprocess
from pathlib import Path

import pytest

from espnet_ext.errors import UserError
from espnet_ext.scoring.errors import score
from espnet_ext.scoring.rover import RoverSettings, rover
from espnet_ext.scoring.sctk import MAX_UNITS, sctk_available, write_sclite_report
from espnet_ext.scoring.transcripts import Transcript

AWKWARD = [*string.punctuation, "x^{2}", "f(x)", "(a)", "{ a / b }", ";;", "**", "a*", "a;b", "a-", "a", "A", "\\;"]
AWKWARD += [
    "我们",
    "😀",
    "😁",
    "𠀀",
    "É",
    "è",
    "İ",
    "ı",
    "ς",
    "σ",
    "\0",
    "\x1b",
    "<ALT_BEGIN>",
    "%s%n",
    "w" * 300 + "1",
]
AWKWARD += ["w" * 300 + "2", "IGNORE_TIME_SEGMENT_IN_SCORING"]


def reported_counts(path):
    rows = re.findall(r"Scores: \(#C #S #D #I\) \d+ (\d+) (\d+) (\d+)", path.read_text(encoding="utf-8"))
    return sorted(tuple(map(int, row)) for row in rows)


@pytest.mark.parametrize("unit", ["word", "char", "mixed", "han"])
def test_the_report_has_our_counts_for_any_text_id_and_speaker(sctk, tmp_path, unit):
    rng = random.Random(0)
    ids = [*AWKWARD, *(f"u{n}" for n in range(200))]
    references, hypotheses = (
        {key: " ".join(rng.choices(AWKWARD, k=rng.randint(0, 12))) for key in ids} for _ in range(2)
    )
    del hypotheses["u0"]
    write_sclite_report(references, hypotheses, unit, {key: key for key in ids[::2]}, tmp_path / "report")
    ours = score(references, hypotheses, unit).utterances.values()
    assert reported_counts(tmp_path / "report") == sorted(counts[:3] for counts in ours)


def test_the_report_is_readable(sctk, tmp_path):
    references = {"s1_bbaf2n": "it's blue now", "talk-1": "我们 训练"}
    speakers = {"s1_bbaf2n": "s1", "talk-1": "张三"}
    write_sclite_report(references, {**references, "s1_bbaf2n": "it's red now"}, "word", speakers, tmp_path / "report")
    report = " ".join((tmp_path / "report").read_text(encoding="utf-8").split())
    for expected in ("(s1-s1_bbaf2n)", "REF: it's BLUE now HYP: it's RED now", "| 张三 |", "REF: 我们 训练", "Sum/Avg"):
        assert expected in report


def test_the_report_refuses_an_overlong_utterance(tmp_path):
    with pytest.raises(UserError, match="lecture has 5,001 units"):
        write_sclite_report({"lecture": "x" * (MAX_UNITS + 1)}, {}, "char", {}, tmp_path / "report")


def test_plain_programs_work_without_debians_launcher(sctk, tmp_path, monkeypatch):
    if sctk:
        folder = subprocess.run([*sctk, "path"], capture_output=True, text=True, check=True).stdout.strip()
    else:
        folder = str(Path(shutil.which("sclite")).parent)
    monkeypatch.setenv("PATH", folder)
    write_sclite_report({"u": "a b"}, {"u": "a"}, "word", {}, tmp_path / "report")
    assert reported_counts(tmp_path / "report") == [(0, 1, 0)]
    systems = [{"u": Transcript(text)} for text in "abb"]
    assert rover(systems, "word", RoverSettings(), "sctk") == {"u": "b"}


def test_a_missing_toolkit_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not sctk_available()
    with pytest.raises(UserError, match="Install sctk"):
        write_sclite_report({"u": "a"}, {}, "word", {}, tmp_path / "report")
    with pytest.raises(UserError, match="Install sctk"):
        rover([{"u": Transcript("a")}], "word", RoverSettings(), "sctk")

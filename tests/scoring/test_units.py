import random
import re
import subprocess

import pytest

from espnet_ext.errors import UserError
from espnet_ext.scoring.errors import score
from espnet_ext.scoring.terms import score_terms
from espnet_ext.text.normalise import split_units


@pytest.mark.parametrize(
    ("unit", "expected"), [("mixed", "二 〇 年 用 gpt-4 和 it's 3.5 𠀀 café"), ("han", "二 〇 年 用 和 𠀀")]
)
def test_han_characters_stand_alone(unit, expected):
    assert split_units("二〇年 用ＧＰＴ-4和It's 3.5𠀀Café", unit) == expected.split()


def test_mixed_counts_are_those_of_sclites_own_splitting(sctk, tmp_path):
    rng, pieces = random.Random(0), [*"我们用训练", "gpu", "a", "42", " ", " "]
    sides = [{f"s_{n}": "".join(rng.choices(pieces, k=rng.randint(1, 15))) for n in range(300)} for _ in range(2)]
    for name, texts in zip(("ref", "hyp"), sides, strict=True):
        (tmp_path / name).write_text("".join(f"{text} ({key})\n" for key, text in texts.items()), encoding="utf-8")
    options = "-r ref trn -h hyp trn -i spu_id -e utf-8 -c NOASCII -o pralign stdout"
    report = subprocess.check_output([*sctk, "sclite", *options.split()], cwd=tmp_path, encoding="utf-8")
    found = re.findall(r"id: \((\S+)\)\nScores: \(#C #S #D #I\) \d+ (\d+) (\d+) (\d+)", report)
    ours = {key: counts[:3] for key, counts in score(*sides, "mixed").utterances.items()}
    assert ours == {key: tuple(map(int, counts)) for key, *counts in found}


@pytest.mark.parametrize(("unit", "on_terms", "missed"), [("mixed", (1, 0, 0, 3), ["GPU"]), ("han", (0, 0, 0, 2), [])])
def test_a_latin_term_is_one_unit_or_none(unit, on_terms, missed):
    found = score_terms({"u": "用GPU训练"}, {"u": "用CPU训练"}, {"u": ["GPU", "训练"]}, unit)
    assert (found.on_terms.total, [term for _, term in found.missed]) == (on_terms, missed)


def test_han_needs_han_characters():
    with pytest.raises(UserError, match="no Han characters"):
        score({"u": "only english"}, {"u": "好"}, "han")

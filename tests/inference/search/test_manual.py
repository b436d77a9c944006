import re
from pathlib import Path

from espnet_ext.inference.recogniser import Recogniser
from tests import tiny

GOLDEN = Path(__file__).parents[1] / "golden/version_1"
MANUAL = Path(__file__).parents[3] / "docs/decoding.md"


def test_the_manuals_scorer_changes_what_is_read():
    (example,) = (block for block in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S) if "Favour" in block)
    names = {}
    exec(example.replace('"exp/best"', repr(str(GOLDEN))).replace("weight=2.0", "weight=50.0"), names)
    assert Recogniser.load(GOLDEN).read(tiny.draw("red")).text == "red"
    assert "green" in names["recogniser"].read(tiny.draw("red")).text

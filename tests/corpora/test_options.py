import re
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from espnet_ext.corpora import find_corpus, grid
from espnet_ext.corpora.generated import mini
from espnet_ext.errors import UserError


@pytest.mark.parametrize("corpus", [grid, mini])
def test_options_can_become_command_line_options(corpus):
    for field in corpus.Options.model_fields.values():
        assert field.description and type(field.default) in (str, int)
    with pytest.raises(ValidationError):
        corpus.Options(misspelt=1)


def test_every_corpus_that_a_recipe_names_is_found():
    scripts = (Path(__file__).parents[2] / "egs2").glob("*/*/run.sh")
    names = {re.search(r'"\$0" (\w+)', script.read_text().rpartition("exec ")[2])[1] for script in scripts}
    assert {"folders", "stream_folders", "talk_folders", "mini", "grid"} <= names
    for name in names:
        assert callable(find_corpus(name).prepare) and find_corpus(name).Options
    assert find_corpus("espnet_ext.corpora.generated.mini") is mini
    with pytest.raises(UserError, match="no corpus gird"):
        find_corpus("gird")


def test_listing_the_options_loads_nothing_heavy():
    script = "import sys, espnet_ext.corpora.grid, espnet_ext.corpora.generated.mini; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"av", "cv2", "espnet2", "mediapipe", "numpy", "torch"} & set(loaded)

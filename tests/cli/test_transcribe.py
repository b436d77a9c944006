import json
from unittest.mock import patch

import pytest

from espnet_ext.cli.main import main
from espnet_ext.inference.recogniser import Networks
from espnet_ext.media.mux import write_mp4
from tests import tiny
from tests.inference.test_packed import GOLDEN

MODEL = ["--model", str(GOLDEN / "version_1")]


@pytest.fixture
def videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_mp4(tiny.draw("red green").frames, tmp_path / "one.mp4")
    write_mp4(tiny.draw("green blue").frames, tmp_path / "讲座 'two'.mp4")
    (tmp_path / "empty.mp4").touch()
    return tmp_path


def test_a_line_for_each_file(videos, capsys):
    assert main(["transcribe", "one.mp4", "讲座 'two'.mp4", *MODEL]) == 0
    assert capsys.readouterr().out == "one red green\n讲座_'two' green blue\n"


@pytest.mark.parametrize("option", ["fast", "greedy_ctc"])
def test_a_quicker_search_reads_the_same_and_the_speed_is_told(videos, capsys, caplog, option):
    with patch.object(Networks, "search", autospec=True, side_effect=Networks.search) as search:
        assert main(["transcribe", "one.mp4", *MODEL, f"--{option}"]) == 0
    assert getattr(search.call_args.args[2], option)
    printed = capsys.readouterr()
    assert printed.out == "one red green\n"
    assert "Read 0.4 s, real-time factor" in printed.err + caplog.text


def test_a_bad_file_keeps_its_row_and_the_rest_go_on(videos):
    assert main(["transcribe", "empty.mp4", "one.mp4", *MODEL, "--format", "json", "-o", "out.json"]) == 1
    bad, good = json.loads((videos / "out.json").read_text())
    assert (bad["id"], bad["text"], good) == ("empty", "", {"id": "one", "text": "red green"})
    assert "empty.mp4 is empty" in bad["error"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["one.mp4", "other/one.mkv", *MODEL], "Several files would have the id one"),
        (["one.mp4", "-o", "one.mp4", *MODEL], "would destroy an input"),
        (["-o", "one.mp4", "empty.mp4", *MODEL], "one.mp4 is not a text file"),
        (["one.mp4", "--landmarks", "typo.npy", *MODEL], "typo.npy is missing"),
        (["one.mp4", "--model", "."], "is not a packed model"),
        (["one.mp4", "--streams", "audio", *MODEL], "This model reads only lips"),
        (["one.mp4", "--no-mouth", *MODEL], "No face found"),
    ],
)
def test_mistakes_get_a_message(videos, capsys, caplog, words, message):
    assert main(["transcribe", *words]) != 0
    assert message in capsys.readouterr().err + caplog.text

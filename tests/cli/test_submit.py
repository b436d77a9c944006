import pytest

from espnet_ext.cli.main import main


@pytest.fixture
def submit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(hypotheses, ids, output="out"):
        (tmp_path / "hyp").write_bytes(hypotheses.encode())
        (tmp_path / "ids").write_bytes(ids.encode())
        return main(["submit", "hyp", "--ids", "ids", "-o", output])

    return run


@pytest.mark.parametrize(
    "ids",
    [
        "1_2\n13_1\n1_4\n",
        "\ufeff1_2 s1\r\n\r\n13_1\ts2\r\n1_4 s1",
        "id\n1_2\n13_1\n1_4",
        "no,file\n1,1_2\n2,13_1\n3,1_4",
    ],
)
def test_a_line_for_each_id_in_the_ids_order(submit, tmp_path, caplog, ids):
    assert submit("\ufeff1_4\r\n13_1\t我们  用 GPU \r\n1_2 =1+1\r\n", ids) == 0
    assert (tmp_path / "out").read_bytes() == "1_2 =1+1\n13_1 我们 用 GPU\n1_4\n".encode()
    assert "1 of 3 results are empty: 1_4" in caplog.text


def test_every_kind_of_wrong_id_is_named_and_nothing_is_written(submit, tmp_path, capsys):
    assert submit("a x\nb y\nb z\nd w\n", "a\nb\nc\na\n") == 1
    assert "1 repeated in ids: a; 1 missing: c; 1 extra: d; 1 repeated: b" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("ids", "output", "message"), [("", "out", "lists no ids"), ("a", "hyp", "would destroy an input")]
)
def test_other_mistakes(submit, capsys, ids, output, message):
    assert submit("a x\n", ids, output) == 1
    assert message in capsys.readouterr().err

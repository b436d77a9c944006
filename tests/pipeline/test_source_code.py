import pytest

from espnet_ext.pipeline.source_code import code_digest

FILES = {
    "plug/__init__.py": "raise RuntimeError('must not be imported')",
    "plug/net.py": "import json, borrowed\nfrom . import layers\n\ndef build():\n    from beside import WIDTH\n",
    "plug/layers.py": "from plug.net import build\nDEPTH = 1\n",
    "plug/unused.py": "",
    "beside.py": "WIDTH = 8\n",
    "borrowed.py": "",
}


@pytest.mark.parametrize(
    ("file", "line", "counts"),
    [
        ("plug/net.py", "x = 1", True),
        ("plug/layers.py", "DEPTH = 2", True),
        ("beside.py", "WIDTH = 9", True),
        ("plug/net.py", "# a remark", False),
        ("plug/unused.py", "x = 1", False),
        ("borrowed.py", "x = 1", False),
    ],
)
def test_what_counts_as_an_edit(tmp_path, monkeypatch, file, line, counts):
    (tmp_path / "plug").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    before = code_digest("plug.net", is_library="borrowed".__eq__)
    (tmp_path / file).write_text(f"{FILES[file]}\n{line}\n")
    assert (code_digest("plug.net", is_library="borrowed".__eq__) != before) == counts

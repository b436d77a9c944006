import logging
from pathlib import Path

import pytest

from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import read_folder
from espnet_ext.datadir.validate import find_problems


class User:
    """Works in an empty folder. Importing never decodes a video, so any bytes of its own will do for one."""

    def __init__(self, capsys, caplog):
        self._capsys, self._caplog = capsys, caplog
        self.messages = ""

    def write(self, name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def videos(self, *names):
        for name in names:
            self.write(f"videos/{name}", f"video {name}")

    def _run(self, words):
        self._caplog.clear()
        status = main(["import", "videos", "-o", "data", *words])
        self.messages = self._capsys.readouterr().err + self._caplog.text
        return status

    def imports(self, *words, valid=True):
        assert self._run(words) == 0, self.messages
        folders = sorted(Path("data").glob("*/"))
        assert not valid or not [problem for folder in folders for problem in find_problems(folder)]
        return {folder.name: read_folder(folder) for folder in folders}

    def is_refused(self, *words):
        before = sorted(Path("data").rglob("*"))
        assert self._run(words) == 1
        assert sorted(Path("data").rglob("*")) == before
        return self.messages


@pytest.fixture
def user(tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO)
    return User(capsys, caplog)

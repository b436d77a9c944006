"""Never rewrite ``golden/``: these are finished experiments as 4ea3cee left them, whose shards have version 1.

Each has its data folders and configs, on the bars and tones of ``tests/tiny_av.py``, but no videos or checkpoints.
"""

import pkgutil
import shutil
from pathlib import Path

import pytest

from espnet_ext import Clip, load
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import read_json
from espnet_ext.lips.store import CropStore
from tests.recipes.running import run_jobs_here

GOLDEN = Path(__file__).with_name("golden")
CORPORA = {"vsr": "folders", "avsr": "folders", "hmm": "stream_folders", "whisper": "talk_folders"}


def transcripts():
    patterns = ("decode/*/*/*.txt", "decode/*/*/*.conf", "only/decode/*/text", "only/decode/*/text.conf")
    return {path: path.read_text() for pattern in patterns for path in Path("exp").glob(pattern)}


def read_by_the_best():
    model, store = load("exp/best", "cpu").model, CropStore(Path("exp/crops/test"))
    streams, keys = model.capabilities.streams[0], list(store.frame_counts)
    clips = [
        Clip(None if streams == "video" else store.audio(key), None if streams == "audio" else store.lips(key))
        for key in keys
    ]
    return {key: best.text for key, (best,) in zip(keys, model.decode(clips), strict=True)}


@pytest.mark.parametrize("first_stage", ["decode", "score"])
@pytest.mark.parametrize("task", CORPORA)
def test_it_is_scored_and_packed_again_without_decoding(task, first_stage, tmp_path, monkeypatch):
    shutil.unpack_archive(GOLDEN / f"{task}_version_1.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    for table in tmp_path.rglob("slide.scp"):  # the slides have moved with the folder
        table.write_text(table.read_text().replace(f"/tmp/project/{task}", str(tmp_path)))
    run_jobs_here(monkeypatch)
    monkeypatch.setattr(f"espnet_ext.systems.{task}.decoding_jobs.decode", lambda *_, **__: pytest.fail("It decodes."))
    rows, texts, read = read_json(Path("exp/results.json")), transcripts(), read_by_the_best()
    assert any(read.values()) and read in [read_table(path) for path in texts if path.suffix != ".conf"]
    Path("exp/results.json").unlink()

    pkgutil.resolve_name(f"espnet_ext.systems.{task}.__main__:run")(["run.sh", CORPORA[task], "--stage", first_stage])
    found = read_json(Path("exp/results.json"))
    assert [{key: new[key] for key in old} for old, new in zip(rows, found, strict=True)] == rows
    assert (transcripts(), read_by_the_best()) == (texts, read)

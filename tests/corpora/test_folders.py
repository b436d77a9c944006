import pytest

from espnet_ext.corpora import folders, stream_folders, talk_folders
from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError


def sounds(reader, corpus):
    return {name: rows[0].audio for name, rows in reader.prepare(corpus, None, reader.Options()).items()}


def test_which_sets_each_reader_needs_and_where_it_finds_their_sound(tmp_path):
    video, sound = tmp_path / "a.mp4", str(tmp_path / "a.wav")
    with pytest.raises(UserError, match="holds no data folder"):
        sounds(talk_folders, tmp_path)
    write_folder(tmp_path / "test", [Utterance("a", "s", None, "hello", audio=sound)])
    assert sounds(talk_folders, tmp_path) == {"test": sound}
    for reader in (folders, stream_folders):
        with pytest.raises(UserError, match="train is missing"):
            sounds(reader, tmp_path)
    for name in ("train", "dev"):
        write_folder(tmp_path / name, [Utterance("a", "s", video, "hello")])
    assert sounds(folders, tmp_path) == {"train": None, "dev": None}
    assert sounds(stream_folders, tmp_path) == {"train": str(video), "dev": str(video), "test": sound}


def test_a_recipe_without_a_corpus_asks_for_one():
    with pytest.raises(UserError, match="Give --corpus DIR"):
        sounds(folders, None)

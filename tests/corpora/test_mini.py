from collections import Counter
from itertools import pairwise

import av
import numpy as np
import pytest
from scipy.stats import chisquare

from espnet_ext.corpora.generated import mini
from espnet_ext.corpora.generated.drawn_speech import VOCABULARY
from espnet_ext.errors import UserError
from espnet_ext.media.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME

FEW = mini.Options(train_clips=3, dev_clips=1, test_clips=1)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def sets(downloads):
    return mini.prepare(None, downloads, FEW)


def decode(path):
    with av.open(path) as container:
        frames = np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])
    with av.open(path) as container:
        blocks = list(container.decode(audio=0))
        assert (container.streams.video[0].average_rate, blocks[0].sample_rate) == (FPS, SAMPLE_RATE)
    return frames, np.concatenate([block.to_ndarray()[0] for block in blocks])


def test_rows_are_complete(sets):
    assert {name: len(rows) for name, rows in sets.items()} == {"train": 3, "dev": 1, "test": 1, "test_shuffled": 1}
    for row in sets["train"] + sets["dev"] + sets["test"]:
        assert row.video.is_absolute() and row.video.is_file() and row.audio == str(row.video)
        assert row.id == row.video.stem and row.id.startswith(row.speaker)
        assert [word.text for word in row.words] == row.text.split()


def test_kept_videos_still_match_their_transcripts(sets):
    """If these rows must change, raise VERSION too: users have this version's videos on disk."""
    assert (mini.VERSION, [(row.text, row.words[-1].end_s) for row in sets["train"]]) == (
        1,
        [("map wheel", 0.92), ("wheel food", 0.96), ("team five wheel", 1.4)],
    )


def test_sound_is_heard_exactly_during_the_words(sets):
    for row in sets["train"]:
        frames, sound = decode(row.video)
        by_frame = sound[: len(frames) * SAMPLES_PER_FRAME].reshape(len(frames), SAMPLES_PER_FRAME)
        loud = by_frame[:, 160:-160].std(axis=1) > 0.01
        middles_s = (np.arange(len(frames)) + 0.5) / FPS
        assert list(loud) == [any(word.start_s < time < word.end_s for word in row.words) for time in middles_s]


def test_a_repeat_touches_nothing(sets, downloads, snapshot):
    before = snapshot(downloads)
    assert mini.prepare(None, downloads, FEW) == sets
    assert snapshot(downloads) == before


def test_a_killed_run_in_the_users_folder_ends_with_the_same_videos(sets, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    first = mini.prepare(tmp_path, tmp_path / "unused", FEW.model_copy(update={"train_clips": 1}))
    scratch = first["train"][0].video.with_name(f".partial.{sets['train'][1].video.name}")
    scratch.write_text("half a video")
    again = mini.prepare(tmp_path, tmp_path / "unused", FEW)
    for ours, expected in zip(again["train"], sets["train"], strict=True):
        assert (ours.id, ours.words) == (expected.id, expected.words)
        assert all(map(np.array_equal, decode(ours.video), decode(expected.video)))
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not scratch.exists() and not (tmp_path / "unused").exists()


def test_another_seed_does_not_reuse_the_videos(sets, downloads):
    other = mini.prepare(None, downloads, mini.Options(train_clips=1, dev_clips=1, test_clips=1, corpus_seed=1))
    assert other["test"][0].text != sets["test"][0].text
    assert other["test"][0].video != sets["test"][0].video


def test_neither_the_last_word_nor_the_speaker_nor_the_length_predicts_a_word(tmp_path, monkeypatch):
    monkeypatch.setattr(mini, "_generate", lambda folder, clips: None)
    rows = mini.prepare(None, tmp_path, mini.Options(train_clips=1500))["train"]
    assert {len(row.words) for row in rows} == {2, 3, 4}
    by_last_word = Counter(pair for row in rows for pair in pairwise(row.text.split()))
    by_speaker = Counter((row.speaker, word.text) for row in rows for word in row.words)
    by_length = Counter((round((word.end_s - word.start_s) * FPS), word.text) for row in rows for word in row.words)
    for counts, cues in [(by_last_word, len(VOCABULARY)), (by_speaker, 3), (by_length, 4)]:
        assert len(counts) == cues * len(VOCABULARY)
        assert chisquare(list(counts.values())).pvalue > 0.001


def test_a_corpus_path_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot generate the mini corpus.*--corpus"):
        mini.prepare(tmp_path / "file", tmp_path, FEW)

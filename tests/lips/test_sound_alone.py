"""Clips that are kept for their sound, where a task can do without lips."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from espnet_ext.datadir.utterance import Segment, Utterance
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.shard import crop_shard
from espnet_ext.lips.store import CropStore
from tests.media.recordings import H264, beep, beep_time, ffmpeg, flash

TONE = (0.3 * np.sin(np.arange(16000) / 7)).astype(np.float32)


@pytest.fixture
def clips(tmp_path):
    soundfile.write(tone := str(tmp_path / "tone.wav"), TONE, 16000)
    (tmp_path / "broken.mp4").write_text("not a video")
    return [
        Utterance("whole", "s", None, audio=tone),
        Utterance("cut", "s", None, audio=tone, segment=Segment("tone", 0.2, 0.6)),
        Utterance("past_the_end", "s", None, audio=tone, segment=Segment("tone", 2, 3)),
        Utterance("no_picture", "s", tmp_path / "broken.mp4", audio=tone),
        Utterance("nothing", "s", tmp_path / "broken.mp4"),
    ]


def test_the_sound_is_kept_with_no_face_in_any_frame(clips, tmp_path):
    crop_shard(clips, tmp_path / "1.zip", CropSettings(), allow_pipes=False, sound_is_enough=True)
    store = CropStore(tmp_path)
    assert store.frame_counts == {"whole": 25, "cut": 10, "no_picture": 25}
    assert store.rejected.keys() == {"past_the_end", "nothing"} and store.notes.keys() == {"no_picture"}
    np.testing.assert_allclose(store.audio("cut"), TONE[3200:9600], atol=1e-4)
    assert not store.has_lips("no_picture") and store.lips("no_picture").gaps() == [(0, 25)]


def test_the_other_tasks_still_reject_a_clip_without_lips(clips, tmp_path):
    crop_shard(clips[3:], tmp_path / "1.zip", CropSettings(), allow_pipes=False)
    assert CropStore(tmp_path).rejected.keys() == {"no_picture", "nothing"}


def test_a_stored_shard_of_sound_alone_still_reads():
    store = CropStore(Path(__file__).parent / "golden/sound_version_1")
    np.testing.assert_allclose(store.audio("tone"), TONE[:1280], atol=1e-4)
    assert store.lips("tone").frames.shape == (2, 96, 96, 3) and not store.has_lips("tone")


def test_a_recipe_notes_the_damage_and_the_track(tmp_path):
    options = "-map 0 -map 1 -map 2 -filter:a:1 aselect='not(between(t,1,2))' -c:a pcm_s16le"
    path = ffmpeg(flash(), "-f lavfi -t 4 -i anullsrc", beep(), H264, options, tmp_path / "a.mkv")
    clips = [Utterance("both", "s", path, audio=str(path)), Utterance("sound", "s", None, audio=str(path))]
    crop_shard(clips, tmp_path / "1.zip", CropSettings(source="mouth"), allow_pipes=False, sound_is_enough=True)
    store = CropStore(tmp_path)
    for name in ("both", "sound"):
        assert beep_time(store.audio(name)) == pytest.approx(3, abs=0.01)
        assert "skipped from 0:00:01.02 to 0:00:02.05. Audio track 2 was read, not 1." in store.notes[name]

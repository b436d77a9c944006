from pathlib import Path

import numpy as np
import pytest
import soundfile

from espnet_ext.augment.distorted_set import DistortedSet
from espnet_ext.cli.main import main
from espnet_ext.datadir.folder import read_folder, write_folder
from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.media.mux import write_mp4_with_sound
from espnet_ext.media.video import read_pictures
from tests.augment.test_distortion import snr_db, tone

GREYS = {"one": 40, "two": 120, "../three": 200}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    utterances = []
    for key, grey in GREYS.items():
        video = tmp_path / f"{grey}.mp4"
        write_mp4_with_sound(video, np.full((20, 96, 96, 3), grey, np.uint8), 4 * tone(5 * grey, 0.8))
        utterances.append(Utterance(key, "s", video, f"words of {key}", str(video)))
    write_folder(tmp_path / "data", [*utterances, Utterance("lost", "s", tmp_path / "lost.mp4", "gone")])


def distort(condition, output, *words):
    assert main(["distort", "data", condition, "-o", output, "--mouth", *words]) == 0
    return {each.id: each for each in read_folder(Path(output))}


def test_the_copy_is_a_data_folder_that_shows_what_its_manifest_says(caplog, tmp_path):
    copy = distort("video_mu50", "out")
    assert main(["validate", "out"]) == 0
    assert {key: each.text for key, each in copy.items()} == {key: f"words of {key}" for key in GREYS}
    for key, (corruption,) in DistortedSet.read(Path("out/distortions.jsonl")).draws[1].items():
        expected = np.full(20, GREYS[key])
        expected[corruption.start : corruption.start + 10] = GREYS[corruption.borrowed[0][0]]
        seen = [picture.rgb().mean() for picture in read_pictures(copy[key].video, 0, None, 9)]
        assert seen == pytest.approx(expected, abs=5)
        assert copy[key].video.resolve().parent == tmp_path / "out/clips"
    assert "is missing" in read_table(Path("out/rejected.txt"))["lost"]
    assert "Left out: lost" in caplog.text


def test_the_copy_is_made_again_unless_it_was_edited(capsys):
    assert distort("clean", "out") == distort("clean", "out/")
    Path("out/text").write_text("corrected")
    assert main(["distort", "data", "clean", "-o", "out", "--mouth"]) == 1
    assert Path("out/text").read_text() == "corrected" and "out was changed" in capsys.readouterr().err


def test_the_sound_keeps_its_snr_where_it_would_clip():
    clean, noisy = (soundfile.read(distort(name, name)["one"].audio)[0] for name in ("clean", "babble_-5db"))
    gain = noisy @ clean / (clean @ clean)
    assert gain < 0.9
    assert snr_db(gain * clean, noisy) == pytest.approx(-5, abs=0.1)


def test_a_folder_without_a_wav_scp_has_the_sound_of_its_videos():
    listed = soundfile.read(distort("clean", "listed")["one"].audio)[0]
    Path("data/wav.scp").unlink()
    assert listed.any() and np.array_equal(soundfile.read(distort("clean", "imported")["one"].audio)[0], listed)


def test_settings_can_come_from_a_file_and_the_media_can_be_left_out():
    Path("mine.yaml").write_text("streams: video\nvideo_kinds: [blur]\nblur: 0.3\n")
    assert main(["distort", "data", "mine.yaml", "-o", "out", "--mouth", "--manifest_only"]) == 0
    manifest, rejected = sorted(Path("out").iterdir())
    assert rejected.name == "rejected.txt"
    assert {corruption.amount for (corruption,) in DistortedSet.read(manifest).draws[1].values()} == {0.3}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mu40", "-o", "data"], "would destroy an input"),
        (["mu_40", "-o", "out"], "is not understood at 'mu'"),
        (["music_0db", "-o", "out"], "needs a folder of sound files"),
        (["babble_0db", "-o", "out", "--noise", "musan"], "The noise folder musan is missing"),
        (["mu40", "-o", "out", "--crops", "data"], "The crops and the data folder differ"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(tmp_path, capsys, words, message):
    before = sorted(tmp_path.rglob("*"))
    assert main(["distort", "data", *words]) == 1
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == before

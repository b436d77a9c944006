import numpy as np
import pytest
import soundfile

from espnet_ext.augment.conditions import parse_condition
from espnet_ext.augment.corruption import Condition, Corruption, Streams, apply_damage
from espnet_ext.augment.distortion import Distortion, distort
from espnet_ext.augment.sources import Donors, NoiseFolder, Sources
from espnet_ext.errors import UserError

LENGTHS = {"a": 50, "b": 7, "c": 64, "d": 12}
TONES_HZ = {"a": 250, "b": 500, "c": 1000, "d": 2000}


def tone(hz, seconds, rate=16000):
    return (0.2 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def make_clip(key):
    """A frame's first two pixels name its clip and its place. Each clip sounds a tone of its own."""
    frames = np.random.default_rng(ord(key)).integers(64, 192, (LENGTHS[key], 16, 16, 1), np.uint8)
    frames[:, 0, 0, 0], frames[:, 0, 1, 0] = ord(key), np.arange(LENGTHS[key])
    return Streams(frames, tone(TONES_HZ[key], LENGTHS[key] / 25))


CLIPS = {key: make_clip(key) for key in LENGTHS}
DONORS = Donors(LENGTHS, lambda key: CLIPS[key].frames, lambda key: CLIPS[key].samples)
SOURCES = Sources(DONORS)
CLIP = CLIPS["a"]


def run(name, seed=0, clip=CLIP, sources=SOURCES):
    return distort(clip, "a", parse_condition(name), sources, np.random.default_rng(seed))


def snr_db(clean, noisy):
    return 10 * np.log10(np.sum(clean.astype(float) ** 2) / np.sum((noisy.astype(float) - clean) ** 2))


def share_at(hz, samples):
    power = np.abs(np.fft.rfft(samples)) ** 2
    return power[np.abs(np.fft.rfftfreq(len(samples), 1 / 16000) - hz) < 30].sum() / power.sum()


def write_noise(folder, files):
    for name, samples in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, samples, 16000)
    return folder


@pytest.mark.parametrize(
    "name",
    [f"audio_{kind}_mu60" for kind in ("replace", "babble_0db", "drop", "shift")]
    + [f"video_{kind}_mu60" for kind in ("replace", "noise", "blur", "occlusion", "drop", "shift")]
    + ["both_mu60"],
)
def test_the_labels_mark_one_span_of_mu_percent_and_all_that_changed(name):
    clip = Streams(CLIP.frames, np.random.default_rng(0).normal(0, 0.1, len(CLIP.samples)).astype(np.float32))
    kept = [each.copy() for each in clip]
    out = run(name, clip=clip)
    assert out.condition == Condition[name.split("_")[0].upper()]
    for stream, before, after, labels in zip(("video", "audio"), clip, out, out[3:1:-1], strict=False):
        changed = (before != after).reshape(50, -1).any(axis=1)
        assert (after.shape, after.dtype) == (before.shape, before.dtype)
        assert not (changed & ~labels).any()
        if name.startswith((stream, "both")):
            assert labels.sum() == np.ptp(np.flatnonzero(labels)) + 1 == 30
            assert changed.sum() >= 29  # a shift can leave the clip's first or last frame as it was
        else:
            assert not labels.any()
    assert all(map(np.array_equal, clip, kept))


def test_a_replaced_span_is_consecutive_frames_of_other_utterances():
    chained = 0
    for seed in range(40):
        out = run("video_mu80", seed)
        keys, places = out.frames[out.video_damaged, 0, :2, 0].T
        assert ord("a") not in keys
        for frame, key, place in zip(out.frames[out.video_damaged], keys, places, strict=True):
            assert np.array_equal(frame, CLIPS[chr(key)].frames[place])
        cuts = np.flatnonzero(np.diff(places.astype(int)) != 1)
        assert all(places[cut] == LENGTHS[chr(keys[cut])] - 1 for cut in cuts)  # only where a donor runs out
        chained += bool(len(cuts))
    assert 0 < chained < 40


def test_a_shift_moves_either_stream_by_whole_frames():
    ramp = np.repeat(np.arange(1, 51, dtype=np.float32), 640)
    corruptions = [Corruption("video", "shift", 0, 10, amount=4), Corruption("audio", "shift", 44, 50, amount=-4)]
    out = apply_damage(Streams(CLIP.frames, ramp), corruptions, SOURCES)
    assert out.frames[:11, 0, 1, 0].tolist() == [0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 10]
    assert out.samples[::640][43:].tolist() == [44, 49, 50, 0, 0, 0, 0]


@pytest.mark.parametrize(("stream", "kind"), [("video", "flicker"), ("video", "babble"), ("audio", "blur")])
def test_an_unknown_kind_fails(stream, kind):
    with pytest.raises(ValueError, match=f"{kind} is not a kind of {stream} distortion"):
        apply_damage(CLIP, [Corruption(stream, kind, 0, 10, amount=4)], SOURCES)


def test_eta_is_the_share_of_utterances_split_evenly_between_the_streams():
    counts = np.bincount([run("eta70_mu20", seed).condition for seed in range(2000)], minlength=4)
    assert counts / 2000 == pytest.approx([0.3, 0.35, 0.35, 0], abs=0.03)


def test_conditions_of_one_mu_share_their_damage():
    for seed in range(20):
        low, high, audio, video = (
            parse_condition(name)[0].draw("a", 50, SOURCES, np.random.default_rng(seed))
            for name in ("eta30_mu40", "eta100_mu40", "audio_mu40", "video_mu40")
        )
        assert low in ([], high)
        assert high in (audio, video)


def test_mu_may_be_a_range():
    distortion = Distortion(mu=(20, 60), streams="video")
    spans = [distortion.draw("a", 50, SOURCES, np.random.default_rng(seed))[0] for seed in range(200)]
    assert {span.end - span.start for span in spans} == set(range(10, 30))


@pytest.mark.parametrize("snr", [20, 10, 0, -5, -12.5])
def test_babble_has_the_requested_snr_and_never_the_clip_itself(snr):
    for seed in range(5):
        noisy = run(f"babble_{snr}db", seed).samples
        assert snr_db(CLIP.samples, noisy) == pytest.approx(snr, abs=0.01)
        assert share_at(TONES_HZ["a"], noisy - CLIP.samples) < 1e-3


def test_silent_input_stays_silent():
    assert not run("babble_0db", clip=Streams(CLIP.frames, np.zeros_like(CLIP.samples))).samples.any()


def test_any_folder_of_sound_files_gives_the_snr_though_it_has_silent_stretches(tmp_path):
    write_noise(tmp_path, {"long.FLAC": np.concatenate([np.zeros(16000 * 25), tone(3000, 5)])})
    (tmp_path / "deep").mkdir()
    soundfile.write(tmp_path / "deep/short stereo.wav", np.stack([tone(3000, 0.4, 44100)] * 2, axis=1), 44100)
    (tmp_path / "README").write_text("not sound")
    for seed in range(6):
        noisy = run("noise_-5db", seed, sources=Sources(DONORS, NoiseFolder(tmp_path))).samples
        assert snr_db(CLIP.samples, noisy) == pytest.approx(-5, abs=0.01)
        assert share_at(3000, noisy - CLIP.samples) > 0.95


def test_musans_folders_give_their_kinds(tmp_path):
    pitches = {"babble": ("speech", 3000), "music": ("music", 4000), "noise": ("noise", 5000)}
    noise = NoiseFolder(write_noise(tmp_path, {f"{name}/x/1.wav": tone(hz, 1) for name, hz in pitches.values()}))
    for kind, (_, hz) in pitches.items():
        assert share_at(hz, run(f"{kind}_0db", sources=Sources(DONORS, noise)).samples - CLIP.samples) > 0.95


def test_speech_and_noise_stay_apart_without_any_music(tmp_path):
    noise = NoiseFolder(write_noise(tmp_path, {"speech/1.wav": tone(3000, 1), "noise/1.wav": tone(5000, 1)}))
    drawn = [set(noise.draw(kind, 20, np.random.default_rng(0))) for kind in ("babble", "noise", "music")]
    assert drawn == [{"speech/1.wav"}, {"noise/1.wav"}, {"speech/1.wav", "noise/1.wav"}]


@pytest.mark.parametrize("folders", [[""], ["Train/", "dev/", "TEST/"]])
def test_no_noise_file_is_heard_in_two_parts(tmp_path, folders):
    write_noise(tmp_path, {f"{folder}{number}.wav": tone(100, 0.1) for folder in folders for number in range(20)})
    parts = [NoiseFolder(tmp_path, part) for part in ("train", "dev", "test")]
    drawn = [{part.folder / name for name in part.draw("babble", 999, np.random.default_rng(0))} for part in parts]
    assert sum(map(len, drawn)) == len(set.union(*drawn)) == 20 * len(folders)
    assert len({part.digest for part in parts}) == (3 if folders == [""] else 1)


def test_more_noise_files_move_none_to_another_part(tmp_path):
    write_noise(tmp_path, {f"{number}.wav": tone(100, 0.1) for number in range(20)})
    before = NoiseFolder(tmp_path, "train").files.keys()
    write_noise(tmp_path, {f"0{number}.wav": tone(100, 0.1) for number in range(3)})
    assert before <= NoiseFolder(tmp_path, "train").files.keys()


def test_a_split_folder_that_lacks_a_part_is_not_dealt_out(tmp_path):
    write_noise(tmp_path, {f"{part}/{number}.wav": tone(100, 0.1) for part in ("train", "test") for number in range(9)})
    with pytest.raises(UserError, match="has test and train, but no dev"):
        NoiseFolder(tmp_path, "dev")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eta": 0.7}, "in percent"),
        ({"mu": [0.2, 80]}, "in percent"),
        ({"streams": "audio", "snr_db": [0]}, "snr_db needs"),
        ({"audio_kinds": ["drop"], "snr_db": [-5]}, "snr_db needs"),
    ],
)
def test_settings_that_would_do_something_else_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Distortion(**settings)


def test_settings_as_people_write_them():
    typed = Distortion(mu="60%", video_kinds="blur", audio_kinds="babble", snr_db=-5)
    assert typed == Distortion(mu=60, video_kinds=["blur"], audio_kinds=["babble"], snr_db=[-5])


def test_the_noise_hash_follows_the_files_and_not_their_place(tmp_path):
    here, there = (write_noise(tmp_path / name, {"1.wav": tone(100, 0.1)}) for name in ("here", "there"))
    assert NoiseFolder(here).digest == NoiseFolder(there).digest
    assert NoiseFolder(write_noise(there, {"1.wav": tone(200, 0.1)})).digest != NoiseFolder(here).digest


def test_sources_that_cannot_serve_get_a_message(tmp_path):
    with pytest.raises(UserError, match="holds no sound files"):
        NoiseFolder(tmp_path)
    with pytest.raises(UserError, match="with mute.wav: there is only silence"):
        run("noise_0db", sources=Sources(DONORS, NoiseFolder(write_noise(tmp_path, {"mute.wav": np.zeros(999)}))))
    with pytest.raises(UserError, match="needs a folder of sound files"):
        run("music_0db")
    with pytest.raises(UserError, match="a is alone in its set"):
        run("mu40", sources=Sources(Donors({"a": 50}, DONORS.frames_of, DONORS.samples_of)))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("eta70_mu80", {"eta": 70, "mu": 80}),
        ("Babble_-5dB", {"streams": "audio", "audio_kinds": ["babble"], "snr_db": [-5]}),
        ("blur_mu12.5", {"streams": "video", "video_kinds": ["blur"], "mu": 12.5}),
        ("video_noise", {"streams": "video", "video_kinds": ["noise"]}),
        ("both_drop_eta50", {"streams": "both", "audio_kinds": ["drop"], "video_kinds": ["drop"], "eta": 50}),
    ],
)
def test_a_name_says_the_settings(name, settings):
    assert parse_condition(name) == (Distortion(**settings),)


@pytest.mark.parametrize("name", ["", "bable_0db", "babble", "mu20_mu40", "eta170", "audio_blur", "blur_0db", "noise"])
def test_a_name_that_says_nothing_certain_is_refused(name):
    with pytest.raises(UserError, match=f"The condition {name}"):
        parse_condition(name)

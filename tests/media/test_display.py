import numpy as np
import pytest

from espnet_ext.media.display import Display
from espnet_ext.media.video import read_pictures
from tests.media.recordings import H264, ffmpeg, write_video


def noise_picture(folder, options=H264, flags="", height=90, width=150):
    noise = np.random.default_rng(0).integers(0, 256, (2, height, width, 3))
    stored = write_video(folder / "stored.mov", noise, options=options)
    return next(read_pictures(ffmpeg(flags, "-i", stored, "-c copy", folder / "shown.mov")))


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"flags": "-display_rotation 90"},
        {"flags": "-display_rotation 180"},
        {"flags": "-display_rotation 270"},
        {"flags": "-display_hflip"},
        {"flags": "-display_rotation 90 -display_hflip"},
        {"options": H264 + " -colorspace bt709"},
        {"options": H264 + " -colorspace bt2020nc -color_trc arib-std-b67 -color_primaries bt2020"},
        {"options": H264 + " -color_range pc"},
        {"options": H264 + " -flags +ildct+ilme", "height": 92},
        {"options": H264 + " -vf setsar=4/3"},
        {"options": H264 + " -pix_fmt yuv420p10le"},
        {"options": "-c:v mjpeg -pix_fmt yuvj420p", "height": 91},
        {"options": "-c:v mjpeg -pix_fmt yuvj420p", "width": 151},
        {"options": "-c:v png"},
    ],
    ids=str,
)
def test_a_part_has_the_pixels_of_the_whole_picture(tmp_path, kind):
    picture = noise_picture(tmp_path, **kind)
    whole = picture.rgb()
    random = np.random.default_rng(1)
    for top, left, height, width in random.integers(0, 110, (200, 4)):  # some are empty, or pass the edges
        part = np.s_[top : top + height, left : left + width]
        assert np.array_equal(picture[part], whole[part]), part
    assert np.array_equal(picture.rgb(), whole)


def test_a_part_of_usual_video_is_converted_without_the_rest(tmp_path, monkeypatch):
    picture = noise_picture(tmp_path, flags="-display_rotation 90")
    monkeypatch.delattr(Display, "show")
    assert picture[10:40, 20:30].shape == (30, 10, 3)


def test_other_video_is_converted_once_for_all_parts_of_a_frame(tmp_path, monkeypatch):
    noise_picture(tmp_path, options=H264 + " -pix_fmt yuv420p10le")
    pictures = list(read_pictures(tmp_path / "shown.mov"))
    wholes, show, shown = [picture.rgb() for picture in pictures], Display.show, []
    monkeypatch.setattr(Display, "show", lambda display, frame: shown.append(frame) or show(display, frame))
    for picture, whole in zip(pictures, wholes, strict=True):
        for face in np.s_[:40, :40], np.s_[30:, 50:90], np.s_[:40, 100:]:
            assert np.array_equal(picture[face], whole[face])
    assert len(shown) == len(pictures) == 2

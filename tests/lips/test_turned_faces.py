"""A camera on its side or upside down, with no rotation flag in the file."""

import numpy as np
import pytest

from espnet_ext.media.video import read_pictures
from tests.lips.scenes import crop, difference, talker
from tests.media.recordings import write_video


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_drawn_face_gives_its_upright_crops(tmp_path, talking_lips, quarters):
    lips = crop(write_video(tmp_path / "a.mp4", np.rot90(talker(30), quarters, axes=(1, 2))))
    assert lips.face_found.all() and difference(lips.frames, talking_lips.frames) < 3


@pytest.mark.grid
@pytest.mark.parametrize("name", ["s1/bbaf2n.mpg", "s2/bbaf1n.mpg", "s5/lbax4n.mpg"])
def test_a_real_face_gives_its_upright_crops(tmp_path, grid, name):
    frames = [picture.rgb() for picture in read_pictures(grid / "original" / name, 0.4, 1.0)]
    upright, *turned = (crop(write_video(tmp_path / f"{n}.mp4", np.rot90(frames, n, axes=(1, 2)))) for n in range(4))
    assert all(lips.face_found.all() for lips in turned)
    assert max(difference(lips.frames, upright.frames) for lips in turned) < 3

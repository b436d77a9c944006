import numpy as np
import pytest

from espnet_ext.datadir.utterance import Utterance
from espnet_ext.lips.settings import CropSettings
from espnet_ext.talk.excerpt import LipSource
from espnet_ext.talk.windows import Span
from tests.lips.scenes import PALE, scene, shows, talker
from tests.media.recordings import write_video


@pytest.fixture(scope="module")
def lips(tmp_path_factory):
    """From 1 s: an inset for 20 frames, no face for 30, and then a photograph."""
    faces = talker(20, size=128)
    frames = [scene(640, 360, (face, 500, 220)) for face in faces]
    frames += [scene(640, 360)] * 30 + [scene(640, 360, (faces[0], 100, 100))] * 15
    video = write_video(tmp_path_factory.mktemp("lips") / "talk.mp4", frames)
    return LipSource(Utterance("talk", "talk", video), 1.0, CropSettings())


def test_an_inset_is_read_for_as_long_as_it_is_there(lips):
    found = lips.read(Span(15, 70))
    assert len(found.frames) == 55
    assert np.flatnonzero(found.face_found).tolist() == list(range(10, 30))
    assert shows(found.frames[10:30], PALE).all()


@pytest.mark.parametrize(("span", "reason"), [((50, 70), "No face"), ((75, 90), "does not move"), ((200, 220), "ends")])
def test_no_lips_come_of_a_slide_a_photograph_or_the_end(lips, span, reason):
    assert lips.read(Span(*span)) is None
    assert reason in lips.problem

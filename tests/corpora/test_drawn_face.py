import numpy as np
import pytest
from mediapipe.python.solutions.face_detection import FaceDetection
from mediapipe.python.solutions.face_mesh import FaceMesh

from espnet_ext.corpora.generated.drawn_face import Pose, draw_face, feature_positions
from espnet_ext.corpora.generated.drawn_speech import PHONES, SPEAKERS

SIZE = 192
FEATURE_LANDMARKS = [[33, 133], [362, 263], [2], [61, 291]]  # both eyes' corners, nose base, mouth corners
INNER_LIPS = [13, 14]


@pytest.mark.filterwarnings("ignore:SymbolDatabase.GetPrototype")
@pytest.mark.parametrize("speaker", SPEAKERS)
def test_mediapipe_lands_on_the_drawn_features(speaker):
    look = SPEAKERS[speaker].look
    gaps = {}
    with FaceMesh(static_image_mode=True) as mesh, FaceDetection(model_selection=1) as detector:
        for (name, phone), lean in zip(PHONES.items(), np.linspace(-1, 1, len(PHONES)), strict=True):
            pose = Pose(right=0.03 * lean, down=0.02 * lean, roll_degrees=4 * lean, scale=1 + 0.04 * lean)
            picture = draw_face(phone.mouth, look, SIZE, pose)
            assert detector.process(picture).detections[0].score[0] > 0.7
            (face,) = mesh.process(picture).multi_face_landmarks
            points = SIZE * np.array([(point.x, point.y) for point in face.landmark])
            found = np.array([points[group].mean(axis=0) for group in FEATURE_LANDMARKS])
            assert np.linalg.norm(found - feature_positions(look, SIZE, pose), axis=1).max() < 4, name
            gaps[name] = np.ptp(points[INNER_LIPS, 1])
    assert gaps["m"] < 3 < gaps["ee"] < 10 < gaps["ah"]


@pytest.mark.parametrize("size", [64, 192, 400])
def test_drawing_one_face_leaves_the_next_unchanged(size):
    before = draw_face(size=size)
    assert (before.shape, before.dtype) == ((size, size, 3), np.uint8)
    assert not np.array_equal(draw_face(PHONES["ah"].mouth, size=size), before)
    assert np.array_equal(draw_face(size=size), before)

"""MediaPipe's face detector and face mesh, as functions of one picture that remember nothing.

MediaPipe's own tracker carries state from frame to frame and uses the short-range detector, so its two
networks are called apart here. Points are x + iy in pixels.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espnet_ext.lips.geometry import MEAN_FACE, MOUTH_POINTS
from espnet_ext.lips.opencv import load_opencv
from espnet_ext.lips.pose import POSE_POINTS, Pose, fit_pose
from espnet_ext.lips.warp import cut_square

NETWORK_INPUT = 192  # the side of the square that both networks look at
FRAMING = 1.5  # the mesh was trained on squares this much wider than the face
CHECKED_VIEWS = (2.0, 3.0, 4.5)  # in face widths; the detector misses a face at one scale that it finds at the next
SURE_SCORE = 0.8  # a face that is upside down did not reach this in GRID's clips
CLEAR_LEAD = 0.7  # of its scores, summed over those; a single false detection scores less

# The mesh vertex nearest to each of the 68 points that a pose is fitted to.
_MESH_VERTEX = dict(zip(MEAN_FACE, (197, 2, 33, 133, 362, 263), strict=True)) | dict(
    zip(
        MOUTH_POINTS,
        (61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
        strict=True,
    )
)
_OUTLINE = (10, 152, 234, 454, 1)  # forehead, chin, both cheeks, and the nose tip, which leads in profile
POSE_VERTICES = [_MESH_VERTEX[point] for point in POSE_POINTS]
_VERTICES = [*POSE_VERTICES, *_OUTLINE]

_MESH_GRAPH = """
input_stream: "image"
input_stream: "square"
output_stream: "landmarks"
node {
  calculator: "FaceLandmarkCpu"
  input_stream: "IMAGE:image"
  input_stream: "ROI:square"
  output_stream: "LANDMARKS:landmarks"
}
"""


class Box(NamedTuple):
    """A square that a face fills."""

    centre: complex
    side: complex  # its top edge from left to right, so its length and tilt

    def distance(self, other: "Box") -> float:
        """Between the centres, in widths of the larger box."""
        return abs(self.centre - other.centre) / max(abs(self.side), abs(other.side))


class Face(NamedTuple):
    box: Box
    pose: Pose


class FaceModels:
    def __init__(self) -> None:
        load_opencv()  # before MediaPipe imports it, for the message
        with _native_logs_hidden():
            from mediapipe.framework.formats.rect_pb2 import NormalizedRect
            from mediapipe.python.solution_base import SolutionBase
            from mediapipe.python.solutions.face_detection import FaceDetection

            self._detector = FaceDetection(model_selection=1)  # full range
            self._mesh = SolutionBase(graph_config=_MESH_GRAPH)
            self._whole_square = NormalizedRect(x_center=0.5, y_center=0.5, width=1, height=1)
            # The networks load, and log, on first use.
            blank = np.zeros((NETWORK_INPUT, NETWORK_INPUT, 3), np.uint8)
            view = Box(0j, NETWORK_INPUT)
            self.detect(blank, view)
            self.measure(blank, view)

    def detect(self, picture: np.ndarray, view: Box) -> list[Box]:
        """The faces inside the square ``view``, down to about a twentieth of its width."""
        return [box for _, box in self._scored_boxes(picture, view)]

    def right_way_up(self, picture: np.ndarray, box: Box) -> Box:
        """``box`` itself, or the box of the same face turned by about 180 degrees if that is clearly more like a face.

        Shown a face upside down, both networks can find an upright one, with its mouth on the forehead.
        """
        if self._face_at(picture, box, CHECKED_VIEWS[1])[0] > SURE_SCORE:
            return box
        as_found, turned = (
            [self._face_at(picture, Box(box.centre, sign * box.side), widths) for widths in CHECKED_VIEWS]
            for sign in (1, -1)
        )
        lead = sum(score for score, _ in turned) - sum(score for score, _ in as_found)
        return max(turned, key=lambda found: found[0])[1] if lead > CLEAR_LEAD else box

    def _face_at(self, picture: np.ndarray, box: Box, widths: float) -> tuple[float, Box]:
        """The detector's score and box for a face at that place and tilt; a score of 0 if it sees none."""
        found = self._scored_boxes(picture, Box(box.centre, widths * box.side))
        alike = (each for each in found if each[1].distance(box) < 0.5 and (each[1].side / box.side).real > 0.3)
        return max(alike, key=lambda each: each[0], default=(0.0, box))

    def _scored_boxes(self, picture: np.ndarray, view: Box) -> list[tuple[float, Box]]:
        with _protobuf_warning_hidden():
            result = self._detector.process(cut_square(picture, view.centre, view.side / NETWORK_INPUT, NETWORK_INPUT))
        boxes = []
        for detection in result.detections or ():
            box = detection.location_data.relative_bounding_box
            left_eye, right_eye = (complex(p.x, p.y) for p in detection.location_data.relative_keypoints[:2])
            centre = complex(box.xmin + box.width / 2 - 0.5, box.ymin + box.height / 2 - 0.5)
            side = max(box.width, box.height) * np.exp(1j * np.angle(right_eye - left_eye))
            boxes.append((detection.score[0], Box(view.centre + centre * view.side, complex(side) * view.side)))
        return boxes

    def measure(self, picture: np.ndarray, guess: Box) -> Face | None:
        """The face at about ``guess``, if there is one."""
        side = guess.side * FRAMING
        square = cut_square(picture, guess.centre, side / NETWORK_INPUT, NETWORK_INPUT)
        with _protobuf_warning_hidden():
            mesh = self._mesh.process({"image": square, "square": self._whole_square}).landmarks
        if mesh is None:
            return None
        vertices = (mesh.landmark[index] for index in _VERTICES)
        points = guess.centre + side * np.array([complex(vertex.x - 0.5, vertex.y - 0.5) for vertex in vertices])
        pose = fit_pose(points[: len(POSE_POINTS)])
        tilt = pose.axis / abs(pose.axis)
        upright = points / tilt
        low, high = complex(upright.real.min(), upright.imag.min()), complex(upright.real.max(), upright.imag.max())
        return Face(Box((low + high) / 2 * tilt, max((high - low).real, (high - low).imag) * tilt), pose)


def face_models() -> FaceModels:
    """This process's models. A forked child builds its own, since MediaPipe's threads do not survive a fork."""
    return _models_of(os.getpid())


@cache
def _models_of(process_id: int) -> FaceModels:
    return FaceModels()


@contextmanager
def _native_logs_hidden() -> Iterator[None]:
    """MediaPipe and TensorFlow Lite log from C++ straight to descriptor 2. Their failures still raise."""
    sys.stderr.flush()
    terminal = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


@contextmanager
def _protobuf_warning_hidden() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r"SymbolDatabase\.GetPrototype")
        yield

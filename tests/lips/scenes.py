"""Drawn scenes, and ways to tell what a crop of them shows."""

import numpy as np

from espnet_ext.corpora.generated.drawn_face import Look, MouthShape, draw_face
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.lips.extract import extract_lips
from espnet_ext.lips.geometry import MEAN_FACE
from espnet_ext.lips.settings import CropSettings

PALE, DARK = Look(), Look(skin=(150, 100, 70), lips=(120, 60, 60), hair=(200, 190, 170))
SLIDE = np.full((192, 192, 3), (20, 220, 20), np.uint8)
MOUTH = (129, 158)  # on the mean face


def speaking(frame):
    return MouthShape(opening=0.4 - 0.4 * np.cos(frame * 0.7), width=1 + 0.2 * np.sin(frame * 0.45))


def talker(length, look=PALE, size=192):
    return [draw_face(speaking(frame), look, size) for frame in range(length)]


def scene(width, height, *placed):
    """Each of ``placed`` is (picture, left, top)."""
    canvas = np.full((height, width, 3), PALE.background, np.uint8)
    for picture, left, top in placed:
        canvas[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return canvas


def crop(video, settings=None, **fields):
    return extract_lips(Utterance("clip", "speaker", video, **fields), settings or CropSettings())


def shows(frames, look):
    """For each crop, whether its cheek has this person's skin."""
    return np.abs(frames[:, 25:35, 25:35].mean(axis=(1, 2)) - look.skin).max(axis=1) < 30


def difference(one, other):
    return np.abs(one.astype(float) - other).mean()


def mean_face_points():
    """(68, 2): the mean face, with every point of the mouth at its centre."""
    points = np.tile(np.array(MOUTH, float), (68, 1))
    points[list(MEAN_FACE)] = list(MEAN_FACE.values())
    return points

"""A face drawn by code, realistic enough for the face tracker to follow.

Shapes are laid out on a 256x256 canvas with the proportions of the mean face that lip crops are aligned to.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Colour = tuple[int, int, int]  # RGB
Image = NDArray[np.uint8]

CANVAS = 256
MIDLINE = CANVAS / 2
EYE_HEIGHT = 108.0
NOSE_BASE_HEIGHT = 149.0
MOUTH_HEIGHT = 172.0
CHIN_HEIGHT = 215.0

_SUBPIXEL_BITS = 4
_EYE_WHITE = (232, 228, 224)
_PUPIL = (14, 10, 10)
_MOUTH_CAVITY = (38, 12, 16)
_TEETH = (238, 234, 222)
_TONGUE = (196, 92, 104)


@dataclass(frozen=True)
class MouthShape:
    """The default is a closed mouth at rest."""

    opening: float = 0.0  # 0 closed, 1 as in "ah"
    width: float = 1.0  # of the width at rest: 0.65 as in "oo", 1.25 as in "ee"
    teeth: float = 0.0  # 0 hidden, 1 both rows in full view
    tongue: float = 0.0  # 0 hidden, 1 raised to the upper teeth
    fullness: float = 1.0  # of the lips' thickness at rest: 0.5 pressed together, 1.4 pouting


@dataclass(frozen=True)
class Look:
    """What tells one person from another. Proportions are factors that stay natural from 0.9 to 1.1."""

    skin: Colour = (222, 174, 146)
    lips: Colour = (176, 92, 92)
    hair: Colour = (58, 40, 30)
    iris: Colour = (84, 58, 36)
    background: Colour = (96, 140, 170)
    face_width: float = 1.0
    eye_spacing: float = 1.0
    mouth_width: float = 1.0
    lip_thickness: float = 1.0


@dataclass(frozen=True)
class Pose:
    """How the head is moved from the middle of the picture."""

    right: float = 0.0  # fractions of the picture's side
    down: float = 0.0
    roll_degrees: float = 0.0  # anticlockwise
    scale: float = 1.0


AT_REST = MouthShape()
PLAIN_LOOK = Look()
CENTRED = Pose()


def draw_face(mouth: MouthShape = AT_REST, look: Look = PLAIN_LOOK, size: int = 192, pose: Pose = CENTRED) -> Image:
    """An RGB picture, (size, size, 3)."""
    canvas = _head(look).copy()
    _draw_mouth(canvas, mouth, look)
    if pose != CENTRED:
        canvas = _as_image(cv2.warpAffine(canvas, _motion(pose), (CANVAS, CANVAS), borderMode=cv2.BORDER_REPLICATE))
    # Bilinear sampling skips pixels, and so aliases, only when it shrinks by more than half.
    interpolation = cv2.INTER_AREA if size < CANVAS // 2 else cv2.INTER_LINEAR
    return _as_image(cv2.resize(canvas, (size, size), interpolation=interpolation))


def feature_positions(look: Look = PLAIN_LOOK, size: int = 192, pose: Pose = CENTRED) -> NDArray[np.float64]:
    """Pixel (x, y) of the picture's left eye, its right eye, the nose base and the closed mouth, (4, 2)."""
    left_eye, right_eye = ((_eye_centre(look, side), EYE_HEIGHT) for side in (-1, 1))
    points = np.array([left_eye, right_eye, (MIDLINE, NOSE_BASE_HEIGHT), (MIDLINE, MOUTH_HEIGHT)])
    motion = _motion(pose)
    return (points @ motion[:, :2].T + motion[:, 2]) * size / CANVAS


def _motion(pose: Pose) -> NDArray[np.float64]:
    matrix = np.asarray(cv2.getRotationMatrix2D((MIDLINE, MIDLINE), pose.roll_degrees, pose.scale), dtype=np.float64)
    matrix[:, 2] += (pose.right * CANVAS, pose.down * CANVAS)
    return matrix


def _eye_centre(look: Look, side: int) -> float:
    return MIDLINE + side * 27 * look.eye_spacing


@lru_cache(maxsize=16)
def _head(look: Look) -> Image:
    """Everything but the mouth. The tracker needs the soft shading: it misplaces points on a flat cartoon."""
    canvas = np.full((CANVAS, CANVAS, 3), look.background, np.uint8)
    half_width = 62 * look.face_width
    _fill(canvas, _oval(MIDLINE, 92, half_width + 9, 72), look.hair)
    _fill(canvas, _oval(MIDLINE, 222, 38, 60), _lit(look.skin, 0.72))
    _fill(canvas, _oval(MIDLINE, 288, 122, 50), _lit(look.background, 0.45))
    for side in (-1, 1):
        _fill(canvas, _oval(MIDLINE + side * (half_width + 2), 126, 8, 19), _lit(look.skin, 0.82))

    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    below = np.sin(angles).clip(0)
    taper = 1 - 0.1 * below**2
    outline = np.stack(
        [MIDLINE + half_width * np.cos(angles) * taper, 122 + np.sin(angles) * np.where(below, CHIN_HEIGHT - 122, 76)],
        1,
    )
    face = np.zeros((CANVAS, CANVAS), np.uint8)
    _fill(face, outline, (255, 255, 255))
    cover = face[..., None] / 255
    canvas = _as_image((canvas * (1 - cover) + cover * _light(look, half_width)[..., None] * look.skin).clip(0, 255))

    for side in (-1, 1):
        _draw_eye(canvas, look, side)
        _fill(canvas, _oval(MIDLINE + side * 7.5, NOSE_BASE_HEIGHT - 2, 4, 2.2), _lit(look.skin, 0.35))
    return _as_image(cv2.GaussianBlur(canvas, (0, 0), 0.8))


def _light(look: Look, half_width: float) -> NDArray[np.float64]:
    """The brightness of the skin under a lamp in front and above, (CANVAS, CANVAS)."""
    y, x = np.mgrid[:CANVAS, :CANVAS]
    light = 1 - 0.26 * (np.abs(x - MIDLINE) / half_width) ** 3
    # Each patch: distance from the midline, height, half-width, half-height, change of brightness.
    patches = [
        (25 * look.eye_spacing, EYE_HEIGHT - 2, 17, 10, -0.24),  # eye sockets
        (33, 136, 15, 12, 0.07),  # cheeks
        (10, 128, 4, 16, -0.13),  # sides of the nose
        (15, NOSE_BASE_HEIGHT - 5, 3, 6, -0.26),  # wings of the nose
        (28, 160, 4, 12, -0.08),  # folds beside the mouth
        (0, 130, 4, 18, 0.10),  # ridge of the nose
        (0, NOSE_BASE_HEIGHT + 1, 13, 3.5, -0.28),  # under the nose
        (0, 72, 36, 16, 0.06),  # forehead
        (0, MOUTH_HEIGHT + 17, 16, 5, -0.14),  # under the lower lip
        (0, CHIN_HEIGHT + 2, 44, 8, -0.12),  # under the chin
    ]
    for offset, height, half_x, half_y, change in patches:
        light += change * np.exp(-(((np.abs(x - MIDLINE) - offset) / half_x) ** 2) - ((y - height) / half_y) ** 2)
    return light


def _draw_eye(canvas: Image, look: Look, side: int) -> None:
    centre = _eye_centre(look, side)
    across = np.linspace(-1, 1, 17)
    arch = 1 - across**2
    x = centre + 11 * across
    upper_lid, lower_lid = EYE_HEIGHT - 5 * arch, EYE_HEIGHT + 4 * arch
    eyeball = np.full_like(canvas, _EYE_WHITE)
    _fill(eyeball, _oval(centre, EYE_HEIGHT - 0.5, 5, 5), look.iris)
    _fill(eyeball, _oval(centre, EYE_HEIGHT - 0.5, 2.2, 2.2), _PUPIL)
    _show_through(canvas, eyeball, _band(x, upper_lid, lower_lid))
    _fill(canvas, _band(x, upper_lid - 1.2 * arch, upper_lid), _lit(look.hair, 0.5))
    brow = EYE_HEIGHT - 13 - 4 * arch
    _fill(canvas, _band(centre + side * 2 + 16 * across, brow - 3.5 * arch**0.5, brow), look.hair)


def _draw_mouth(canvas: Image, mouth: MouthShape, look: Look) -> None:
    across = np.linspace(-1, 1, 25)
    x = MIDLINE + 22.5 * look.mouth_width * mouth.width * across
    arch = (1 - across**2) ** 0.7
    gap = 19 * mouth.opening
    thickness = look.lip_thickness * mouth.fullness
    # The jaw does most of the opening, so the corners and the lower lip drop.
    corners = MOUTH_HEIGHT + 0.2 * gap
    parting = np.sqrt((1 - (across / 0.9) ** 2).clip(0))
    inner_top, inner_bottom = corners - 0.42 * gap * parting, corners + 0.58 * gap * parting
    cupids_bow = 1 - 0.25 * np.exp(-((across / 0.14) ** 2))
    outer_top = corners - (0.42 * gap + 6.5 * thickness * cupids_bow) * arch
    outer_bottom = corners + (0.58 * gap + 8.5 * thickness) * arch
    _fill(canvas, _band(x, outer_top, inner_top), _lit(look.lips, 0.86))
    _fill(canvas, _band(x, inner_bottom, outer_bottom), look.lips)

    inside = np.empty_like(canvas)
    cv2.rectangle(inside, (0, 0), (CANVAS, CANVAS), _MOUTH_CAVITY, cv2.FILLED)
    top, bottom = inner_top.min(), inner_bottom.max()
    if mouth.tongue > 0:
        _fill(inside, _oval(MIDLINE, bottom, 12 * mouth.width, 0.85 * gap * mouth.tongue), _TONGUE)
    if mouth.teeth > 0 and gap > 1:
        flat = np.ones_like(x)
        _fill(inside, _band(x, flat * (top - 2), flat * (top - 1 + min(7 * mouth.teeth, 0.55 * gap))), _TEETH)
        lower_row = bottom + 1 - min(4 * mouth.teeth, 0.3 * gap)
        _fill(inside, _band(x, flat * lower_row, flat * (bottom + 2)), _lit(_TEETH, 0.85))
    _show_through(canvas, inside, _band(x, inner_top, inner_bottom))


def _oval(x: float, y: float, half_width: float, half_height: float) -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    return np.stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)], 1)


def _band(x: NDArray[np.float64], top: NDArray[np.float64], bottom: NDArray[np.float64]) -> NDArray[np.float64]:
    """The outline of the area between two curves."""
    return np.concatenate([np.stack([x, top], 1), np.stack([x, bottom], 1)[::-1]])


def _fill(canvas: Image, outline: NDArray[np.float64], colour: Colour) -> None:
    points = np.rint(outline * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [points], colour, cv2.LINE_AA, _SUBPIXEL_BITS)


def _show_through(canvas: Image, behind: Image, opening: NDArray[np.float64]) -> None:
    """Replace the canvas by the picture behind it, inside the outline of the opening."""
    mask = np.zeros(canvas.shape[:2], np.uint8)
    _fill(mask, opening, (255, 255, 255))
    left, top, width, height = cv2.boundingRect(mask)
    box = np.s_[top : top + height, left : left + width]
    cover = mask[box][..., None] / 255
    canvas[box] = canvas[box] * (1 - cover) + behind[box] * cover


def _lit(colour: Colour, brightness: float) -> Colour:
    red, green, blue = (round(channel * brightness) for channel in colour)
    return red, green, blue


def _as_image(pixels: ArrayLike) -> Image:
    return np.asarray(pixels, dtype=np.uint8)

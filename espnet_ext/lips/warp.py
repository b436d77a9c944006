"""Cutting a scaled and rotated square out of a picture."""

import math

import numpy as np

from espnet_ext.lips.opencv import load_opencv
from espnet_ext.media.video import Picture


def cut_square(picture: np.ndarray | Picture, centre: complex, axis: complex, size: int) -> np.ndarray:
    """uint8 (size, size, 3) around ``centre``, black outside the picture.

    One pixel to the right in the result is ``axis`` in the picture (points are x + iy).
    """
    cv2 = load_opencv()
    reach = (size / 2 + 4) * (abs(axis.real) + abs(axis.imag)) + 2  # the square's extent, and room for the blur
    left, top = max(0, int(centre.real - reach)), max(0, int(centre.imag - reach))
    patch = picture[top : max(0, int(centre.imag + reach) + 1), left : max(0, int(centre.real + reach) + 1)]
    if patch.size == 0:
        return np.zeros((size, size, 3), np.uint8)
    centre -= complex(left, top)
    while abs(axis) >= 4:  # halving first keeps the blur below cheap
        patch, centre, axis = cv2.pyrDown(patch), centre / 2, axis / 2
    if abs(axis) > 1.1:
        # Sampling alone would alias. This widens a pixel's spread of half a pixel to half a pixel of the result.
        patch = cv2.GaussianBlur(patch, (0, 0), 0.5 * math.sqrt(abs(axis) ** 2 - 1))
    corner = centre - axis * (1 + 1j) * (size - 1) / 2
    to_patch = np.array([[axis.real, -axis.imag, corner.real], [axis.imag, axis.real, corner.imag]])
    return cv2.warpAffine(patch, to_patch, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

"""A slide's picture, from an image file or from the first frame of a video."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from espnet_ext.errors import ClipError
from espnet_ext.files import replacing

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".gif")
LONGEST_SIDE = 1920  # pixels; a slide's smallest print is legible at this size
_FEW_LETTERS, _MOSTLY = 40, 0.5


def is_mostly_picture(letters: int, pictured_share: float) -> bool:
    """Whether a page with so many letters of text, and pictures on this share of it, is a scan or a screenshot."""
    return letters < _FEW_LETTERS and pictured_share >= _MOSTLY


def within_limit(rgb: np.ndarray) -> np.ndarray:
    if max(rgb.shape[:2]) <= LONGEST_SIDE:
        return rgb
    picture = Image.fromarray(rgb)
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.asarray(picture)


def read_slide_picture(path: Path) -> np.ndarray:
    """uint8 (height, width, 3), upright."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return read_image(path, str(path))
    from espnet_ext.media.video import read_pictures

    with closing(read_pictures(path)) as pictures:  # type: ignore[type-var]
        return within_limit(next(pictures).rgb())


def write_picture(path: Path, rgb: np.ndarray) -> None:
    with replacing(path) as scratch:
        Image.fromarray(rgb).save(scratch, compress_level=1)


def read_image(source: Path | BinaryIO, name: str) -> np.ndarray:
    """uint8 (height, width, 3), upright. ``name`` is for messages."""
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(source) as file,
        ):
            picture = ImageOps.exif_transpose(file)
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise ClipError(f"{name} has more than {Image.MAX_IMAGE_PIXELS:,} pixels. Save it at a smaller size.") from None
    except OSError as error:
        reason = error.strerror or "it is damaged, or not a picture"
        raise ClipError(f"Cannot read {name}: {reason}. Give a PNG or JPEG file.") from None
    if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        drawn = np.asarray(picture.convert("LA"))  # (height, width, 2)
        is_light = np.average(drawn[..., 0], weights=drawn[..., 1] + 1e-9) > 200
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black" if is_light else "white"), picture)
    return within_limit(np.asarray(picture.convert("RGB")))

"""From an utterance's video to its lip crops, nearly always in one pass."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np
from PIL import Image

from espnet_ext.datadir.utterance import Region, Utterance
from espnet_ext.errors import ClipError
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.geometry import FULL_VIEW
from espnet_ext.lips.given_face import GivenFace
from espnet_ext.lips.pose import Pose, steady_pose
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.tracking import STRIDE, FaceTracker, SmallFacesMatter
from espnet_ext.lips.warp import cut_square
from espnet_ext.media.faults import Faults
from espnet_ext.media.video import Picture, read_pictures

__all__ = ["Lips", "extract_lips"]

FEWEST_FACE_FRAMES = 5  # a face that is tracked for less of a longer clip is a false detection
_MOUTH_ADVICE = "video that is already cropped to the mouth, set the crop source to 'mouth' (--mouth)."


def extract_lips(utterance: Utterance, settings: CropSettings) -> Lips:
    """Crops at 25 fps, ``settings.view`` px wide. A ``ClipError`` gives the reason if there can be none."""
    with suppress(SmallFacesMatter):
        return _extract(utterance, settings, hasty=True)
    return _extract(utterance, settings, hasty=False)


def _extract(utterance: Utterance, settings: CropSettings, hasty: bool) -> Lips:
    start_s, end_s = (utterance.segment.start_s, utterance.segment.end_s) if utterance.segment else (0.0, None)
    faults = Faults()
    pictures = read_pictures(utterance.source, start_s, end_s, settings.longest_clip_s, faults)
    first = next(pictures)  # a bad file is refused before MediaPipe is loaded
    pictures = chain([first], pictures)
    if settings.source == "mouth":
        frames = np.stack([_fit_mouth(picture.rgb(), utterance.region, settings.view) for picture in pictures])
        return Lips(frames, np.ones(len(frames), bool), faults.picture_note())
    faces = (
        GivenFace(utterance.landmarks, utterance.source)
        if utterance.landmarks
        else FaceTracker(utterance.region, hasty)
    )
    crops, length = _crop_speaker(pictures, faces, settings)
    tracked = utterance.landmarks is None
    if len(crops) < (min(FEWEST_FACE_FRAMES, length) if tracked else 1):
        raise ClipError(_no_face_message(utterance))
    if tracked and not _eyes_in_picture(faces.poses[faces.speaker()], first):
        raise ClipError(
            f"{utterance.source} does not show the speaker's eyes, which are needed to align the face. "
            f"For {_MOUTH_ADVICE}"
        )
    return Lips(*_hold_through_gaps(crops, length), faults.picture_note())


def _fit_mouth(picture: np.ndarray, region: Region | None, view: int) -> np.ndarray:
    """The central square of the picture or region, scaled to ``view``."""
    height, width = picture.shape[:2]
    left, top, right, bottom = np.multiply(region or (0, 0, 1, 1), (width, height, width, height))
    spare_x, spare_y = np.array([right - left, bottom - top]) - min(right - left, bottom - top)
    square = (left + spare_x / 2, top + spare_y / 2, right - spare_x / 2, bottom - spare_y / 2)
    return np.asarray(Image.fromarray(picture).resize((view, view), Image.Resampling.BILINEAR, square))


def _crop_speaker(
    pictures: Iterator[Picture], faces: FaceTracker | GivenFace, settings: CropSettings
) -> tuple[dict[int, np.ndarray], int]:
    """The speaker's crops by frame, without those of long gaps, and the clip's length.

    A frame waits only until the measurements that steady it are in. Who speaks is known at the end, so
    everyone is cropped: that costs less than a second decode.
    """
    reach = max(settings.longest_gap_frames, STRIDE) + settings.smoothing_frames + 1
    waiting: dict[int, Picture] = {}
    crops: dict[int, dict[int, np.ndarray]] = defaultdict(dict)  # by person, then frame
    length = 0
    for picture, following in pairwise(chain(pictures, [None])):
        assert picture is not None
        waiting[length] = picture
        faces.advance(waiting, length, last=following is None)
        length += 1
        while len(waiting) > (reach + STRIDE if following else 0):
            frame = next(iter(waiting))
            oldest = waiting.pop(frame)
            for person, measured in enumerate(faces.poses):
                if pose := steady_pose(measured, frame, length, reach, settings):
                    crops[person][frame] = cut_square(oldest, pose.mouth, pose.axis / settings.zoom, FULL_VIEW)
    return (crops[faces.speaker()] if crops else {}), length


def _eyes_in_picture(measured: Mapping[int, Pose | None], picture: Picture) -> bool:
    """In at least half of the measurements. Shown only a mouth, MediaPipe imagines a face of any size around it."""
    height, width = picture.rgb().shape[:2]
    brows = [pose.brow for pose in measured.values() if pose]
    return 2 * sum(0 <= brow.real <= width and 0 <= brow.imag <= height for brow in brows) >= len(brows)


def _hold_through_gaps(crops: dict[int, np.ndarray], length: int) -> tuple[np.ndarray, np.ndarray]:
    """A still mouth reads as silence, so a gap repeats the crop before it (at the start, the one after)."""
    face_found = np.array([frame in crops for frame in range(length)])
    frames = np.empty((length, FULL_VIEW, FULL_VIEW, 3), np.uint8)
    held = crops[min(crops)]
    for frame in range(length):
        frames[frame] = held = crops.pop(frame, held)
    return frames, face_found


def _no_face_message(utterance: Utterance) -> str:
    if utterance.landmarks:
        return f"No face in {utterance.landmarks} for the frames of {utterance.id}. Check its times and landmarks."
    if utterance.region:
        region = ",".join(f"{edge:g}" for edge in utterance.region)
        return f"No face found in the region {region} of {utterance.source}. Widen or move the region."
    return f"No face found in {utterance.source}. For a very small face, give its region; for {_MOUTH_ADVICE}"

"""A face whose landmarks come from a file, in place of tracking."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from espnet_ext.errors import ClipError
from espnet_ext.lips.landmark_files import read_landmarks
from espnet_ext.lips.pose import POSE_POINTS, Pose, fit_pose
from espnet_ext.media.container import revision
from espnet_ext.media.video import Picture, stored_frame_times

COUNT_SLACK = 2  # frames; decoders disagree about the last one or two of a file
SMALLEST_SPREAD = 2.0  # px; points closer together than this are no face


class GivenFace:
    """Has the methods of ``FaceTracker``. Row n of the file belongs to the video's n-th stored frame."""

    def __init__(self, landmarks: Path, video: Path) -> None:
        self._path = landmarks
        self._times, self._points = _timed_points(landmarks, video, revision(landmarks), revision(video))
        self._checked = False
        self.poses: list[dict[int, Pose | None]] = [{}]

    def advance(self, recent: Mapping[int, Picture], frame: int, last: bool) -> None:
        row = int(np.searchsorted(self._times, recent[frame].time_s - 1e-4))
        found = row < len(self._points) and np.isfinite(self._points[row]).all()
        self.poses[0][frame] = fit_pose(self._points[row]) if found else None
        if found and not self._checked:
            self._check_inside(recent[frame].rgb())
            self._checked = True

    def speaker(self) -> int:
        return 0

    def _check_inside(self, picture: np.ndarray) -> None:
        height, width = picture.shape[:2]
        x, y = np.nanmedian(self._points.real), np.nanmedian(self._points.imag)
        if not (0 <= x <= width and 0 <= y <= height):
            raise ClipError(
                f"{self._path} puts the mouth near ({x:.0f}, {y:.0f}), outside the {width}x{height} picture. "
                "Give landmarks in pixels of this video, upright as a player shows it."
            )


@lru_cache(maxsize=1)  # the segments of a recording come one after another
def _timed_points(landmarks: Path, video: Path, *revisions: object) -> tuple[np.ndarray, np.ndarray]:
    """The time of each stored frame, and its ``POSE_POINTS`` as x + iy (NaN with no face)."""
    times, xy = stored_frame_times(video), read_landmarks(landmarks)[:, POSE_POINTS]
    if abs(len(xy) - len(times)) > COUNT_SLACK:
        raise ClipError(
            f"{landmarks} has landmarks for {len(xy)} frames, but {video} has {len(times)}. "
            "Give one row for each frame of the video, at the video's own frame rate."
        )
    xy[~np.isfinite(xy).all(axis=(1, 2))] = np.nan
    points = xy[..., 0] + 1j * xy[..., 1]
    points[~(points[:, :6].std(axis=1) >= SMALLEST_SPREAD)] = complex(np.nan, np.nan)  # some tools write zeros
    if np.isnan(points).all():
        raise ClipError(f"{landmarks} has no face in any frame. Its points must be in pixels, not fractions.")
    return times, points

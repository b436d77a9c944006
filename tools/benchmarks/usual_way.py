"""Lip videos as they are usually prepared and read: a file for each clip, size and speed.

The geometry and smoothing are those of our crops, so that a model can read either kind.
"""

import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from espnet_ext.datadir.utterance import Utterance
from espnet_ext.lips.face_models import POSE_VERTICES
from espnet_ext.lips.geometry import FULL_VIEW, centre_crop
from espnet_ext.lips.pose import Pose, fit_pose, steady_pose
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.warp import cut_square
from espnet_ext.media.clock import FPS
from espnet_ext.media.codecs import X264_OPTIONS, as_yuv

SPEEDS = (0.9, 1.0, 1.1)


def video_path(folder: Path, clip_id: str, size: int, speed: float) -> Path:
    return folder / f"{clip_id}.{size}.{speed}.mp4"


def read_video(path: Path, **conversion: Any) -> np.ndarray:
    """uint8 (frames, height, width, 3)."""
    reformatter = VideoReformatter()
    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        frames = container.decode(video=0)
        return np.stack([reformatter.reformat(f, format="rgb24", threads=1, **conversion).to_ndarray() for f in frames])


def write_video(frames: np.ndarray, path: Path, x264: dict[str, str] = X264_OPTIONS) -> None:
    path.parent.mkdir(exist_ok=True)
    height, width = frames.shape[1:3]
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, x264 | {"threads": "1"}, width=width, height=height)
        for frame in [*as_yuv(frames), None]:
            container.mux(stream.encode(frame))


@cache
def _face_mesh() -> Any:
    from mediapipe.python.solutions.face_mesh import FaceMesh

    warnings.filterwarnings("ignore", message=r"SymbolDatabase\.GetPrototype")
    return FaceMesh(static_image_mode=False)  # its fastest mode: the detector runs only when the face is lost


def _pose(picture: np.ndarray) -> Pose | None:
    faces = _face_mesh().process(picture).multi_face_landmarks
    if not faces:
        return None
    height, width = picture.shape[:2]
    vertices = (faces[0].landmark[index] for index in POSE_VERTICES)
    return fit_pose(np.array([complex(vertex.x * width, vertex.y * height) for vertex in vertices]))


def _crop(video: Path) -> np.ndarray:
    pictures, settings = read_video(video), CropSettings()
    _face_mesh().reset()
    measured = dict(enumerate(map(_pose, pictures)))
    reach = settings.longest_gap_frames + settings.smoothing_frames
    poses = [steady_pose(measured, frame, len(pictures), reach, settings) for frame in measured]
    held = next(filter(None, poses), None)
    if held is None:
        raise SystemExit(f"MediaPipe's tracker finds no face in {video}. Use other clips.")
    crops = []
    for picture, pose in zip(pictures, poses, strict=True):
        held = pose or held
        crops.append(cut_square(picture, held.mouth, held.axis, FULL_VIEW))
    return np.stack(crops)


def _retime(folder: Path, clip_id: str, size: int, speeds: Sequence[float], x264: dict[str, str]) -> None:
    from moviepy import VideoFileClip

    words = [word for name, value in x264.items() for word in (f"-{name}", value)]
    with VideoFileClip(video_path(folder, clip_id, size, 1.0), audio=False) as video:
        for speed in speeds:
            path = str(video_path(folder, clip_id, size, speed))
            video.with_speed_scaled(speed).write_videofile(path, threads=1, ffmpeg_params=words, logger=None)


def write_lip_videos(
    clips: Sequence[Utterance], folder: Path, sizes: Sequence[int], speeds: Sequence[float], x264: dict[str, str]
) -> None:
    """Landmarks on every frame, once; then a video for each size, which moviepy retimes to the other speeds."""
    for clip in clips:
        crops = _crop(clip.video)
        for size in sizes:
            write_video(centre_crop(crops, size), video_path(folder, clip.id, size, 1.0), x264)
            if others := [speed for speed in speeds if speed != 1]:
                _retime(folder, clip.id, size, others, x264)

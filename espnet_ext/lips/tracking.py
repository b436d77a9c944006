"""Following every face through a clip, and saying at the end which one is the speaker's.

There is no face recognition: a person is known by continuity of place, and after a gap by rough appearance.
"""

import cmath
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from espnet_ext.datadir.utterance import Region
from espnet_ext.lips.face_models import Box, Face, face_models
from espnet_ext.lips.geometry import FULL_VIEW
from espnet_ext.lips.pose import Pose
from espnet_ext.lips.warp import cut_square
from espnet_ext.media.clock import FPS
from espnet_ext.media.video import Picture

STRIDE = 5  # frames between measurements of a face that moves slowly
SEARCH_EVERY = FPS  # frames between searches for newcomers; a multiple of STRIDE
MOST_FACES = 6  # followed at one time
FAST_MOVE = 6.0  # px of the mean face in one stride; past it, every frame is measured
SAME_PLACE = 0.5  # in face widths
WELL_FRAMED = 0.1  # in face widths; the mesh is less exact when its guess was further off
ALIKE = 0.9  # correlation of thumbnails; GRID clips of one speaker are above it, and of two speakers below
STILL = 3.0  # grey levels of change that compression alone can give a photograph
TILED_ABOVE = 640  # px; a wider picture can hold a usable face that is too small for one look at all of it
LARGE = 0.2  # of the picture's longer side: four times the size of a face that only tiles show
PATIENCE = 5 * FPS  # frames for which a large face may stay still before it is taken for a portrait
THUMBNAIL = 24  # px
TURNS = (-1, 1j, -1j)  # of a camera that is upside down or on its side, with no rotation flag in the file
SETTLING_ROUNDS = 4


class SmallFacesMatter(Exception):
    """A hasty tracker left out searches that could change the crops. Track the clip again without haste."""


@dataclass(eq=False)
class Track:
    """One person."""

    face: Face  # as last seen
    thumbnail: np.ndarray  # of that face
    last_seen: int
    in_view: bool = True
    fast: bool = False  # over the latest stride
    poses: dict[int, Pose | None] = field(default_factory=dict)  # by frame; None where looked for in vain
    changes: list[float] = field(default_factory=list)  # of its busiest pixels, from one measurement to the next
    prominence: float = 0.0  # size, summed over time

    def moves(self) -> bool:
        # A percentile, so that one change of slide does not bring a portrait to life.
        return bool(self.changes) and float(np.percentile(self.changes, 70)) > STILL


class FaceTracker:
    """Call ``advance`` with each frame in turn; ``poses`` then has the measurements of each person.

    Searching a wide picture in tiles costs more than all other tracking. A ``hasty`` tracker leaves that out while
    the only face so far is large. It raises ``SmallFacesMatter`` if that face leaves, shrinks, stays still or loses.
    """

    def __init__(self, region: Region | None, hasty: bool = False) -> None:
        self._hasty = hasty
        self._skipped_tiles = False
        self._region = region or Region(0, 0, 1, 1)
        self._models = face_models()
        self._tracks: list[Track] = []
        self._measured_up_to = -1

    @property
    def poses(self) -> list[dict[int, Pose | None]]:
        return [track.poses for track in self._tracks]

    def advance(self, recent: Mapping[int, Picture], frame: int, last: bool) -> None:
        """``recent`` holds ``frame`` and those before it that have not been cropped yet."""
        if frame % STRIDE and not last:
            return
        picture = recent[frame].rgb()
        for track in self._in_view():
            self._follow(track, recent, frame, picture)
        self._drop_doubles(frame)
        if self._skipped_tiles and not self._first_is_large(picture):
            raise SmallFacesMatter
        due = frame % SEARCH_EVERY == 0
        just_lost = [track.face.box for track in self._tracks if 0 < frame - track.last_seen <= SEARCH_EVERY]
        if due or just_lost or not self._in_view():
            self._take_up(chain(just_lost, self._detections(picture, thorough=due)), recent, frame, picture)
        for turn in TURNS:
            if due and not self._in_view():  # tiles only at the start, or they would make slides four times as slow
                self._take_up(self._detections(picture, thorough=frame == 0, turn=turn), recent, frame, picture)
        self._measured_up_to = frame
        if (
            self._skipped_tiles
            and (last or frame == PATIENCE)
            and not (self.speaker() == 0 and self._tracks[0].moves())
        ):
            raise SmallFacesMatter

    def speaker(self) -> int:
        """An index into ``poses``: any face that moves beats a still one, then size and time on screen decide."""
        ranks = [(track.moves(), track.prominence) for track in self._tracks]
        return ranks.index(max(ranks))

    def _in_view(self) -> list[Track]:
        return [track for track in self._tracks if track.in_view]

    def _first_is_large(self, picture: np.ndarray) -> bool:
        low, high = self._corners(picture)
        first = self._tracks[0]
        return first.in_view and abs(first.face.box.side) > LARGE * max((high - low).real, (high - low).imag)

    def _follow(self, track: Track, recent: Mapping[int, Picture], frame: int, picture: np.ndarray) -> None:
        before = track.face
        face = self._measure(picture, before.box)
        was_fast = track.fast  # a head that turns back can end a stride where it began
        track.fast = face is None or _shift(before.pose, face.pose) > FAST_MOVE
        if track.fast or was_fast:
            # Go frame by frame, to keep up with the face or to find exactly where it went.
            passed_over = range(self._measured_up_to + 1, frame)
            latest = self._walk(track, recent, passed_over, before)
            if latest is not before:
                face = self._measure(picture, latest.box)
        if face is None:
            track.poses[frame], track.in_view = None, False
            return
        track.changes.append(float(np.percentile(np.abs(_thumbnail(picture, before) - track.thumbnail), 98)))
        self._record(track, face, frame, picture)

    def _walk(self, track: Track, recent: Mapping[int, Picture], frames: range, face: Face) -> Face:
        """Measure ``frames`` in turn, starting from ``face``, until it is lost. Returns the last one seen."""
        for frame in frames:
            if frame not in recent or track.poses.get(frame):
                break
            found = self._measure(recent[frame].rgb(), face.box)
            track.poses[frame] = found.pose if found else None
            if found is None:
                break
            face = found
        return face

    def _record(self, track: Track, face: Face, frame: int, picture: np.ndarray) -> None:
        track.face, track.thumbnail, track.last_seen, track.in_view = face, _thumbnail(picture, face), frame, True
        track.poses[frame] = face.pose
        track.prominence += abs(face.pose.axis)

    def _drop_doubles(self, frame: int) -> None:
        """When one face passes in front of another, both tracks land on it. It stays with the one it looks like."""
        kept: list[Track] = []
        for track in sorted(self._in_view(), key=lambda track: track.changes[-1]):
            if any(track.face.box.distance(other.face.box) < WELL_FRAMED for other in kept):
                track.poses[frame], track.in_view = None, False
            else:
                kept.append(track)

    def _take_up(self, guesses: Iterator[Box], recent: Mapping[int, Picture], frame: int, picture: np.ndarray) -> None:
        """Start or resume a track at each guess that holds a new face, and trace it back to where it appeared."""
        for box in guesses:
            if len(self._in_view()) == MOST_FACES:
                return
            face = None if self._is_followed(box) else self._measure(picture, box, rough=True)
            if face is None or self._is_followed(face.box):
                continue
            face = self._straightened(picture, face)
            if face is None or self._is_followed(face.box):
                continue
            thumbnail = _thumbnail(picture, face)
            track = self._returning(face, thumbnail)
            if track is None:
                track = Track(face, thumbnail, frame)
                self._tracks.append(track)
            self._record(track, face, frame, picture)
            self._walk(track, recent, range(frame - 1, -1, -1), face)

    def _straightened(self, picture: np.ndarray, face: Face) -> Face | None:
        """A new face as it really lies. Far from upright, the mesh takes a few rounds to settle on its tilt."""
        box = self._models.right_way_up(picture, face.box)
        if box is face.box and abs(cmath.phase(box.side)) < math.pi / 4:
            return face
        settled = None
        for _ in range(SETTLING_ROUNDS):
            if (settled := self._measure(picture, box)) is None:
                break
            box = settled.box
        return settled

    def _is_followed(self, box: Box) -> bool:
        return any(box.distance(track.face.box) < SAME_PLACE for track in self._in_view())

    def _returning(self, face: Face, thumbnail: np.ndarray) -> Track | None:
        """The lost person whom this face continues: one who looks like it, or else one who was lost here."""
        lost = [track for track in self._tracks if not track.in_view]
        alike = max(lost, key=lambda track: _likeness(track.thumbnail, thumbnail), default=None)
        if alike and _likeness(alike.thumbnail, thumbnail) > ALIKE:
            return alike
        here = [
            track
            for track in lost
            if face.box.distance(track.face.box) < SAME_PLACE and 0.7 < abs(face.box.side / track.face.box.side) < 1.4
        ]
        return max(here, key=lambda track: track.last_seen, default=None)

    def _detections(self, picture: np.ndarray, thorough: bool, turn: complex = 1) -> Iterator[Box]:
        low, high = self._corners(picture)
        width, height = (high - low).real, (high - low).imag
        whole = Box((low + high) / 2, turn * max(width, height))
        boxes = self._models.detect(picture, whole)
        # The detector can miss a face that fills its view.
        yield from boxes or self._models.detect(picture, Box(whole.centre, 2 * whole.side))
        if not thorough or abs(whole.side) <= TILED_ABOVE:
            return
        if self._hasty and len(self._tracks) == 1 and self._first_is_large(picture):
            self._skipped_tiles = True
            return
        side = 0.4 * abs(whole.side)
        for y in _tile_centres(low.imag, height, side):
            for x in _tile_centres(low.real, width, side):
                yield from self._models.detect(picture, Box(complex(x, y), turn * side))

    def _measure(self, picture: np.ndarray, guess: Box, rough: bool = False) -> Face | None:
        face = self._models.measure(picture, guess)
        if face and (rough or face.box.distance(guess) > WELL_FRAMED or abs(face.box.side / guess.side - 1) > 0.15):
            face = self._models.measure(picture, face.box)
        if face is None:
            return None
        low, high = self._corners(picture)
        centre = face.box.centre
        return face if low.real <= centre.real <= high.real and low.imag <= centre.imag <= high.imag else None

    def _corners(self, picture: np.ndarray) -> tuple[complex, complex]:
        """The region's top left and bottom right, in pixels."""
        height, width = picture.shape[:2]
        left, top, right, bottom = self._region
        return complex(left * width, top * height), complex(right * width, bottom * height)


def _shift(before: Pose, after: Pose) -> float:
    """How far the edge of a crop moves, at most, in pixels of the mean face."""
    return (abs(after.anchor - before.anchor) + abs(after.axis - before.axis) * FULL_VIEW / 2) / abs(before.axis)


def _tile_centres(start: float, length: float, side: float) -> list[float]:
    """Along one edge, for tiles that overlap by at least a fifth."""
    if length <= side:
        return [start + length / 2]
    count = math.ceil((length - side) / (0.8 * side)) + 1
    return np.linspace(start + side / 2, start + length - side / 2, count).tolist()


def _thumbnail(picture: np.ndarray, face: Face) -> np.ndarray:
    return cut_square(picture, face.box.centre, face.box.side / THUMBNAIL, THUMBNAIL).astype(np.float32)


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(), other - other.mean()
    return float((one * other).sum() / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))

"""The crops of one clip."""

from dataclasses import dataclass

import numpy as np

from espnet_ext.media.clock import FPS


@dataclass(frozen=True, eq=False)
class Lips:
    frames: np.ndarray  # uint8 (T, S, S, 3), RGB
    face_found: np.ndarray  # bool (T,); False in a long gap, where the nearest good crop is held still
    damage_note: str | None = None  # a sentence on the video's pictures that could not be decoded whole

    def gaps(self) -> list[tuple[int, int]]:
        """Each long gap as (first frame, frame after the last)."""
        edges = np.flatnonzero(np.diff(self.face_found, prepend=True, append=True)).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def gap_note(self) -> str | None:
        """A sentence on damaged pictures and one on the long gaps, if there are any."""
        gaps = self.gaps()
        if not gaps:
            return self.damage_note
        start, stop = max(gaps, key=lambda gap: gap[1] - gap[0])
        return (
            f"{self.damage_note or ''} No face in {np.count_nonzero(~self.face_found)} of {len(self.frames)} frames; "
            f"the longest gap is from {start / FPS:.2f} s to {stop / FPS:.2f} s."
        ).lstrip()

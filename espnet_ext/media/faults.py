"""What a reader had to skip or mend in a recording, and when."""

from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from espnet_ext.errors import name_some

ONE_FAULT_S = 0.5  # faults nearer to each other than this are told as one


@dataclass
class Faults:
    """A reader fills this in as it goes. Times are seconds from that reader's time 0."""

    sound: list[tuple[float, float]] = field(default_factory=list)
    pictures: list[tuple[float, float]] = field(default_factory=list)
    joins_s: list[float] = field(default_factory=list)
    lost_tail: tuple[float, float] | None = None

    def sound_notes(self) -> tuple[str, ...]:
        """Sentences for the user."""
        notes = []
        if spans := self._not_at_joins(self.sound):
            notes.append(f"Damaged or missing sound was skipped {_listed(spans)}.")
        if self.joins_s:
            times = name_some(dict.fromkeys(map(_clock, self.joins_s)))
            notes.append(f"The timestamps jump at {times}. What follows is read straight on.")
        if self.lost_tail:
            notes.append(f"The file is truncated: it lacks the part {_listed([self.lost_tail])}.")
        return tuple(notes)

    def picture_note(self) -> str | None:
        spans = self._not_at_joins(self.pictures)
        return f"The pictures are damaged {_listed(spans)}." if spans else None

    def _not_at_joins(self, spans: list[tuple[float, float]]) -> list[tuple[float, float]]:
        """Where whole recordings meet, FFmpeg marks a packet as corrupt, and their streams start a little apart."""
        joins_s = np.array(self.joins_s)
        return [
            span for span in spans if not any((joins_s > span[1] - ONE_FAULT_S) & (joins_s < span[0] + ONE_FAULT_S))
        ]


def _clock(time_s: float) -> str:
    whole, hundredths = divmod(round(max(time_s, 0) * 100), 100)
    return f"{timedelta(seconds=whole)}.{hundredths:02}"


def _listed(spans: list[tuple[float, float]]) -> str:
    merged: list[tuple[float, float]] = []
    for start_s, end_s in sorted(spans):
        if merged and start_s < merged[-1][1] + ONE_FAULT_S:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end_s))
        else:
            merged.append((start_s, end_s))
    return name_some((f"from {_clock(start_s)} to {_clock(end_s)}" for start_s, end_s in merged), most=10)

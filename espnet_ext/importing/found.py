"""What a reader found, before it is split into sets."""

import re
from dataclasses import dataclass, field

from espnet_ext.datadir.set_names import DEV, TEST, TRAIN
from espnet_ext.datadir.utterance import Segment, Utterance

UNKNOWN_SPEAKER = ""
SET_NAMES = {
    **dict.fromkeys((TRAIN, "training", "训练", "训练集"), TRAIN),
    **dict.fromkeys((DEV, "development", "val", "valid", "validation", "验证", "验证集", "开发", "开发集"), DEV),
    **dict.fromkeys((TEST, "testing", "测试", "测试集"), TEST),
}


@dataclass
class Found:
    # By the set that the input itself puts them in, or None. A speaker may be UNKNOWN_SPEAKER.
    sets: dict[str | None, list[Utterance]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # each names a file or a row, and the reason

    def add(self, utterance: Utterance, set_name: str | None = None) -> None:
        self.sets.setdefault(set_name, []).append(utterance)


def as_id(name: str) -> str:
    return re.sub(r"[\s/\\]+", "_", name.strip())


def segment_id(segment: Segment) -> str:
    """With both times in milliseconds, so that it does not change when a cue is added."""
    return f"{segment.recording}_{round(segment.start_s * 1000):08}_{round(segment.end_s * 1000):08}"

"""The models that a run can train, and the names of the systems that read with them."""

import re
from typing import Literal, NamedTuple, Self

from espnet_ext.hmm.adaptation import Order
from espnet_ext.hmm.features import STREAMS, Stream
from espnet_ext.hmm.mpe_training import Criterion

BASELINE = "ml"
METHODS = ("mpe", "fmpe")
# For each way of using a method: the criterion that each stream's part was trained with.
_WAYS: dict[str, dict[Stream, Criterion]] = {
    "": {"audio": "audio", "video": "video"},
    "_vc": {"audio": "audio", "video": "conditional"},
    "_j": {"audio": "joint", "video": "joint"},
}
PARTS = {method + way: parts for method in METHODS for way, parts in _WAYS.items()}
MODELS = (BASELINE, *PARTS)
FIXED_READINGS = ("a", "v", "av")
READINGS = (*FIXED_READINGS, "av_tuned", "av_dynamic")
Adaptation = Literal["none"] | Order
_NAME = re.compile(rf"(fmllr_)?({'|'.join(MODELS)})(_fmllr)?_({'|'.join(READINGS)})")


class System(NamedTuple):
    model: str
    reading: str
    adaptation: Adaptation = "none"
    grammar: str = ""  # empty for the recipe's first

    @classmethod
    def parse(cls, name: str) -> Self:
        match = _NAME.fullmatch(name.lower())
        if not match or (match[1] and match[3]):
            raise ValueError(
                f"{name} is no system. Join a model ({', '.join(MODELS)}) and a reading ({', '.join(READINGS)}), "
                "with fmllr before or after the model if wanted: ml_av, fmllr_mpe_j_av, mpe_j_fmllr_av"
            )
        # For the baseline, the two orders are one.
        adaptation: Adaptation = "before" if match[1] or (match[3] and match[2] == BASELINE) else "none"
        return cls(match[2], match[4], "after" if match[3] and match[2] != BASELINE else adaptation)

    @property
    def name(self) -> str:
        before, after = ("fmllr" * (self.adaptation == each) for each in ("before", "after"))
        return "_".join(filter(None, (before, self.model, after, self.reading, self.grammar)))

    @property
    def streams(self) -> tuple[Stream, ...]:
        return ("audio",) if self.reading == "a" else ("video",) if self.reading == "v" else STREAMS

    def can_use(self, streams: tuple[Stream, ...]) -> bool:
        """Whether it can be trained and read with these streams alone."""
        return len(streams) > 1 or (self.streams == streams and self.model in (BASELINE, *METHODS))


_ADAPTATIONS: tuple[Adaptation, ...] = ("none", "after", "before")
VERSION_1_SYSTEMS = (
    *(
        System(model, reading, adaptation).name
        for adaptation in _ADAPTATIONS
        for model in MODELS
        for reading in FIXED_READINGS
        if (model, adaptation) != (BASELINE, "after")
    ),
    *(System(model, reading).name for model in (BASELINE, "mpe_j") for reading in ("av_tuned", "av_dynamic")),
)
ALL_SYSTEMS = (*VERSION_1_SYSTEMS, "fmllr_mpe_j_av_dynamic")

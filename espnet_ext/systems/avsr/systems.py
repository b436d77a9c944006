"""The systems that a run compares: which weights each has, and what it is given."""

from typing import Literal, NamedTuple

from espnet_ext.augment.corruption import Stream
from espnet_ext.augment.distorted_set import Corruptions

SystemName = Literal["audio", "video", "av", "control", "pcd", "pcd_oracle"]
BACKBONE = "adapt"


class System(NamedTuple):
    phase: str  # the training whose weights it has
    summary: str
    only: Stream | None = None  # the one stream that it reads
    oracle: bool = False

    def noticed(self, corruptions: Corruptions) -> Corruptions:
        """Damage to a stream that it does not read cannot change its result."""
        return tuple(corruption for corruption in corruptions if self.only in (None, corruption.stream))


SYSTEMS: dict[str, System] = {
    "audio": System(BACKBONE, "the adapted backbone, on the sound alone", only="audio"),
    "video": System(BACKBONE, "the adapted backbone, on the lips alone", only="video"),
    "av": System(BACKBONE, "the adapted backbone, on both streams"),
    "control": System("control", "av with plain parameters in place of the prompts"),
    "pcd": System("pcd", "av with prompts, mixed by each stream's estimated reliability"),
    "pcd_oracle": System("pcd", "av with those prompts, told where the damage is", oracle=True),
}
# Those that need nothing but a recording. A phase is packed as its first here, and the first wins a tie on dev.
PACKED = ("pcd", "av", "control", "audio", "video")

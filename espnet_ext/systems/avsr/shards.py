"""What a decoding job leaves: transcripts by what decided them, so that nothing is decoded twice."""

from pydantic import BaseModel

from espnet_ext.augment.distorted_set import Damages
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.pipeline.fingerprint import fingerprint

FORMAT_VERSION = 1


def input_key(clip_id: str, damages: Damages, noise_hash: str | None) -> str:
    return fingerprint(clip_id, [[vars(damage), damage.adds_sound and noise_hash] for damage in damages])


class Reading(BaseModel):
    """One system with one search."""

    system: str
    search: SearchSettings
    key: str  # of those two, the networks and the crops


class Shard(BaseModel):
    format_version: int = FORMAT_VERSION
    texts: dict[str, dict[str, str]] = {}  # by a reading's key, then an input's
    failures: dict[str, str] = {}  # by clip: why some systems, or all, could not read it
    parameters: dict[str, int] = {}  # by phase

"""A test set under one condition, fixed by a manifest: a line of settings, then a line for each clip and draw."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from espnet_ext.augment.corruption import Corruption
from espnet_ext.augment.distortion import Distortion
from espnet_ext.augment.sources import Sources
from espnet_ext.config import Settings, parse_settings
from espnet_ext.errors import UserError
from espnet_ext.files import read_text, write_text
from espnet_ext.versions import check_version

# Raise it with any change to what a seed draws, or to what a damage does.
FORMAT_VERSION = 1
Corruptions = tuple[Corruption, ...]


class Design(Settings):
    """All that decides a manifest."""

    format_version: int = FORMAT_VERSION
    distortions: tuple[Distortion, ...]
    seed: int
    draws: tuple[int, ...]  # their numbers, from 1
    clips_hash: str  # of the set's ids and lengths, since its clips lend to each other
    noise_hash: str | None  # of the list that noise is drawn from; None if no sound is added

    @classmethod
    def of(cls, distortions: Sequence[Distortion], seed: int, draws: Sequence[int], sources: Sources) -> Self:
        for distortion in distortions:
            distortion.check_noise(sources.noise is not None)
        return cls(
            distortions=tuple(distortions),
            seed=seed,
            draws=tuple(draws if distortions else draws[:1]),
            clips_hash=sources.donors.digest,
            noise_hash=sources.noise_digest if any(each.added_sounds for each in distortions) else None,
        )

    def corruptions(self, clip_id: str, draw: int, sources: Sources) -> Corruptions:
        """Each clip has a generator of its own, so nothing depends on jobs or order."""
        seed = hashlib.sha256(f"{self.seed} {draw} {clip_id}".encode()).digest()
        random, frames = np.random.default_rng(int.from_bytes(seed)), sources.donors.frame_counts[clip_id]
        return tuple(
            corruption for each in self.distortions for corruption in each.draw(clip_id, frames, sources, random)
        )


class _Row(BaseModel):
    id: str
    draw: int
    damages: Corruptions


@dataclass(frozen=True)
class DistortedSet:
    design: Design
    draws: dict[int, dict[str, Corruptions]]  # by number, then by clip

    @classmethod
    def draw(cls, design: Design, sources: Sources) -> Self:
        ids = sorted(sources.donors.frame_counts)
        return cls(
            design, {draw: {key: design.corruptions(key, draw, sources) for key in ids} for draw in design.draws}
        )

    def write(self, path: Path) -> None:
        rows = (
            _Row(id=key, draw=draw, damages=corruptions)
            for draw, clips in self.draws.items()
            for key, corruptions in clips.items()
        )
        write_text(path, "".join(f"{line.model_dump_json()}\n" for line in (self.design, *rows)))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            heading, *lines = map(json.loads, filter(str.strip, read_text(path).split("\n")))
            version = heading["format_version"]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is not a manifest of distortions. Delete it and make it again.") from None
        check_version(path, version, FORMAT_VERSION)
        design = parse_settings(Design, heading, path)
        draws: dict[int, dict[str, Corruptions]] = {draw: {} for draw in design.draws}
        for line in lines:
            row = parse_settings(_Row, line, path)
            draws.setdefault(row.draw, {})[row.id] = row.damages
        return cls(design, draws)

"""What an audio-visual run decodes. All systems share a job, since they share the frontends' outputs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from espnet_ext.inference.settings import SearchSettings
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.systems.avsr.experiment import Experiment
from espnet_ext.systems.avsr.systems import BACKBONE, PACKED, SYSTEMS
from espnet_ext.systems.avsr.training import stage_of
from espnet_ext.systems.shared import evaluation, networks
from espnet_ext.systems.shared.evaluation import Batch, Trial
from espnet_ext.systems.shared.shards import Input

_METHOD = 1  # raise it with any change to what the inner loop finds


class Evaluation(evaluation.Evaluation[Experiment, SearchSettings]):
    DECODER = "espnet_ext.systems.avsr.decoding_jobs:decode"
    SHARD_CLIPS = 25  # each stands for some hundred inputs

    @cached_property
    def _digests(self) -> dict[str, str]:
        """By phase. The backbone counts for all."""
        phases = dict.fromkeys([BACKBONE, *(SYSTEMS[name].phase for name in self.experiment.recipe.systems)])
        own = {phase: networks.training_digest(self.experiment, stage_of(phase), phase) for phase in phases}
        return {phase: fingerprint(digest, own[BACKBONE]) for phase, digest in own.items()}

    @cached_property
    def _candidates(self) -> list[SearchSettings]:
        return networks.search_candidates(self.experiment)

    def systems(self, name: str) -> Sequence[str]:
        return self.experiment.recipe.systems

    def is_usable(self, system: str) -> bool:
        return system in PACKED

    def candidates(self, system: str, condition: str) -> list[SearchSettings]:
        return self._candidates

    def trials(self, system: str, search: SearchSettings, batch: Batch) -> Sequence[Trial]:
        inputs = self._digests[SYSTEMS[system].phase], self.experiment.crops_digest(batch.set)
        key = fingerprint(
            _METHOD, system, networks.deciding(search), *inputs, *(() if SYSTEMS[system].only else ("in step",))
        )
        return [Trial(key, {"system": system, "search": search.model_dump()})] * len(batch.corruptions)

    def inputs(self, system: str, batch: Batch) -> Sequence[tuple[str, Input]]:
        noticed = {clip: SYSTEMS[system].noticed(corruptions) for clip, corruptions in batch.corruptions.items()}
        return super().inputs(system, batch._replace(corruptions=noticed))

    def job(self, system: str, batch: Batch) -> tuple[str, Path]:
        return f"decode/{batch.set}.{batch.number}", self.folder(".shards") / batch.set / f"{batch.number}.json"

    def setup(self, system: str, batch: Batch) -> dict[str, Any]:
        return networks.setup(self.experiment, batch.set, self._digests)

    def decode(self) -> None:
        networks.warn_of_skipped_lm(self.experiment)
        super().decode()

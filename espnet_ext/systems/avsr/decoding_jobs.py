"""The inner loop of the decode stage.

A stream is damaged and goes through its frontend once, however many conditions and systems share it.
"""

from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from espnet_ext.augment.corruption import STREAMS, Stream, corrupt_audio, corrupt_video
from espnet_ext.augment.sources import Sources
from espnet_ext.augment.stored_clips import StoredClips
from espnet_ext.errors import ClipError, UserError
from espnet_ext.inference.model import Clip
from espnet_ext.inference.networks import AVModel, Encoded
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.media.audio import is_silent
from espnet_ext.media.clock import FPS
from espnet_ext.models.av_recogniser import AVRecogniser, Features
from espnet_ext.models.streams import Streams, true_reliability
from espnet_ext.progress import report_progress
from espnet_ext.systems.avsr.systems import BACKBONE, SYSTEMS
from espnet_ext.systems.shared.networks import load_trainings
from espnet_ext.systems.shared.shards import Found, Input, Task

_GROUP_FRAMES = 30_000  # the features of about this many wait in memory


def _check_backbones(loaded: dict[str, AVModel]) -> None:
    backbone = loaded[BACKBONE].network.backbone_state()
    for phase, model in loaded.items():
        own = model.network.backbone_state()
        if own.keys() != backbone.keys() or not all(torch.equal(own[name], backbone[name]) for name in own):
            raise UserError(f"{phase} was trained on an earlier backbone. Run --stage prompts.")


class _StreamFeatures:
    """The frontends' outputs for some inputs."""

    def __init__(self, model: AVRecogniser, clips: StoredClips, sources: Sources) -> None:
        self.model, self.clips, self.sources = model, clips, sources
        self._found: dict[Stream, dict[Input, list[torch.Tensor]]] = {stream: {} for stream in STREAMS}

    def _damaged(self, stream: Stream, each: Input) -> Streams:
        if stream == "audio":
            return Streams(samples=corrupt_audio(self.clips.samples(each.clip), each.corruptions, self.sources))
        lips = self.clips.lips(each.clip)
        return Streams(frames=corrupt_video(lips.frames, each.corruptions, self.sources), face_found=lips.face_found)

    def _stream(self, stream: Stream, inputs: Sequence[Input]) -> list[torch.Tensor]:
        """The stream's features, and what the estimator reads of it: each (batch, frames, width)."""
        found = self._found[stream]
        wanted = [
            Input(clip, tuple(each for each in corruptions if each.stream == stream)) for clip, corruptions in inputs
        ]
        if new := [each for each in dict.fromkeys(wanted) if each not in found]:
            features = self.model.extract_clips([self._damaged(stream, each) for each in new])
            parts = getattr(features, stream), features.filterbanks if stream == "audio" else features.picture_changes
            for row, (each, length) in enumerate(zip(new, features.lengths.tolist(), strict=True)):
                found[each] = [part[row, :length] for part in parts]
        return [pad_sequence([found[each][part] for each in wanted], batch_first=True) for part in range(2)]

    def batch(self, inputs: Sequence[Input], only: Stream | None) -> Features:
        (audio, filterbanks), (video, picture_changes) = (self._stream(stream, inputs) for stream in STREAMS)
        present, reliability = [], []
        for clip, corruptions in inputs:
            has_face = torch.from_numpy(self.clips.lips(clip).face_found)
            has_sound = torch.full_like(has_face, not is_silent(self.clips.samples(clip)))
            present.append(torch.stack([has_sound, has_face], dim=1))
            reliability.append(torch.from_numpy(true_reliability(corruptions, len(has_face))) * present[-1])
        features = Features(
            audio,
            video,
            pad_sequence(present, batch_first=True).to(audio.device),
            torch.tensor(list(map(len, present)), device=audio.device),
            filterbanks,
            picture_changes,
            pad_sequence(reliability, batch_first=True).to(audio.device),
        )
        return features.only(STREAMS.index(only)) if only else features


def _groups(task: Task, clips: StoredClips, model: AVModel) -> Iterator[list[str]]:
    """The inputs that can be read. A group has all of a clip's, and clips of like length to be padded together."""
    group, frames, inputs = list[str](), 0, task.order.inputs
    in_order = sorted(task.waiting, key=lambda key: (task.store.frame_counts[inputs[key].clip], inputs[key].clip))
    for clip, keys in groupby(in_order, key=lambda key: inputs[key].clip):
        try:
            model.check(Clip(samples := clips.samples(clip)))
        except ClipError as error:
            task.failures[clip] = str(error)
            continue
        if is_silent(samples):
            task.failures[clip] = "The clip has no sound. Only its lips are read."
        group += (own := list(keys))
        frames += task.store.frame_counts[clip] * len(own)
        if frames >= _GROUP_FRAMES:
            yield group
            group, frames = [], 0
    if group:
        yield group


@torch.inference_mode()
def decode(task: Task, model: dict[str, Any], batch_size: int) -> Found:
    loaded, inputs, done = load_trainings(AVModel, model), task.order.inputs, 0
    _check_backbones(loaded)
    task.facts["parameters"] = task.facts.get("parameters", {}) | {
        phase: sum(each.network.parameter_counts()) for phase, each in loaded.items()
    }
    clips = StoredClips(task.store, loaded[BACKBONE].view.apply)
    sources = Sources(clips.donors, task.noise)
    searches: dict[str, dict[str, SearchSettings]] = {}  # by system, then by trial
    for trial, spec in task.order.trials.items():
        searches.setdefault(spec["system"], {})[trial] = SearchSettings(**spec["search"])
    for group in _groups(task, clips, loaded[BACKBONE]):
        report_progress(done, len(task.waiting), "inputs")
        features = _StreamFeatures(loaded[BACKBONE].network, clips, sources)
        for name, trials in searches.items():
            system, own = SYSTEMS[name], loaded[SYSTEMS[name].phase]
            keys = [key for key in group if not trials.keys().isdisjoint(task.waiting[key])]
            keys = [key for key in keys if system.only != "audio" or inputs[key].clip not in task.failures]
            for batch in batched(keys, batch_size):
                extracted = features.batch([inputs[key] for key in batch], system.only)
                outputs = own.network.encode_extracted(extracted, system.oracle)
                encoded = [Encoded(each.frames, len(each.frames) / FPS) for each in outputs]
                for trial, search in trials.items():
                    yield from (
                        (trial, key, nbest[0]) for key, nbest in zip(batch, own.search(encoded, search), strict=True)
                    )
        done += len(group)

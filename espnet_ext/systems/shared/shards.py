"""What a decoding job is asked, and what it leaves: transcripts under all that decided them, so none is made twice.

A trial is a model with its search and context. An input is a clip with what a condition does to it.
"""

import logging
import pkgutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from espnet_ext.augment.corruption import corrupt_audio, corrupt_video
from espnet_ext.augment.distorted_set import Corruptions
from espnet_ext.augment.sources import NoiseFolder, Part, Sources
from espnet_ext.augment.stored_clips import StoredClips
from espnet_ext.config import parse_settings
from espnet_ext.errors import ClipError
from espnet_ext.files import read_json, write_text
from espnet_ext.inference.model import Clip, Context, Hypothesis, Model
from espnet_ext.lips.clip import Lips
from espnet_ext.lips.store import CropStore
from espnet_ext.media.clock import FPS
from espnet_ext.progress import report_progress
from espnet_ext.systems.shared.cropping import open_crops
from espnet_ext.versions import check_version

FORMAT_VERSION = 2


class Input(NamedTuple):
    clip: str
    corruptions: Corruptions = ()


class Result(NamedTuple):
    text: str
    confidences: tuple[float, ...] | None = None
    cut: bool = False


class Order(BaseModel):
    decoder: str  # "module:function": the task's inner loop, from a Task to what it finds
    setup: dict[str, Any]  # that function's own arguments
    crops: Path
    noise: tuple[Path, Part] | None = None
    trials: dict[str, dict[str, Any]]  # by key, in the task's own terms
    inputs: dict[str, Input]  # by key
    wanted: dict[str, list[str]]  # each trial's inputs


class Shard(BaseModel):
    format_version: int = FORMAT_VERSION
    results: dict[str, dict[str, Result]] = {}  # by the key of a trial, then of an input
    failures: dict[str, str] = {}  # by clip: why some systems, or all, could not read it
    facts: dict[str, Any] = {}  # on the models, for the task's tables
    real_time_factor: float | None = None  # of the latest job, for each transcript

    @classmethod
    def read(cls, path: Path) -> "Shard":
        """Empty if there is none."""
        stored = read_json(path) if path.exists() else cls().model_dump()
        stored = _from_version_1(stored) if stored.get("format_version", 1) == 1 else stored
        check_version(path, stored.get("format_version"), FORMAT_VERSION)
        return parse_settings(cls, stored, path)

    def lacking(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """By input, the trials."""
        lacking: dict[str, list[str]] = {}
        for trial, inputs in wanted.items():
            found = self.results.get(trial, {})
            for key in inputs:
                if key not in found:
                    lacking.setdefault(key, []).append(trial)
        return lacking


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Each task had a form of its own, with today's keys. That of vsr1 had no keys: see its evaluation."""
    results: dict[str, dict[str, Result]] = {}
    for trial, by_clip in stored.get("transcripts", {}).items():  # hmm1
        results[trial] = {clip: Result(**each) for clip, each in by_clip.items()}
    for key, texts in stored.get("texts", {}).items():
        if isinstance(texts, dict):  # avsr1
            results[key] = {each: Result(text) for each, text in texts.items()}
        else:  # whisper1
            each, _, trial = key.partition(".")
            results.setdefault(trial, {})[each] = Result(texts, cut=key in stored.get("cut", ()))
    facts = {"parameters": stored["parameters"]} if "parameters" in stored else {}
    return {"format_version": 2, "results": results, "failures": stored.get("failures", {}), "facts": facts}


Found = Iterator[tuple[str, str, Hypothesis]]  # the keys of a trial and an input, and the best hypothesis


@dataclass
class Task:
    """What an inner loop has to do. For an input that it gives nothing for, it enters the reason in ``failures``."""

    order: Order
    store: CropStore
    waiting: dict[str, list[str]]  # by input, from the shortest clip: its trials
    failures: dict[str, str]
    facts: dict[str, Any]

    @cached_property
    def noise(self) -> NoiseFolder | None:
        return NoiseFolder(*self.order.noise) if self.order.noise else None

    def decode(self, model: Model, how: Callable[[dict[str, Any]], tuple[Any, Context]], batch_size: int) -> Found:
        """The plain inner loop. An input is encoded once. ``how`` gives a trial's search settings and context."""
        trials = {key: how(trial) for key, trial in self.order.trials.items()}
        for number, batch in enumerate(batched(self._clips(model), batch_size)):
            report_progress(number * batch_size, len(self.waiting), "inputs")
            by_search: dict[str, list[tuple[str, str, Any]]] = {}
            for (key, _), encoded in zip(batch, model.encode([clip for _, clip in batch]), strict=True):
                for trial in self.waiting[key]:
                    by_search.setdefault(repr(trials[trial][0]), []).append((trial, key, encoded))
            for rows in (part for own in by_search.values() for part in batched(own, batch_size)):
                contexts = [trials[trial][1] for trial, _, _ in rows]
                found = model.search([encoded for _, _, encoded in rows], trials[rows[0][0]][0], contexts)
                yield from ((trial, key, nbest[0]) for (trial, key, _), nbest in zip(rows, found, strict=True))

    def _clips(self, model: Model) -> Iterator[tuple[str, Clip]]:
        streams, clips = model.capabilities.streams[0], StoredClips(self.store)
        sources = Sources(clips.donors, self.noise)
        for key in self.waiting:
            name, corruptions = self.order.inputs[key]
            samples = None if streams == "video" else corrupt_audio(clips.samples(name), corruptions, sources)
            lips = None
            if streams != "audio" and self.store.has_lips(name):
                lips = clips.lips(name) if corruptions else self.store.lips(name)
                lips = Lips(corrupt_video(lips.frames, corruptions, sources), lips.face_found) if corruptions else lips
            try:
                model.check(clip := Clip(samples, lips))
            except ClipError as error:
                self.failures[name] = str(error)
            else:
                yield key, clip


def shard_job(order: dict[str, Any], shard: str) -> None:
    """Adds to the shard what it lacks. A clip that cannot be read keeps its rows, empty."""
    given, found = Order(**order), Shard.read(Path(shard))
    # What is not wanted today stays, so that a run with fewer systems costs the next one nothing.
    if found.results.keys().isdisjoint(given.wanted):  # but these are of other models or crops
        found = Shard()
    clips = list(dict.fromkeys(each.clip for each in given.inputs.values()))
    store, lacking = open_crops(given.crops, clips), found.lacking(given.wanted)
    found.failures |= {clip: store.rejected[clip] for clip in clips if clip in store.rejected}
    frames = {
        key: store.frame_counts[clip] for key in lacking if (clip := given.inputs[key].clip) not in store.rejected
    }
    waiting = {key: lacking[key] for key in sorted(frames, key=frames.__getitem__)}
    if waiting:
        task, started = Task(given, store, waiting, found.failures, found.facts), time.perf_counter()
        for trial, key, best in pkgutil.resolve_name(given.decoder)(task, **given.setup):
            found.results.setdefault(trial, {})[key] = Result(best.text, best.confidences, best.cut)
        decoded_s = sum(frames[key] * len(trials) for key, trials in waiting.items()) / FPS
        found.real_time_factor = (time.perf_counter() - started) / decoded_s
    logging.info("Decoded %d transcripts", sum(map(len, waiting.values())))
    for key, trials in found.lacking(given.wanted).items():
        assert given.inputs[key].clip in found.failures
        for trial in trials:
            found.results.setdefault(trial, {})[key] = Result("")
    write_text(Path(shard), found.model_dump_json())

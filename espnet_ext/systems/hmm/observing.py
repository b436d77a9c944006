"""Stage 4: the training clips and their noisy copies, observed in shards. Held-out clips wait for decoding."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import numpy as np

from espnet_ext.augment.corruption import Corruption, corrupt_audio, corrupt_video
from espnet_ext.augment.distortion import Distortion
from espnet_ext.augment.sources import NoiseFolder, Part, Sources
from espnet_ext.augment.stored_clips import StoredClips
from espnet_ext.datadir.groups import even_groups
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, write_json
from espnet_ext.hmm.corpus import Arrays, Example, named, unnamed
from espnet_ext.hmm.features import STREAMS, FeatureSettings, Observations, Observed, Stream, observe
from espnet_ext.hmm.search import LONGEST_S
from espnet_ext.hmm.storage import read_arrays, write_arrays
from espnet_ext.media.clock import FPS
from espnet_ext.pipeline.fingerprint import fingerprint
from espnet_ext.pipeline.jobs import Job
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.words import TRAINING_TEXT, check_words_are_current
from espnet_ext.systems.shared.conditions import training_noise_digest
from espnet_ext.systems.shared.cropping import open_crops
from espnet_ext.systems.shared.experiment import made_by

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
SHARD_FRAMES = 6 * 60 * FPS  # not tied to --nj, so that changing it changes nothing


class Observer:
    """Of one set's crops."""

    def __init__(
        self,
        crops: str | Path,
        ids: Sequence[str],
        settings: FeatureSettings,
        streams: Sequence[Stream],
        noise: tuple[str | Path, Part | None] | None = None,
    ) -> None:
        self.store, self._settings, self._streams = open_crops(Path(crops), ids), settings, streams
        self._clips = StoredClips(self.store, settings.view.apply)
        self.sources = Sources(self._clips.donors, NoiseFolder(Path(noise[0]), noise[1]) if noise else None)

    def problem(self, clip: str) -> str | None:
        """Why the clip cannot be observed at all."""
        if self.store.frame_counts.get(clip, 0) > LONGEST_S * FPS:
            return f"The clip is longer than {LONGEST_S} s. Cut it into sentences."
        return self.store.rejected.get(clip)

    def observe(
        self, clip: str, corruptions: Sequence[Corruption] = (), among: Collection[Stream] = STREAMS
    ) -> Observations:
        samples = frames = face_found = None
        if self.problem(clip):
            return {}
        if "audio" in self._streams and "audio" in among:
            samples = corrupt_audio(self._clips.samples(clip), corruptions, self.sources)
        if "video" in self._streams and "video" in among and self.store.has_lips(clip):
            lips = self._clips.lips(clip)
            frames, face_found = corrupt_video(lips.frames, corruptions, self.sources), lips.face_found
        return observe(samples, frames, face_found, self._settings)


def _noisy_copy(observer: Observer, clip: str, number: int, distortion: Distortion) -> Observations:
    """The streams that are distorted. There are none if the set has no other clip with sound to make babble of."""
    random = np.random.default_rng([number, crc32(clip.encode())])
    try:
        corruptions = distortion.draw(clip, observer.store.frame_counts[clip], observer.sources, random)
        return observer.observe(clip, corruptions, {each.stream for each in corruptions})
    except UserError as error:
        if observer.sources.noise:
            raise
        log.warning("%s has no noisy copy. %s", clip, error)
        return {}


def observe_job(
    crops: str,
    texts: dict[str, str],
    settings: dict[str, Any],
    streams: list[Stream],
    shard: str,
    copies: Sequence[dict[str, Any]] = (),
    noise: str | None = None,
) -> None:
    observer = Observer(crops, list(texts), FeatureSettings(**settings), streams, (noise, "train") if noise else None)
    arrays, widths, distortions = Arrays(), {}, [Distortion(**each) for each in copies]
    clips: Counter[str] = Counter()
    for clip in texts:
        for stream, observed in (clean := observer.observe(clip)).items():
            arrays |= named(f"{clip}.{stream}", observed)
            widths[stream] = observed.values.shape[1]
            clips[stream] += 1
        for number, distortion in enumerate(distortions, 1):
            for stream, observed in _noisy_copy(observer, clip, number, distortion).items():
                if stream in clean:
                    arrays |= named(f"{clip} {number}.{stream}", observed)  # an id has no space
    write_arrays(Path(shard), arrays, texts)
    write_json(Path(shard).with_suffix(".json"), {"widths": widths, "clips": clips})


def read_examples(shard: Path) -> list[Example]:
    arrays, texts = read_arrays(shard)
    found: dict[str, dict[int, Observations]] = {clip: defaultdict(dict) for clip in texts}  # 0 is the clean clip
    for name in sorted(name.removesuffix(".values") for name in arrays if name.endswith(".values")):
        version, _, stream = name.rpartition(".")
        clip, _, number = version.partition(" ")
        found[clip][int(number or 0)][cast(Stream, stream)] = unnamed(Observed, name, arrays)
    return [
        Example(clip, found[clip].pop(0, {}), tuple(text.split()), tuple(found[clip].values()))
        for clip, text in texts.items()
    ]


def _plan(experiment: Experiment) -> list[Job]:
    check_words_are_current(experiment)
    texts, jobs = read_table(made_by("words", experiment.words / TRAINING_TEXT)), list[Job]()
    settings, streams = experiment.settings.features.model_dump(mode="json"), experiment.recipe.streams
    copies = [each.model_dump(mode="json") for each in experiment.settings.noisy_copies]
    noise = experiment.recipe.train_noise if copies else None
    noise_digests = [training_noise_digest(experiment.recipe)] if noise else []
    for name in experiment.training_sets:
        ids = [each.id for each in experiment.utterances(name)]
        observer = Observer(experiment.crops(name), ids, experiment.settings.features, streams)
        counts = {key: count for key, count in observer.store.frame_counts.items() if key in texts}
        if long := list(filter(observer.problem, counts)):
            log.warning("  longer than %d s, and left out: %s", LONGEST_S, name_some(long))
        for group in even_groups({key: counts[key] for key in ids if key in counts}, SHARD_FRAMES):
            shard = experiment.features / f"{len(jobs) + 1}.safetensors"
            work: dict[str, Any] = {
                "texts": {key: texts[key] for key in group},
                "settings": settings,
                "streams": streams,
            }
            work |= {"copies": copies} if copies else {}
            jobs.append(
                Job(
                    f"features/{shard.stem}",
                    f"{__name__}:observe_job",
                    work | {"crops": experiment.crops(name), "shard": shard} | ({"noise": noise} if noise else {}),
                    depends_on=[FORMAT_VERSION, work, experiment.crops_digest(name), *noise_digests],
                    outputs=[shard, shard.with_suffix(".json")],
                )
            )
    return jobs


def current_shards(experiment: Experiment) -> tuple[list[Path], str]:
    """With a fingerprint, provided that they are of today's clips, words and settings."""
    jobs = _plan(experiment)
    digest = fingerprint([job.depends_on for job in jobs])
    if read_json(made_by("features", experiment.features / "summary.json"))["digest"] != digest:
        raise UserError("The features are not those of today's clips, words, noise and settings. Run --stage features.")
    return [job.outputs[0] for job in jobs], digest


def extract_features(experiment: Experiment) -> None:
    jobs, summary = _plan(experiment), experiment.features / "summary.json"
    experiment.record_version()
    if experiment.is_version_1:
        log.info("  this folder was trained without noisy copies, and stays so unless the config has noisy_copies")
    for path in set(experiment.features.glob("[!.]*")) - {path for job in jobs for path in job.outputs}:
        path.unlink()
    experiment.jobs.run(jobs, experiment.needs("decode"))
    shards, total = [read_json(job.outputs[1]) for job in jobs], sum(len(job.arguments["texts"]) for job in jobs)
    clips = sum((Counter(each["clips"]) for each in shards), Counter[str]())
    widths = {stream: each["widths"][stream] for stream in STREAMS for each in shards if stream in each["widths"]}
    if not widths:
        raise UserError(f"No training clip has {' or '.join(experiment.recipe.streams)}. See the crop stage's notes.")
    for stream in experiment.recipe.streams:
        log.info(
            "  %s in %d of %d clips%s", stream, clips[stream], total, "" if clips[stream] else ", so it is left out"
        )
    digest = fingerprint([job.depends_on for job in jobs])
    write_json(summary, {"format_version": FORMAT_VERSION, "digest": digest, "widths": widths})

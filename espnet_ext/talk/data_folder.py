"""Decoding a data folder with any model, clip by clip as a recipe does."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tqdm import tqdm

from espnet_ext.datadir.groups import even_groups
from espnet_ext.datadir.nbest import Entry
from espnet_ext.datadir.utterance import Utterance, with_video_sound
from espnet_ext.errors import ClipError, name_some
from espnet_ext.inference.model import Clip, Context, Model
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.shard import crop_shard
from espnet_ext.lips.store import CropStore
from espnet_ext.media.audio import is_silent
from espnet_ext.media.clock import FPS
from espnet_ext.pipeline.fingerprint import fingerprint, size_and_time
from espnet_ext.slides.clip_slides import read_clip_slides, slide_pictures
from espnet_ext.slides.settings import SlideSettings
from espnet_ext.slides.supplied import SlideTexts
from espnet_ext.talk.journal import Journal
from espnet_ext.talk.reader import Reader

log = logging.getLogger(__name__)

_SHARD_CLIPS = 64  # a kill loses at most so many, and the rest of a speaker that the model adapts to
_BATCH_SIZE = 8


class Decoded(NamedTuple):
    nbest: list[Entry]
    confidences: tuple[float, ...] | None = None
    failure: str | None = None  # why the clip could not be read
    note: str | None = None


def slides_of(
    reader: Reader, utterances: Sequence[Utterance], read_before: Path | None, scratch: Path
) -> dict[str, SlideTexts]:
    """Those of ``slide.scp``, by clip. Pictures go through OCR, unless ``read_before`` is a folder of their text."""
    if not read_before and (pictures := slide_pictures(utterances)):
        from espnet_ext.slides.extract import extract_slides

        if failed := extract_slides(pictures, read_before := scratch, SlideSettings()).failed:
            log.warning("Decoded without a slide: %s. %s", name_some(failed), next(iter(failed.values())))
    return read_clip_slides(utterances, read_before, reader.can.lines_are_terms)[0]


def decode_utterances(
    reader: Reader,
    utterances: list[Utterance],
    slides: Mapping[str, SlideTexts],
    nbest: int,
    journal: Journal,
    allow_pipes: bool = False,
) -> dict[str, Decoded]:
    """A clip that cannot be read keeps its row, empty."""
    utterances = [
        replace(
            each, video=each.video if reader.crop else None, audio=None if reader.streams == "video" else each.audio
        )
        for each in with_video_sound(utterances)
    ]
    decoded: dict[str, Decoded] = {}
    with tqdm(total=len(utterances), unit="clip", disable=None, leave=False) as bar:
        for shard in _shards(utterances, bool(reader.can.adapts_on_s)):
            contexts = {each.id: Context(reader.language, slides.get(each.id)) for each in shard}
            files = [
                size_and_time(Path(file)) for each in shard for file in (each.video, each.audio, each.landmarks) if file
            ]
            name = fingerprint([replace(each, text=None) for each in shard], files, contexts)
            work = partial(_decode_shard, reader, contexts, nbest, allow_pipes)
            was_begun = journal.has(name)
            decoded |= journal.recall(name, dict[str, Decoded], partial(work, shard))
            # A repair, such as of a file's permissions or of a pipe's program, need not change the name.
            if was_begun and (failed := [each for each in shard if decoded[each.id].failure]):
                decoded |= work(shard if reader.can.adapts_on_s else failed)
            bar.update(len(shard))
    return {each.id: decoded[each.id] for each in utterances}


def _by_speaker(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    speakers: dict[str, list[Utterance]] = {}
    for each in utterances:
        speakers.setdefault(each.speaker, []).append(each)
    return list(speakers.values())


def _shards(utterances: Sequence[Utterance], keep_speakers: bool) -> Iterator[list[Utterance]]:
    shard: list[Utterance] = []
    for together in _by_speaker(utterances) if keep_speakers else ([each] for each in utterances):
        shard += together
        if len(shard) >= _SHARD_CLIPS:
            yield shard
            shard = []
    if shard:
        yield shard


def _decode_shard(
    reader: Reader, contexts: Mapping[str, Context], nbest: int, allow_pipes: bool, utterances: Sequence[Utterance]
) -> dict[str, Decoded]:
    settings = (reader.crop or CropSettings()).model_copy(update={"longest_clip_s": reader.can.longest_s})
    uses_sound, can_do_without = reader.streams != "video", "video" in reader.can.streams
    with TemporaryDirectory() as folder:
        crop_shard(utterances, Path(folder, "1.zip"), settings, allow_pipes, uses_sound, can_do_without)
        store, decoded = CropStore(Path(folder)), {}
        failures = dict(store.rejected)
        for model, ids in _models(reader.model, store, utterances):
            # From the shortest, so that a batch needs little padding.
            ids = sorted(ids, key=lambda key: (store.frame_counts[key], key))
            for batch in batched(_clips(model, store, ids, failures), _BATCH_SIZE):
                keys, clips = zip(*batch, strict=True)
                for key, found in zip(keys, model.decode(clips, [contexts[key] for key in keys], nbest), strict=True):
                    entries = [Entry(text=each.text, score=each.score, scores=dict(each.scores)) for each in found]
                    decoded[key] = Decoded(entries, found[0].confidences, note=store.notes.get(key))
    return decoded | {key: Decoded([Entry(text="", score=0)], (), reason) for key, reason in failures.items()}


def _models(model: Model, store: CropStore, utterances: Sequence[Utterance]) -> Iterator[tuple[Model, list[str]]]:
    """Each with the clips that it reads. One that adapts does so to each speaker, in a recipe's parts."""
    if not (most_frames := model.capabilities.adapts_on_s * FPS):
        yield model, list(store.frame_counts)
        return
    for own in _by_speaker([each for each in utterances if each.id in store.frame_counts]):
        for ids in even_groups({each.id: store.frame_counts[each.id] for each in own}, most_frames):
            yield model.adapted(clip for _, clip in _clips(model, store, ids, {})), ids


def _clips(model: Model, store: CropStore, ids: Sequence[str], failures: dict[str, str]) -> Iterator[tuple[str, Clip]]:
    for key in ids:
        samples, lips = store.audio(key), store.lips(key) if store.has_lips(key) else None
        clip = Clip(None if samples is None or is_silent(samples) else samples, lips)
        try:
            model.check(clip)
        except ClipError as error:
            failures[key] = str(error)
        else:
            yield key, clip

"""A distorted set as files: a data folder of mouth videos and their sound."""

import logging
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from tqdm import tqdm

from espnet_ext.augment.corruption import Streams, apply_damage
from espnet_ext.augment.distorted_set import Corruptions, Design, DistortedSet
from espnet_ext.augment.distortion import Distortion
from espnet_ext.augment.sources import NoiseFolder, Sources
from espnet_ext.augment.stored_clips import StoredClips
from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.picture_kind import write_picture_kind
from espnet_ext.datadir.tables import write_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import replacing
from espnet_ext.lips.geometry import centre_crop
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.shard import crop_shard
from espnet_ext.lips.store import CropStore
from espnet_ext.media.codecs import encode_sound
from espnet_ext.media.mux import write_mp4_with_sound

log = logging.getLogger(__name__)

MANIFEST = "distortions.jsonl"
_SHARD_CLIPS = 16


def crop_all(utterances: Sequence[Utterance], folder: Path, settings: CropSettings, allow_pipes: bool) -> None:
    with tqdm(total=len(utterances), desc="Cropping", unit="clip", disable=None) as progress:
        for number, some in enumerate(batched(utterances, _SHARD_CLIPS)):
            crop_shard(some, folder / f"{number}.zip", settings, allow_pipes)
            progress.update(len(some))


def write_copy(
    folder: Path,
    utterances: Sequence[Utterance],
    store: CropStore,
    distortions: Sequence[Distortion],
    noise: NoiseFolder | None,
    seed: int,
    draw: int,
    with_media: bool,
) -> None:
    if differing := sorted({each.id for each in utterances} ^ {*store.frame_counts, *store.rejected}):
        raise UserError(f"The crops and the data folder differ in {name_some(differing)}. Give this set's own crops.")
    kept = [each for each in utterances if each.id in store.frame_counts]
    if not kept:
        raise UserError(f"No clip gave crops. The first is {utterances[0].id}: {store.rejected[utterances[0].id]}")
    # The field of view that video of a mouth is taken to have, unless the stored one is narrower.
    side = min(CropSettings().mouth_view, store.lips(kept[0].id).frames.shape[1])
    clips = StoredClips(store, lambda frames: centre_crop(frames, side))
    sources = Sources(clips.donors, noise)
    manifest = DistortedSet.draw(Design.of(distortions, seed, [draw], sources), sources)
    with replacing(folder) as scratch:
        if with_media:
            write_folder(scratch, [_listed(each, folder) for each in kept])
            write_picture_kind(scratch, mouth=True)
            for each in tqdm(kept, desc="Distorting", unit="clip", disable=None):
                _write_clip(_listed(each, scratch), manifest.draws[draw][each.id], clips, sources)
        manifest.write(scratch / MANIFEST)
        for name, table, what in (
            ("rejected", store.rejected, "Left out"),
            ("notes", store.notes, "Kept, with a note"),
        ):
            if table:
                write_table(scratch / f"{name}.txt", table)
                log.warning("%s: %s. See %s", what, name_some(sorted(table)), folder / f"{name}.txt")
    log.info("%d of %d clips are distorted.", sum(map(bool, manifest.draws[draw].values())), len(kept))


def _listed(utterance: Utterance, folder: Path) -> Utterance:
    name = utterance.id.replace("%", "%25").replace("/", "%2F")  # an id must not name another folder
    video, audio = folder / "clips" / f"{name}.mp4", folder / "clips" / f"{name}.flac"
    return Utterance(utterance.id, utterance.speaker, video, utterance.text, str(audio), words=utterance.words)


def _write_clip(listed: Utterance, corruptions: Corruptions, clips: StoredClips, sources: Sources) -> None:
    distorted = apply_damage(Streams(clips.lips(listed.id).frames, clips.samples(listed.id)), corruptions, sources)
    # Turned down as a whole where the noise would clip, which keeps the SNR.
    samples = distorted.samples / max(1.0, float(np.abs(distorted.samples).max()))
    write_mp4_with_sound(listed.source, np.ascontiguousarray(distorted.frames), samples)
    Path(str(listed.audio)).write_bytes(encode_sound(samples))

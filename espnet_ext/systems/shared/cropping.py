"""Stage 2: lip crops, in shards."""

import errno
import logging
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from espnet_ext.datadir.contents import is_command
from espnet_ext.datadir.tables import write_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_text, replacing, write_json, write_text
from espnet_ext.lips.contact_sheet import write_contact_sheet
from espnet_ext.lips.geometry import GEOMETRY_VERSION
from espnet_ext.lips.settings import CropSettings
from espnet_ext.lips.shard import crop_shard
from espnet_ext.lips.store import INDEX, STORE_VERSION, CropStore, stored_streams
from espnet_ext.pipeline.fingerprint import Sighting, content, fingerprint, size_and_time
from espnet_ext.pipeline.jobs import Job
from espnet_ext.pipeline.stages import Stage
from espnet_ext.systems.shared.experiment import BaseExperiment, made_by

log = logging.getLogger(__name__)

# Not tied to --nj, so that changing it redoes nothing. A kill loses at most this many clips for each job.
SHARD_CLIPS = 64
_SHEET_CLIPS = 12
_UTTERANCES = TypeAdapter(tuple[Utterance, ...])


def crop_job(
    utterances: list[dict[str, Any]],
    shard: str,
    settings: dict[str, Any],
    allow_pipes: bool,
    sound_is_enough: bool = False,
    either_is_enough: bool = False,
    reachable: Sequence[str] = (),
) -> None:
    """``reachable`` has the files that were so when the job was planned."""
    path, clips = Path(shard), _UTTERANCES.validate_python(utterances)
    with replacing(path) as scratch:
        crop_shard(clips, scratch, CropSettings(**settings), allow_pipes, sound_is_enough, either_is_enough)
        if lost := [file for file in reachable if not size_and_time(Path(file))]:
            raise UserError(f"{name_some(lost, 3)} can no longer be reached. Bring them back, and run this again.")
        with zipfile.ZipFile(scratch) as written:
            # A clip is not to be rejected for that. EIO is left alone: FFmpeg says it of damaged files too.
            if (stale := os.strerror(errno.ESTALE)) in written.read(INDEX).decode():
                raise OSError(errno.ESTALE, stale)
    write_text(path.with_suffix(".digest"), content(path))


def open_crops(folder: Path, ids: Sequence[str]) -> CropStore:
    """A set's crops, once it is certain that each id is either there or was rejected for a reason."""
    made_by("crop", folder / "digest")
    store = CropStore(folder)
    if missing := [key for key in ids if key not in store.frame_counts and key not in store.rejected]:
        raise UserError(f"{folder} has nothing for {name_some(missing)}. Run the crop stage again: --stage crop.")
    return store


def _files(utterance: Utterance) -> list[Path | str | None]:
    return [utterance.video, utterance.landmarks, utterance.audio]


def _source(utterance: Utterance, sightings: Mapping[str, Sighting]) -> list[Any]:
    """All that decides a clip's crops: not its text."""
    files = _files(utterance)
    return [utterance.id, utterance.segment, utterance.region, files, [sightings.get(str(f)) for f in files if f]]


def _job(experiment: BaseExperiment, name: str, number: int, utterances: tuple[Utterance, ...]) -> Job:
    settings, shard = experiment.recipe.crop.model_dump(), experiment.crops(name) / f"{number}.zip"

    def plan(sightings: Mapping[str, Sighting]) -> Job:
        return Job(
            name=f"crop/{name}.{number}",
            function=f"{__name__}:crop_job",
            arguments={
                "utterances": _UTTERANCES.dump_python(utterances, mode="json"),
                "shard": shard,
                "settings": settings,
                "allow_pipes": experiment.allow_pipes,
                "sound_is_enough": experiment.SOUND_IS_ENOUGH,
                "either_is_enough": experiment.EITHER_IS_ENOUGH,
                "reachable": [file for file, sighting in sightings.items() if sighting],
            },
            depends_on=[GEOMETRY_VERSION, STORE_VERSION, settings, [_source(each, sightings) for each in utterances]],
            outputs=[shard, shard.with_suffix(".digest")],
        )

    files = (file for each in utterances for file in _files(each) if file and not is_command(str(file)))
    return experiment.jobs.on_files(files, plan)


def _plan(experiment: BaseExperiment) -> dict[str, list[Job]]:
    return {
        name: [
            _job(experiment, name, number, utterances)
            for number, utterances in enumerate(batched(experiment.utterances(name), SHARD_CLIPS), 1)
        ]
        for name in (*experiment.training_sets, *experiment.held_out_sets)
    }


def outdated_crops(experiment: BaseExperiment) -> Iterator[str]:
    for name, jobs in _plan(experiment).items():
        stored, planned = set(experiment.crops(name).glob("[!.]*.zip")), {job.outputs[0]: job for job in jobs}
        if stored - planned.keys() or experiment.jobs.outdated(planned[shard] for shard in stored):
            yield f"crops/{name}"


def _refuse_losing_crops(experiment: BaseExperiment, name: str, jobs: list[Job]) -> None:
    """Redone now, a shard would lose what it has from the files that cannot be read."""
    waiting = (job for job in jobs if not experiment.jobs.is_done(job))
    if unreadable := {file for job in waiting for file in job.files if not os.access(file, os.R_OK)}:
        with_lips, with_sound = stored_streams(experiment.crops(name))
        needed = (
            str(file)
            for each in experiment.utterances(name)
            for file, stored in zip(_files(each), (with_lips, with_lips, with_sound), strict=True)
            if each.id in stored
        )
        if lost := [file for file in dict.fromkeys(needed) if file in unreadable]:
            raise UserError(
                f"Crops of {name} have to be made again, but {len(lost)} of their files cannot be read: "
                f"{name_some(lost, 3)}. Nothing was changed. Bring them back, or take those clips out of the corpus."
            )


def crop_lips(experiment: BaseExperiment) -> None:
    plans = _plan(experiment)
    for name, jobs in plans.items():
        _refuse_losing_crops(experiment, name, jobs)
    for name, jobs in plans.items():
        folder = experiment.crops(name)
        planned = {path.name for job in jobs for path in job.outputs}
        found = (*folder.glob("*.zip"), *folder.glob("*.digest"))
        # A half-written shard may be that of a job which an earlier run left running.
        leftovers = {path for path in found if path.name.removeprefix(".partial.") not in planned}
        if leftovers or not all(map(experiment.jobs.is_done, jobs)):
            for path in (folder / "digest", *leftovers):
                path.unlink(missing_ok=True)
    experiment.jobs.run([job for jobs in plans.values() for job in jobs], experiment.needs("crop"))
    for name, jobs in plans.items():
        folder = experiment.crops(name)
        _review(folder, experiment.recipe.max_rejected_share)
        write_json(folder / "settings.json", experiment.recipe.crop.model_dump())
        write_text(folder / "digest", fingerprint([read_text(job.outputs[1]) for job in jobs]))


def crop_stage[Run: BaseExperiment](summary: str) -> Stage[Run]:
    return Stage(2, "crop", summary, crop_lips, outdated_crops)


def _review(folder: Path, max_rejected_share: float) -> None:
    """List what went wrong, draw a sample, and fail if too much was lost."""
    store = CropStore(folder)
    write_table(folder / "rejected.txt", store.rejected)
    write_table(folder / "notes.txt", store.notes)
    kept = sorted(store.frame_counts)
    total = len(kept) + len(store.rejected)
    if cropped := list(filter(store.has_lips, kept)):
        spread, noted = cropped[:: max(1, len(cropped) // _SHEET_CLIPS)], [key for key in cropped if key in store.notes]
        shown = list(dict.fromkeys([*noted[: _SHEET_CLIPS // 3], *spread]))[:_SHEET_CLIPS]
        write_contact_sheet({key: store.lips(key) for key in shown}, folder / "contact_sheet.png")
        log.info("  %s: %d of %d clips cropped; see %s", folder.name, len(cropped), total, folder / "contact_sheet.png")
    if len(kept) > len(cropped):
        log.info("  %s: %d of %d clips have sound alone", folder.name, len(kept) - len(cropped), total)
    if store.notes:
        log.warning("  kept, with a note in %s: %s", folder / "notes.txt", name_some(sorted(store.notes)))
    if store.rejected:
        log.warning("  rejected, with a reason in %s: %s", folder / "rejected.txt", name_some(sorted(store.rejected)))
    if len(store.rejected) > max_rejected_share * total or not kept:
        first = min(store.rejected)
        raise UserError(
            f"{len(store.rejected)} of {total} clips of {folder.name} gave no crops, more than max_rejected_share "
            f"({max_rejected_share:g}) allows. The first is {first}: {store.rejected[first]} "
            f"Repair those in {folder / 'rejected.txt'}, or raise that share in the recipe's config."
        )

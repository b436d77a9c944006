"""Stage 3: the text and the picture keywords of the held-out sets' slides."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import BaseModel

from espnet_ext.config import parse_settings
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, write_json
from espnet_ext.pipeline.fingerprint import Sighting, content, fingerprint
from espnet_ext.pipeline.jobs import Job
from espnet_ext.slides.clip_slides import slide_pictures
from espnet_ext.slides.folder import FAILED, KEYWORDS, TEXT, UTT2SLIDE, read_slide_folder
from espnet_ext.slides.settings import SlideSettings
from espnet_ext.slides.supplied import is_supplied, read_supplied
from espnet_ext.systems.whisper.experiment import Experiment

log = logging.getLogger(__name__)

FORMAT_VERSION: Final = 1
_RECORD = "as_read.json"


class AsRead(BaseModel):
    """The files that a model wrote. Any other, and one whose content differs, is the user's."""

    format_version: Literal[1] = FORMAT_VERSION
    files: dict[str, tuple[str, str]] = {}  # by path in the folder: digests of the reader and of the content

    @classmethod
    def of(cls, folder: Path) -> "AsRead":
        path = folder / _RECORD
        return parse_settings(cls, read_json(path), path) if path.exists() else cls()


def _readers(folder: Path, settings: SlideSettings) -> dict[Path, str]:
    """A digest of what fills each subfolder today."""
    readers = {folder / TEXT: fingerprint(settings.ocr_models)} if settings.ocr else {}
    if settings.keyword_model:
        readers[folder / KEYWORDS] = fingerprint(settings.keyword_model, settings.question)
    return readers


def slides_job(sources: dict[str, str], folder: str, settings: dict[str, Any], device: str) -> None:
    from espnet_ext.slides.extract import extract_slides

    root, chosen = Path(folder), SlideSettings(**settings)
    record, readers = AsRead.of(root), _readers(root, chosen)
    for name, (reader, digest) in list(record.files.items()):
        file = root / name
        if not file.exists() or (readers.get(file.parent, reader) != reader and content(file) == digest):
            file.unlink(missing_ok=True)
            del record.files[name]

    def files() -> set[Path]:
        return {file for subfolder in readers for file in subfolder.glob("[!.]*.txt")}

    kept = files()
    try:
        extract_slides({key: Path(source) for key, source in sources.items()}, root, chosen, device)
    finally:
        record.files |= {str(file.relative_to(root)): (readers[file.parent], content(file)) for file in files() - kept}
        write_json(root / _RECORD, record.model_dump(mode="json"))


def slides_job_of(experiment: Experiment, name: str) -> Job | None:
    """None if no system reads slides, or if the set has none but those supplied as text."""
    wanted = {kind for system in experiment.recipe.compared for kind in system.texts}
    pictures = slide_pictures(experiment.utterances(name))
    if not (wanted and pictures):
        return None
    settings = experiment.recipe.slides
    whole = _job(experiment, name, pictures, settings)
    if "keywords" in wanted or experiment.jobs.is_done(whole):
        return whole
    return _job(experiment, name, pictures, settings.model_copy(update={"keyword_model": None}))


def _job(experiment: Experiment, name: str, pictures: dict[str, Path], settings: SlideSettings) -> Job:
    folder = experiment.slides(name)
    readers = _readers(folder, settings)
    written = [folder / file for file in AsRead.of(folder).files]  # deleting one has it read again

    def plan(sightings: Mapping[str, Sighting]) -> Job:
        return Job(
            f"slides/{name}",
            f"{__name__}:slides_job",
            {
                "sources": {key: str(source) for key, source in pictures.items()},
                "folder": folder,
                "settings": settings.model_dump(mode="json"),
                "device": "cuda" if experiment.ngpu and settings.keyword_model else "cpu",
            },
            depends_on=[
                FORMAT_VERSION,
                list(readers.values()),
                [[key, picture, sightings[str(picture)]] for key, picture in pictures.items()],
            ],
            outputs=[folder / UTT2SLIDE, *(file for file in written if file.parent in readers)],
        )

    return experiment.jobs.on_files(pictures.values(), plan)


def _refuse_losing_slides(experiment: Experiment, name: str, job: Job) -> None:
    table = experiment.slides(name) / UTT2SLIDE
    if (unreachable := job.unreachable) and table.exists() and not experiment.jobs.is_done(job):
        sources = (job.arguments["sources"].get(key) for key in read_table(table))
        if lost := [source for source in dict.fromkeys(sources) if source in unreachable]:
            raise UserError(
                f"The slides of {name} have to be read again, but {name_some(lost, 3)} cannot be found. "
                "Nothing was changed. Bring them back, or take them out of the corpus's slide.scp."
            )


def read_slides(experiment: Experiment) -> None:
    jobs = {name: job for name in experiment.held_out_sets if (job := slides_job_of(experiment, name))}
    for name, job in jobs.items():
        _refuse_losing_slides(experiment, name, job)
    on_gpu = any(job.arguments["device"] == "cuda" for job in jobs.values())
    experiment.jobs.run(list(jobs.values()), experiment.needs("decode" if on_gpu else "crop"))
    for name in experiment.held_out_sets:
        if supplied := {each.slide for each in experiment.utterances(name) if each.slide and is_supplied(each.slide)}:
            for path in sorted(supplied):  # a bad file is to be named now, and not after the training
                read_supplied(path)
            log.info("  %s: %d slides came as text; see %s", name, len(supplied), experiment.data(name) / "slide.scp")
        if name in jobs:
            _review(experiment.slides(name), experiment.recipe.max_rejected_share)
    if not jobs:
        log.info("  there is no picture to read")


def _review(folder: Path, max_rejected_share: float) -> None:
    shown = {key: each.slide_id for key, each in read_slide_folder(folder).items()}
    failed = read_table(folder / FAILED)
    log.info("  %s: %d clips show %d slides, to check in %s", folder.name, len(shown), len(set(shown.values())), folder)
    if failed:
        log.warning("  decoded without a slide, for a reason in %s: %s", folder / FAILED, name_some(sorted(failed)))
    if len(failed) > max_rejected_share * (total := len(shown.keys() | failed.keys())):
        raise UserError(
            f"The slides of {len(failed)} of {total} clips of {folder.name} could not be read, more than "
            f"max_rejected_share ({max_rejected_share:g}) allows. The first is {min(failed)}: {failed[min(failed)]} "
            f"Repair those in {folder / FAILED}, or raise that share in the recipe's config."
        )

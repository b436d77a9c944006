"""Stage 7: forced alignment of every labelled set, as word times."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from espnet_ext.datadir.folder import write_folder
from espnet_ext.datadir.groups import even_groups
from espnet_ext.datadir.picture_kind import write_picture_kind
from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import format_row, write_table
from espnet_ext.datadir.times import format_word
from espnet_ext.datadir.utterance import Word
from espnet_ext.datadir.word_times import as_transcribed
from espnet_ext.errors import name_some
from espnet_ext.files import read_json, replacing, write_json, write_text
from espnet_ext.hmm.alignment import force
from espnet_ext.hmm.features import FeatureSettings
from espnet_ext.hmm.storage import read_model
from espnet_ext.pipeline.fingerprint import content
from espnet_ext.pipeline.jobs import Job
from espnet_ext.systems.hmm.experiment import Experiment
from espnet_ext.systems.hmm.observing import SHARD_FRAMES, Observer
from espnet_ext.systems.hmm.systems import BASELINE
from espnet_ext.systems.hmm.training import current_models
from espnet_ext.systems.hmm.words import LEXICON, lexicon_for_aligning, words_of
from espnet_ext.systems.shared.cropping import open_crops

log = logging.getLogger(__name__)


def align_job(
    crops: str,
    model: str,
    lexicon: str,
    texts: dict[str, str],
    settings: dict[str, Any],
    audio_weight: float,
    out: str,
    is_spelled: bool,
) -> None:
    hmm, known = read_model(Path(model)), lexicon_for_aligning(Path(lexicon), texts.values(), is_spelled)
    observer = Observer(crops, list(texts), FeatureSettings(**settings), list(hmm.streams))
    times, failures = {}, {}
    for clip, text in texts.items():
        if (words := words_of(known, text)) is None:
            failures[clip] = "The lexicon lacks one of its words."
        elif path := force(hmm, known, words, observer.observe(clip), audio_weight):
            times[clip] = path.words()
        else:
            failures[clip] = observer.problem(clip) or "It has no sound or face, or is too short for its words."
    write_json(Path(out), {"times": times, "failures": failures})


def _plan(experiment: Experiment, name: str, digests: list[str]) -> list[Job]:
    texts, settings = experiment.references(name), experiment.settings
    counts, jobs = open_crops(experiment.crops(name), list(texts)).frame_counts, []
    for number, group in enumerate(even_groups({key: counts.get(key, 0) for key in texts}, SHARD_FRAMES), 1):
        out = experiment.folder / ".aligned" / f"{name}.{number}.json"
        work = {
            "texts": {key: texts[key] for key in group},
            "settings": settings.features.model_dump(mode="json"),
            "audio_weight": settings.ml.audio_weight,
            "is_spelled": experiment.recipe.lexicon is None,
        }
        files = {
            "crops": experiment.crops(name),
            "model": experiment.model(BASELINE),
            "lexicon": experiment.words / LEXICON,
        }
        depends_on = [work, digests, experiment.crops_digest(name)]
        jobs.append(
            Job(f"align/{name}.{number}", f"{__name__}:align_job", work | files | {"out": out}, depends_on, [out])
        )
    return jobs


def _write_timed_set(experiment: Experiment, name: str, times: dict[str, tuple[Word, ...]], folder: Path) -> None:
    """A curriculum learns a data folder's timed words as they are written, so they are spelled as in its text."""
    utterances = experiment.utterances(name)
    timed = [replace(each, words=as_transcribed(times.get(each.id, ()), each.text or "")) for each in utterances]
    write_folder(folder, timed)
    if utterances[0].video:
        write_picture_kind(folder, mouth=experiment.recipe.crop.source == "mouth")


def align_sets(experiment: Experiment) -> None:
    digests = [current_models(experiment, [BASELINE])[BASELINE], content(experiment.words / LEXICON)]
    plans = {name: _plan(experiment, name, digests) for name in (*experiment.training_sets, *experiment.held_out_sets)}
    experiment.jobs.run([job for jobs in plans.values() for job in jobs], experiment.needs("decode"))
    folder, rows, failures = experiment.folder / "aligned", [], dict[str, str]()
    with replacing(folder) as scratch:
        for name, jobs in plans.items():
            found = [read_json(job.outputs[0]) for job in jobs]
            times = {
                key: tuple(Word(*each) for each in words) for shard in found for key, words in shard["times"].items()
            }
            failures |= {key: reason for shard in found for key, reason in shard["failures"].items()}
            if name in (*experiment.training_sets, DEV):  # a test set may repeat the ids of another
                rows += [format_row(key, format_word(word)) for key, words in times.items() for word in words]
            _write_timed_set(experiment, name, times, scratch / name)
        write_text(scratch / "words.ctm", "".join(rows))
        write_table(scratch / "failures.txt", failures)
    log.info("  word times are in %s", folder / "words.ctm")
    if failures:
        log.warning("  not aligned, with a reason in %s: %s", folder / "failures.txt", name_some(failures))

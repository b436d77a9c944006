"""The clips that were rejected, kept with a note, or of a length that cannot be trained on."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from espnet_ext.lips.store import CropStore
from espnet_ext.report.run import Run

MOST_ROWS = 40
_PATH_OR_NUMBER = re.compile(r"(?<!\S)\S*[/\d]\S*")


class Listing(NamedTuple):
    total: int
    rows: dict[str, str]  # id -> reason
    files: list[Path]  # within the experiment folder: where all of them are


class SetClips(NamedTuple):
    name: str
    clips: int
    # None if the set has not been cropped, or its crops were not copied.
    rejected: Listing | None
    noted: Listing | None


def _listing(run: Run, reasons: Mapping[str, str], files: Iterable[Path]) -> Listing:
    """The kinds of reason take turns, so that a thousand of one kind do not hide the only one of another."""
    seen: Counter[str] = Counter()
    turns = {}
    for key in sorted(reasons):
        kind = _PATH_OR_NUMBER.sub("", reasons[key])
        turns[key] = seen[kind]
        seen[kind] += 1
    shown = sorted(sorted(turns, key=turns.__getitem__)[:MOST_ROWS])
    present = [path.relative_to(run.folder) for path in files if path.exists()]
    return Listing(len(reasons), {key: reasons[key] for key in shown}, present)


def review_set(run: Run, name: str) -> SetClips:
    folder, clips = run.crops(name), len(run.table(run.data(name) / "utt2spk"))
    files, notes_file = [folder / "rejected.txt"], folder / "notes.txt"
    rejected, notes = (run.table(path) if path.exists() else None for path in (files[0], notes_file))
    if not (folder / "digest").exists() and any(folder.glob("[!.]*.zip")):
        # The crop stage writes its lists last; until then only the shards are up to date.
        with run.optional(f"the rejected clips of {name}"):
            store = CropStore(folder)
            rejected, notes = store.rejected, store.notes
            run.warn(f"The crop stage has not finished {name}: {len(store.frame_counts):,} of {clips:,} have crops.")
    if run.best and run.failures(name).exists():
        # Decoding repeats the crop stage's reasons, and adds its own.
        files.append(run.failures(name))
        rejected = run.unread(name) | (rejected or {})
    return SetClips(
        name,
        clips,
        rejected=None if rejected is None else _listing(run, rejected, files),
        noted=None if notes is None else _listing(run, notes, [notes_file]),
    )


def untrainable(run: Run, training: str) -> Listing:
    files = sorted((run.folder / training / "train").glob("too_*.*.txt"))
    return _listing(run, {key: reason for path in files for key, reason in run.table(path).items()}, files)

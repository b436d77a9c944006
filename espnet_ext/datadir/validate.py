"""Finding what is wrong with data folders. Nothing here repairs anything."""

import math
import stat
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import accumulate
from pathlib import Path

from espnet_ext.datadir.contents import FolderContents, is_command
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some


def find_problems(path: Path, allow_pipes: bool = False) -> list[str]:
    """One line for each mistake in the folder's tables, and for each missing or empty media file."""
    try:
        contents = FolderContents(path, allow_pipes, needs_video=False)
    except UserError as error:
        return [str(error)]
    return [*contents.problems, *media_problems(contents)]


def media_problems(contents: FolderContents) -> Iterator[str]:
    audio_files = {key: Path(entry) for key, entry in contents.audios.items() if not is_command(entry)}
    tables = {"video.scp": contents.videos, "wav.scp": audio_files, "landmarks.scp": contents.landmarks}
    for name, files in (tables | {"slide.scp": contents.slides}).items():
        for key, file in files.items():
            if fault := file_fault(file):
                yield f"{contents.folder / name}, id {key}: {file} {fault}"


def file_fault(file: Path) -> str | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return "does not exist. Correct the path: it takes no quotes, and a relative one starts at the data folder."
    except OSError as error:
        return f"cannot be read ({error.strerror}). Check the path and its permissions."
    if stat.S_ISDIR(status.st_mode):
        return "is a folder. Give the path of a file."
    return "is empty. Copy or download it again." if status.st_size == 0 else None


def stretch_s(utterance: Utterance) -> tuple[float, float]:
    return (utterance.segment.start_s, utterance.segment.end_s) if utterance.segment else (0.0, math.inf)


def later_to_end(first: Utterance, second: Utterance) -> Utterance:
    return first if stretch_s(first)[1] >= stretch_s(second)[1] else second


class Coverage:
    """The stretches of one video that some utterances cover."""

    def __init__(self, utterances: list[Utterance]) -> None:
        self._by_start = sorted(utterances, key=stretch_s)
        # For each place in that order, the utterance up to there that ends last.
        self._last_to_end = list(accumulate(self._by_start, later_to_end))

    def find_overlap(self, utterance: Utterance) -> Utterance | None:
        start_s, end_s = stretch_s(utterance)
        started = bisect_left(self._by_start, end_s, key=lambda u: stretch_s(u)[0])
        if started and stretch_s(self._last_to_end[started - 1])[1] > start_s:
            return self._last_to_end[started - 1]
        return None


def find_shared(first: list[Utterance], others: Mapping[str, list[Utterance]]) -> list[str]:
    """A phrase for each of the other sets that shares an id, or any moment of a video, with the first."""
    real_path = cache(Path.resolve)
    first_ids = {utterance.id for utterance in first}
    by_video: dict[Path, list[Utterance]] = {}
    for utterance in first:
        by_video.setdefault(real_path(utterance.source), []).append(utterance)

    findings = []
    coverage = cache(lambda video: Coverage(by_video.get(video, [])))
    for name, utterances in others.items():
        leaked = []
        for utterance in utterances:
            if utterance.id in first_ids:
                leaked.append(utterance.id)
            elif twin := coverage(real_path(utterance.source)).find_overlap(utterance):
                medium = "video" if utterance.video else "sound"
                leaked.append(f"{utterance.id} (the same stretch of {medium} as {twin.id})")
        if leaked:
            findings.append(f"{name} has {name_some(leaked)}")
    return findings


def check_disjoint(train: list[Utterance], held_out: Mapping[str, list[Utterance]]) -> None:
    """Refuse a held-out set that shares an id, or any moment of a video, with the training set."""
    if findings := find_shared(train, held_out):
        raise UserError(
            f"Held-out utterances are also in the training set: {'; '.join(findings)}. "
            "Scores on them would be too good. Remove them from the training set."
        )

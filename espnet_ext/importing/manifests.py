"""The manifests of AV-HuBERT and Auto-AVSR, whose videos are already cropped to the mouth.

Their sets are benchmarks, so a row stays even if its video is missing: it then scores as deletions.
"""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from espnet_ext.corpora.cnvsrc.lists import UNKNOWN, Units, read_units
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_text
from espnet_ext.importing.found import SET_NAMES, Found, as_id
from espnet_ext.text.tokens import WORD_START

log = logging.getLogger(__name__)


def _speaker(name: str) -> str:
    """In the LRS corpora, a folder holds the clips of one programme or talk. No speaker is recorded."""
    return as_id(PurePosixPath(name).parent.name)


def _add(found: Found, manifest: Path, utterances: list[Utterance], set_name: str | None, advice: str) -> None:
    if not utterances:
        raise UserError(f"{manifest} lists no clips. Remove it, or write it again.")
    missing = [str(utterance.source) for utterance in utterances if not utterance.source.is_file()]
    if len(missing) == len(utterances):
        raise UserError(f"None of the videos of {manifest} exists, such as {missing[0]}. {advice}")
    if missing:
        log.warning("%s: these videos are missing, and their rows are kept: %s", manifest, name_some(missing))
    found.sets.setdefault(set_name, []).extend(utterances)


def read_av_hubert(folder: Path) -> Found:
    manifests = sorted(folder.glob("[!.]*.tsv"))
    if not manifests:
        raise UserError(f"{folder} has no .tsv file. Give the folder with train.tsv, train.wrd, valid.tsv and so on.")
    found = Found()
    for manifest in manifests:
        name = SET_NAMES.get(manifest.stem.lower(), as_id(manifest.stem))
        _add(found, manifest, _av_hubert_set(manifest), name, "Correct its paths, or the root on its first line.")
    return found


def _av_hubert_set(manifest: Path) -> list[Utterance]:
    lines = [(number, line.strip()) for number, line in enumerate(read_text(manifest).split("\n"), 1) if line.strip()]
    if not lines or "\t" in lines[0][1]:
        raise UserError(f"{manifest} must start with a line that holds only the root folder, such as /.")
    root = manifest.absolute().parent / lines[0][1]
    utterances = []
    for (number, line), text in zip(lines[1:], _av_hubert_texts(manifest, len(lines) - 1), strict=True):
        fields = line.split("\t")
        if len(fields) != 5:
            raise UserError(
                f"{manifest}, line {number}: expected five fields between tabs: id, video, audio, frames and samples."
            )
        name, video, audio = (field.strip() for field in fields[:3])
        sound = str(root / audio) if (root / audio).is_file() else None
        utterances.append(Utterance(as_id(name), _speaker(name), root / video, text, sound))
    return utterances


def _av_hubert_texts(manifest: Path, count: int) -> Sequence[str | None]:
    """Only its line number ties a transcript to its clip, so a blank line counts."""
    path = manifest.with_suffix(".wrd")
    if not path.exists():
        if SET_NAMES.get(manifest.stem.lower()) in ("train", "dev"):
            raise UserError(f"{path} is missing. It must hold one transcript a line for {manifest.name}.")
        log.warning("There is no %s, so that set is unlabelled.", path)
        return [None] * count
    texts = [" ".join(line.split()) for line in read_text(path).removesuffix("\n").split("\n")]
    if len(texts) < count or any(texts[count:]):
        raise UserError(f"{path} has {len(texts)} lines for the {count} clips of {manifest.name}. Write both again.")
    return texts[:count]


def read_auto_avsr(lists: Sequence[Path], units_file: Path, root: Path, set_name: str | None) -> Found:
    found, units = Found(), read_units(units_file)
    for path in lists:
        named = {SET_NAMES[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in SET_NAMES}
        if not set_name and len(named) != 1:
            raise UserError(f"The name {path.name} does not say which of train, val and test it lists. Give --set.")
        rows = list(_auto_avsr_rows(path, units))
        _check_numbering(path, units, [spelt for _, _, spelt in rows if spelt])
        utterances = [_auto_avsr_utterance(root.absolute(), *row) for row in rows]
        if unknown := [utterance.id for utterance in utterances if UNKNOWN in (utterance.text or "")]:
            log.warning("%s: %s stands for what the units could not spell, in %s", path, UNKNOWN, name_some(unknown))
        _add(found, path, utterances, set_name or named.pop(), "Give the folder that holds the data sets' folders.")
    return found


def _auto_avsr_rows(path: Path, units: Units) -> Iterator[tuple[str, str, str]]:
    """Each row's data set, video and pieces."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            fields = [field.strip() for field in next(csv.reader([line], skipinitialspace=True), [])]
        except csv.Error as error:
            raise UserError(f"{path}, line {number}: {error}.") from None
        if not any(fields):
            continue
        if len(fields) < 4 or any(fields[4:]) or not fields[2].isdecimal():
            raise UserError(
                f"{path}, line {number}: expected 'dataset,video path,frame count,token ids', and no header."
            )
        if strange := [token for token in fields[3].split() if token not in units.pieces]:
            raise UserError(
                f"{path}, line {number}: {units.path} lacks the ids {name_some(strange)}. "
                "Give the units file that the list was made with."
            )
        yield fields[0], fields[1], "".join(units.pieces[token] for token in fields[3].split())


def _check_numbering(path: Path, units: Units, texts: list[str]) -> None:
    """SentencePiece begins every sentence with a word's start. Another list's numbers do not."""
    has_word_starts = any(piece.startswith(WORD_START) for piece in units.pieces.values())
    if has_word_starts and sum(text.startswith(WORD_START) for text in texts) < 0.9 * len(texts):
        raise UserError(
            f"{path} is not numbered by {units.path}: many rows would begin in the middle of a word. "
            "Give the units file that the list was made with."
        )


def _auto_avsr_utterance(root: Path, dataset: str, video: str, spelt: str) -> Utterance:
    name = f"{dataset}/{video.removesuffix(PurePosixPath(video).suffix)}"
    path = root / dataset / video
    sound = path.with_suffix(".wav")
    text = " ".join(spelt.replace(WORD_START, " ").split())
    return Utterance(as_id(name), _speaker(video), path, text, str(sound) if sound.is_file() else None)

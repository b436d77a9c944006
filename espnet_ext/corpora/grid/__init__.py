"""The GRID audio-visual sentence corpus (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0)."""

import logging
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from espnet_ext.corpora.grid import splits
from espnet_ext.corpora.grid.alignments import read_word_times
from espnet_ext.corpora.grid.download import fetch_folder
from espnet_ext.corpora.grid.layout import VIDEO_SUFFIXES, Clip, find_videos, name_speakers
from espnet_ext.corpora.grid.sentences import spell_out
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some

SPEAKER_COUNT = 34
SPEAKER_WITHOUT_VIDEO = 21
SPEAKERS = frozenset(range(1, SPEAKER_COUNT + 1)) - {SPEAKER_WITHOUT_VIDEO}

_SEEDED_SPLITS = {
    "auto": splits.split_dependent,
    "dependent": splits.split_dependent,
    "overlapped": splits.split_overlapped,
    "unseen": splits.split_unseen,
}

logger = logging.getLogger(__name__)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    speakers: str = Field(
        default="",
        description="speakers to use, as in 1,2 or 1-5 or all; left out, all in --corpus, or speaker 1 for a download",
    )
    split: Literal["auto", "dependent", "overlapped", "unseen"] = Field(
        default="auto",
        description="dependent: test on a tenth of each speaker's clips; overlapped: on 255 of them; unseen: on "
        "speakers 1, 2, 20 and 22; auto: the corpus's splits/ folder if it has one, else dependent",
    )
    split_seed: int = Field(default=0, description="seed that picks the dev and test clips")
    download_url: str = Field(
        default="https://zenodo.org/records/3625687/files",
        description="where s1.zip to s34.zip and alignments.zip are downloaded from when there is no --corpus",
    )


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The sets train, dev and test, each sorted by id. Without a corpus, one is fetched into ``downloads/grid``."""
    speakers = _parse_speakers(options.speakers)
    if corpus is None:
        speakers = speakers or (set(SPEAKERS) if options.speakers.strip() else {1})
        root = downloads.absolute() / "grid"
        _download(root, speakers, options)
    else:
        root = corpus.absolute()

    videos = find_videos(root)
    present = {clip.speaker for clip in videos}
    if absent := speakers - present:
        raise UserError(
            f"{root} has no clips of {name_speakers(absent)}, only of {name_speakers(present)}. "
            f"Unzip s{min(absent)}.zip there, or change --speakers."
        )
    if options.split == "auto" and (root / "splits").is_dir():
        sets = _listed_sets(root / "splits", speakers)
    else:
        sets = _seeded_sets({clip: videos[clip] for clip in videos if clip.speaker in (speakers or present)}, options)

    word_times = read_word_times(root / "alignments", sets["train"] | sets["dev"] | sets["test"])
    usual_suffix = {clip.speaker: path.suffix for clip, path in videos.items()}

    def utterance(clip: Clip, text: str) -> Utterance:
        speaker = f"s{clip.speaker}"
        # A listed clip whose file is missing keeps its row, so that it is reported and scored.
        video = videos.get(clip) or root / speaker / (clip.code + usual_suffix.get(clip.speaker, VIDEO_SUFFIXES[0]))
        # Sound comes from the video: the corpus's audio_25k is trimmed, and so out of step with the lips.
        return Utterance(clip.id, speaker, video, text, audio=str(video), words=word_times.get(clip, ()))

    return {
        name: sorted((utterance(clip, text) for clip, text in rows.items()), key=lambda row: row.id)
        for name, rows in sets.items()
    }


def _parse_speakers(choice: str) -> set[int]:
    """Empty when the choice is left out or is ``all``, whose meaning depends on where the corpus comes from."""
    choice = choice.strip().lower()
    if choice in ("", "all"):
        return set()
    speakers: set[int] = set()
    for part in re.split(r"[,\s]+", choice.strip(", ")):
        match = re.fullmatch(r"s?([0-9]+)(?:-s?([0-9]+))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= SPEAKER_COUNT:
            raise UserError(
                f"--speakers {choice}: cannot use '{part}'. "
                f"Give numbers from 1 to {SPEAKER_COUNT}, as in 1,2 or 1-5, or the word all."
            )
        if first == last == SPEAKER_WITHOUT_VIDEO:
            raise UserError(f"--speakers {choice}: GRID has no video of speaker {first}. Leave that speaker out.")
        speakers |= SPEAKERS.intersection(range(first, last + 1))
    return speakers


def _download(root: Path, speakers: set[int], options: Options) -> None:
    if options.split == "unseen":
        splits.check_unseen_speakers(speakers)  # before gigabytes are fetched for nothing
    for name in ["alignments", *(f"s{speaker}" for speaker in sorted(speakers))]:
        fetch_folder(f"{options.download_url.rstrip('/')}/{name}.zip?download=1", root / name)


def _listed_sets(folder: Path, speakers: set[int]) -> dict[str, dict[Clip, str]]:
    sets = splits.read_splits(folder)
    if not speakers:
        return sets
    advice = "Change --speakers, or ignore the lists with --split dependent."
    if unlisted := speakers - {clip.speaker for rows in sets.values() for clip in rows}:
        raise UserError(f"The lists in {folder} have no clip of {name_speakers(unlisted)}. {advice}")
    for name, rows in sets.items():
        sets[name] = {clip: text for clip, text in rows.items() if clip.speaker in speakers}
        if not sets[name]:
            raise UserError(f"{folder / name}.txt has no clip of {name_speakers(speakers)}. {advice}")
    return sets


def _seeded_sets(videos: dict[Clip, Path], options: Options) -> dict[str, dict[Clip, str]]:
    transcripts = {clip: text for clip in videos if (text := spell_out(clip.code))}
    if misnamed := [str(path) for clip, path in videos.items() if clip not in transcripts]:
        problem = f"do not spell a GRID sentence as bbaf2n does, so have no transcript: {name_some(misnamed)}."
        if not transcripts:
            raise UserError(f"The names of all the videos {problem} Restore the names they had in the archives.")
        logger.warning("Videos are left out whose names %s", problem)
    sets = _SEEDED_SPLITS[options.split](transcripts, options.split_seed)
    return {name: {clip: transcripts[clip] for clip in clips} for name, clips in sets.items()}

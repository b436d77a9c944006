"""A small generated corpus of drawn talking faces, for trying every stage without a download.

Words are drawn uniformly and independently, so only the lips or the sound can tell which were said.
"""

from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field
from tqdm import tqdm

from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError

if TYPE_CHECKING:
    from espnet_ext.corpora.generated.drawn_speech import Script

# Transcripts are derived again on every run, but videos are kept. Raise this with any change to either.
VERSION = 1

_SENTENCE_WORDS = (2, 4)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    train_clips: int = Field(default=120, ge=1, description="number of clips to generate for training")
    dev_clips: int = Field(default=20, ge=1, description="number of clips to generate for dev")
    test_clips: int = Field(default=30, ge=1, description="number of clips to generate for test")
    corpus_seed: int = Field(default=0, description="seed of the sentences, their timing and the head movements")


class _Clip(NamedTuple):
    utterance: Utterance
    script: "Script"
    random: Random


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The sets train, dev, test and test_shuffled, each sorted by id. Only missing videos are generated."""
    rows = generate(corpus or downloads / "mini", options, _SENTENCE_WORDS)
    return rows | {"test_shuffled": _with_wrong_videos(rows["test"])}


def generate(parent: Path, options: Options, words: tuple[int, int]) -> dict[str, list[Utterance]]:
    """``words`` has the fewest and the most in a sentence. Each such range needs a ``parent`` of its own."""
    folder = parent.absolute() / f"v{VERSION}_seed{options.corpus_seed}"
    counts = {"train": options.train_clips, "dev": options.dev_clips, "test": options.test_clips}
    sets = {
        name: [_plan_clip(folder, name, index, options.corpus_seed, words) for index in range(count)]
        for name, count in counts.items()
    }
    try:
        if missing := [clip for clips in sets.values() for clip in clips if not clip.utterance.source.exists()]:
            _generate(folder, missing)
    except OSError as error:
        raise UserError(
            f"Cannot generate the mini corpus in {folder}: {error.strerror}. Give a writable folder as --corpus."
        ) from None
    return {name: sorted((clip.utterance for clip in clips), key=lambda row: row.id) for name, clips in sets.items()}


def _with_wrong_videos(rows: list[Utterance]) -> list[Utterance]:
    """A control: each sentence with the next one's video. A model that really reads lips is at chance here."""
    return [
        replace(row, video=other.video, audio=None, words=())
        for row, other in zip(rows, rows[1:] + rows[:1], strict=True)
    ]


def _plan_clip(folder: Path, set_name: str, index: int, seed: int, words: tuple[int, int]) -> _Clip:
    """A clip depends on nothing but these arguments, so other counts and interrupted runs give the same one."""
    from espnet_ext.corpora.generated.drawn_speech import SPEAKERS, VOCABULARY, time_sentence

    random = Random(f"{seed} {set_name} {index}")
    speaker = list(SPEAKERS)[index % len(SPEAKERS)]
    sentence = random.choices(list(VOCABULARY), k=random.randint(*words))
    script = time_sentence(sentence, random)
    clip_id = f"{speaker}_{set_name}{index:04d}"
    video = folder / set_name / f"{clip_id}.mp4"
    utterance = Utterance(clip_id, speaker, video, " ".join(sentence), audio=str(video), words=script.words)
    return _Clip(utterance, script, random)


def _generate(folder: Path, clips: list[_Clip]) -> None:
    from espnet_ext.corpora.generated.drawn_speech import SPEAKERS, draw_frames, synthesise_voice
    from espnet_ext.media.mux import write_mp4_with_sound

    folder.mkdir(parents=True, exist_ok=True)
    # Runs with different experiment folders share the corpus.
    with FileLock(folder / ".lock"):
        for utterance, script, random in tqdm(clips, desc="Drawing the mini corpus", unit="clip", disable=None):
            if not utterance.source.exists():
                speaker = SPEAKERS[utterance.speaker]
                frames = draw_frames(script, speaker.look, random)
                write_mp4_with_sound(utterance.source, frames, synthesise_voice(script, speaker.pitch_hz, random))

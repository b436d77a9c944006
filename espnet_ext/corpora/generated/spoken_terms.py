"""A generated corpus for the slide encoder: text-to-speech voices say sentences full of rare English words.

Train has no slides, like most corpora. A clip of dev or test has a word list with its terms among distractors.
"""

import zlib
from pathlib import Path
from random import Random

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field
from tqdm import tqdm

from espnet_ext.corpora.generated.term_sentences import write_script
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError
from espnet_ext.files import replacing, write_text

# Transcripts are derived again on every run, but sounds are kept. Raise this with any change to how they are spoken.
VERSION = 1

VOICES = {"ljspeech": "en_US-ljspeech-medium", "john": "en_US-john-medium"}


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    train_clips: int = Field(default=140, ge=1, description="number of clips to generate for training")
    dev_clips: int = Field(default=20, ge=1, description="number of clips to generate for dev")
    test_clips: int = Field(default=40, ge=1, description="number of clips to generate for test")
    slide_terms: int = Field(default=40, ge=18, le=10_000, description="terms on a slide, of which about 14 are said")
    corpus_seed: int = Field(default=0, description="seed of the sentences and the slides")


def prepare(corpus: Path | None, downloads: Path, options: Options) -> dict[str, list[Utterance]]:
    """The sets train, dev and test, each sorted by id. Only missing files are generated."""
    folder = (corpus or downloads / "spoken_terms").absolute() / f"v{VERSION}_seed{options.corpus_seed}"
    counts = {"train": options.train_clips, "dev": options.dev_clips, "test": options.test_clips}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Runs with different experiment folders share the corpus.
        with FileLock(folder / ".lock"):
            sets = {
                name: [_plan_clip(folder, name, index, options) for index in range(count)]
                for name, count in counts.items()
            }
            _speak([row for rows in sets.values() for row in rows if not Path(str(row.audio)).exists()])
    except OSError as error:
        raise UserError(
            f"Cannot generate the spoken_terms corpus in {folder}: {error.strerror}. "
            "Give a writable folder as --corpus."
        ) from None
    return {name: sorted(rows, key=lambda row: row.id) for name, rows in sets.items()}


def _plan_clip(folder: Path, set_name: str, index: int, options: Options) -> Utterance:
    """Writes its slide. A clip does not depend on the counts, so other counts and interrupted runs give the same."""
    script = write_script(set_name, options.slide_terms, Random(f"{options.corpus_seed} {set_name} {index}"))
    speaker = list(VOICES)[index % len(VOICES)]
    clip_id = f"{speaker}_{set_name}{index:04d}"
    slide = None
    if set_name != "train":
        slide = _named_by_content(folder / "slides", clip_id, " ".join(script.slide), "txt")
        if not slide.exists():
            write_text(slide, "".join(f"{term}\n" for term in script.slide))
    sound = _named_by_content(folder / set_name, clip_id, script.text, "flac")
    return Utterance(clip_id, speaker, None, script.text, audio=str(sound), slide=slide)


def _named_by_content(folder: Path, clip_id: str, content: str, suffix: str) -> Path:
    """Another release of the word list gives other sentences, which must not meet the sounds kept for these."""
    return folder / f"{clip_id}.{zlib.crc32(content.encode()):08x}.{suffix}"


def _speak(rows: list[Utterance]) -> None:
    from espnet_ext.corpora.generated.piper_voice import PiperVoice
    from espnet_ext.media.codecs import encode_sound

    voices = {speaker: PiperVoice(VOICES[speaker]) for speaker in {row.speaker for row in rows}}
    for row in tqdm(rows, desc="Speaking the spoken_terms corpus", unit="clip", disable=None if rows else True):
        with replacing(Path(str(row.audio))) as scratch:
            scratch.write_bytes(encode_sound(voices[row.speaker].speak(str(row.text))))

"""Fits the weights of espnet_ext/slides/acceptance.py to the changes that slides propose on dev material.

A change is right if it lowers the errors and writes words of the reference. The material is the talks, the generated
English talk, and the Mandarin clips one by one, under each kind of slide that slides.py makes. Only changes that
today's weights find worth scoring are seen, so fit again after a large change.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from side_by_side import run
from sklearn.linear_model import LogisticRegression
from slides import LANGUAGE, glossaries_by_kind
from talk_footage import generated_clips
from talk_sets import joined_talk, recorded_talk

from espnet_ext import load
from espnet_ext.datadir.tables import read_table
from espnet_ext.files import write_json
from espnet_ext.inference.whisper.biasing import scored_changes
from espnet_ext.inference.whisper.engine import Engine
from espnet_ext.inference.whisper.search import search
from espnet_ext.media.audio import count_sound_frames, read_sound
from espnet_ext.slides.acceptance import with_confirmation
from espnet_ext.slides.proposals import Change, Cues
from espnet_ext.slides.slide import Slide
from espnet_ext.text.fold import fold
from espnet_ext.text.normalise import Unit, split_units

# No real slide is made wholly of words that sound like spoken ones, so those count for less.
WEIGHT_OF_KIND = {"right": 1.0, "wrong": 1.0, "prose": 1.0, "right_pdf": 0.3, "alike": 0.1, "homophones": 0.1}
BEAM_SIZE = 5


class Example(NamedTuple):
    source: str
    heard: str
    written: str
    cues: Cues
    weight: float
    errors_saved: int
    is_right: bool


def examples_of(source: str, said: str, text: str, changes: Sequence[Change], weight: float = 1) -> Iterator[Example]:
    def units(words: str, kind: Unit) -> list[str]:
        return split_units(fold(words, LANGUAGE if kind == "char" else "en"), kind)

    unit: Unit = "char" if " " not in said else "word"
    reference = units(said, unit)
    before = Levenshtein.distance(reference, units(text, unit))
    for change in with_confirmation(text, changes):
        changed = text[: change.start] + change.written + text[change.end :]
        saved = before - Levenshtein.distance(reference, units(changed, unit))
        is_said = f" {' '.join(units(change.written, unit))} " in f" {' '.join(reference)} "
        if not change.only_recases:
            yield Example(source, change.heard, change.written, change.cues, weight, saved, saved > 0 and is_said)


def from_talks(model: str, folders: Sequence[Path], work: Path) -> Iterator[Example]:
    talks = [*(recorded_talk(folder.absolute(), work) for folder in folders), joined_talk(generated_clips(work), work)]
    with load(model, language="en", beam_size=BEAM_SIZE) as transcriber:
        for known in talks:
            draft = transcriber.transcribe(known.video, known.slides).draft
            yield from examples_of(f"{model} {known.name}", " ".join(known.sentences), draft.text, draft.changes)


def from_clips(model: str, folder: Path) -> Iterator[Example]:
    text, slide_of, terms = (read_table(folder / name) for name in ("text", "utt2slide", "slide_terms"))
    said = {name: [text[key] for key in text if slide_of[key] == name] for name in terms}
    by_kind = glossaries_by_kind({name: Slide(tuple(terms[name].split())) for name in terms}, said)
    engine = Engine.load(model)
    for key, reference in text.items():
        path = folder / "audio" / f"{key}.flac"
        kv = engine.encode_kv([read_sound(path, count_sound_frames(path)).samples])
        ids = search(engine, kv, [engine.tokens.start(LANGUAGE)], BEAM_SIZE)[0][0].tokens
        for kind, weight in WEIGHT_OF_KIND.items():
            changes = scored_changes(engine, kv, LANGUAGE, ids, by_kind[kind][slide_of[key]])
            yield from examples_of(f"{model} {kind}", reference, engine.tokens.decode(ids), changes, weight)


def fit(examples: Sequence[Example]) -> tuple[Cues, float]:
    cues = np.array([each.cues for each in examples])
    scales = cues.std(axis=0) + 1e-9  # so that one penalty suits them all
    model = LogisticRegression(max_iter=1000)
    model.fit(cues / scales, [each.is_right for each in examples], [each.weight for each in examples])
    return Cues(*(model.coef_[0] / scales).round(2).tolist()), round(float(model.intercept_[0]), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("talks", type=Path, nargs="+", metavar="TALK", help="English; see talk_sets.py")
    parser.add_argument("--clips", type=Path, required=True, help="Mandarin; see slides.py")
    parser.add_argument("--models", nargs="+", default=["openai/whisper-small", "openai/whisper-base"])
    parser.add_argument("--work", type=Path, required=True, help="for the slides, and a list of the changes")
    args = parser.parse_args()
    examples: list[Example] = []
    for model in args.models:
        examples += [*from_talks(model, args.talks, args.work), *from_clips(model, args.clips)]
    write_json(args.work / "examples.json", [each._asdict() for each in examples])
    weights, base = fit(examples)
    right = sum(each.is_right for each in examples)
    print(json.dumps({"changes": len(examples), "right": right, "base": base, "weights": weights._asdict()}))


if __name__ == "__main__":
    run(main)

"""What slides do to Whisper's errors on Mandarin clips, as a prompt and by sound, when they are right and when not.

FOLDER holds audio/ID.flac, text, slides/NAME.png, utt2slide and slide_terms. The pictures are read by OCR.
slide_terms, the true terms, is used only for scoring. Besides the right slide, a clip is given:

  wrong       another clip's slide
  prose       400 characters of the sentences that belong to other slides
  alike       15 words that are not spoken, each one tone or sound away from a word that is
  homophones  the same, with no difference in sound at all
  wrong_pdf   3,000 rare words
  right_pdf   those words and every slide of the folder, none of them known to be on screen
  read_aloud  the very sentences that are spoken
"""

import argparse
import json
import random
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from misleading_slides import prose, rare_words, sound_alikes
from tqdm import tqdm

from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.errors import UserError
from espnet_ext.files import replacing
from espnet_ext.inference.whisper.biasing import NO_SPEECH, scored_changes
from espnet_ext.inference.whisper.engine import CrossKV, Engine
from espnet_ext.inference.whisper.search import search
from espnet_ext.media.audio import count_sound_frames, read_sound
from espnet_ext.media.clock import SAMPLE_RATE
from espnet_ext.nets.whisper.attention import Memory
from espnet_ext.scoring.errors import paired_interval, score
from espnet_ext.scoring.terms import score_terms
from espnet_ext.slides.acceptance import accept
from espnet_ext.slides.glossary import Glossary
from espnet_ext.slides.ocr import Ocr
from espnet_ext.slides.pictures import read_slide_picture
from espnet_ext.slides.prompt import Form, Prompt, PromptSettings, slide_prompt
from espnet_ext.slides.proposals import respelt
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.terms import slide_terms

LANGUAGE = "zh"
KINDS = ("right", "right_pdf", "read_aloud", "wrong", "prose", "alike", "homophones", "wrong_pdf")
PDF_WORDS = 3000
NO_SLIDE = "none"

type Table = dict[str, str]


def glossaries_by_kind(slides: Mapping[str, Slide], said: Mapping[str, list[str]]) -> dict[str, dict[str, Glossary]]:
    """For each kind, what is shown in place of each slide."""
    draw = random.Random(0)
    others = {name: [text for other in said if other != name for text in said[other]] for name in said}
    shown = {
        "right": slides,
        "read_aloud": {name: Slide(tuple(f"{text}。" for text in said[name])) for name in slides},
        "wrong": wrong(slides),
        "prose": {name: prose(others[name], draw) for name in slides},
        "alike": {name: sound_alikes(said[name], range(1, 3), draw) for name in slides},
        "homophones": {name: sound_alikes(said[name], range(1), draw) for name in slides},
    }
    found = {
        kind: {name: Glossary({name: slide_terms(slide)}) for name, slide in each.items()}
        for kind, each in shown.items()
    }
    words = {"words": draw.sample(rare_words(), PDF_WORDS)}
    deck = {name: slide_terms(slide) for name, slide in slides.items()}
    return found | {
        "wrong_pdf": dict.fromkeys(slides, Glossary(words)),
        "right_pdf": dict.fromkeys(slides, Glossary(deck | words)),
    }


def wrong(slides: Mapping[str, Slide]) -> dict[str, Slide]:
    """Each gets the slide half way round the deck, since neighbours may share a subject."""
    in_order = list(slides.values())
    return {name: in_order[(place + len(slides) // 2) % len(slides)] for place, name in enumerate(slides)}


def encode_kv(engine: Engine, samples: np.ndarray, args: argparse.Namespace) -> CrossKV:
    if not args.cache:
        return engine.encode_kv([samples])
    path = args.cache / f"{sha256(f'{args.model} {engine.precision}'.encode() + samples.tobytes()).hexdigest()}.npy"
    if not path.is_file():
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, engine.encode([samples]).values.cpu().numpy())
    return engine.attend(Memory(torch.from_numpy(np.load(path))), [len(samples) / SAMPLE_RATE])


def decode(
    engine: Engine, kv: CrossKV, glossaries: Mapping[str, Glossary], prompts: Mapping[str, Prompt], beam_size: int
) -> Table:
    """One clip's transcript by each system."""
    plain = search(engine, kv, [engine.tokens.start(LANGUAGE)], beam_size)[0][0]
    text = engine.tokens.decode(plain.tokens)
    texts = dict.fromkeys([NO_SLIDE, *glossaries], text)
    for system, glossary in glossaries.items() if plain.no_speech <= NO_SPEECH else ():
        texts[system] = respelt(text, accept(text, scored_changes(engine, kv, LANGUAGE, plain.tokens, glossary)))
    if starts := [engine.tokens.start(LANGUAGE, prompt.tokens) for prompt in prompts.values()]:
        found = search(engine, kv.select([0] * len(starts)), starts, beam_size)
        texts |= {system: engine.tokens.decode(best.tokens) for system, (best, *_) in zip(prompts, found, strict=True)}
    return {system: " ".join(text.split()) for system, text in texts.items()}


def without_speech() -> Iterator[tuple[str, np.ndarray]]:
    """30 s of each. The music is generated: plucked chords, two a second."""
    draw, seconds = np.random.default_rng(0), np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    yield "silence", np.zeros(30 * SAMPLE_RATE)
    yield "hiss", draw.normal(0, 0.01, 30 * SAMPLE_RATE)
    notes = 220 * 2 ** ((draw.choice([0, 5, 7, 9], (60, 1)) + [0, 4, 7, 12]) / 12)  # (chords, notes) in Hz
    partials = sum(np.sin(2 * np.pi * rank * notes[..., None] * seconds) / rank**2 for rank in range(1, 5))
    yield "music", (0.1 * partials.sum(axis=1) * np.exp(-5 * seconds)).ravel()


def rows_of(references: Table, hypotheses: Mapping[str, Table], terms: Mapping[str, list[str]]) -> Iterator[dict]:
    baseline = score(references, hypotheses[NO_SLIDE], "char", fold=True)
    for system, texts in hypotheses.items():
        errors = score(references, texts, "char", fold=True)
        yield {
            "system": system,
            **errors.as_row(),
            **score_terms(references, texts, terms, "char").as_row(),
            "change": errors.error_rate - baseline.error_rate,
            "change_interval": paired_interval(errors, baseline),
        }


def run(args: argparse.Namespace) -> dict[str, Any]:
    references = dict(list(read_table(args.folder / "text").items())[: args.clips])
    slide_of, true_terms = read_table(args.folder / "utt2slide"), read_table(args.folder / "slide_terms")
    said: dict[str, list[str]] = {}
    for key, text in references.items():
        said.setdefault(slide_of[key], []).append(text)
    with Ocr() as ocr:
        slides = {name: ocr.read(read_slide_picture(args.folder / "slides" / f"{name}.png")) for name in sorted(said)}
    engine = Engine.load(args.model, args.device, args.precision)
    by_kind = glossaries_by_kind(slides, said) if args.kinds else {}

    def systems(name: str) -> tuple[dict[str, Glossary], dict[str, Prompt]]:
        prompts = {
            f"prompt.{form}.{kind}": slide_prompt(slide, engine.tokens, LANGUAGE, PromptSettings(form=form))
            for form in args.forms
            for kind, slide in (("right", slides[name]), ("wrong", wrong(slides)[name]))
        }
        return {f"sound.{kind}": by_kind[kind][name] for kind in args.kinds}, prompts

    hypotheses: dict[str, Table] = {}
    for key in tqdm(references, disable=None):
        path = args.folder / "audio" / f"{key}.flac"
        kv = encode_kv(engine, read_sound(path, count_sound_frames(path)).samples, args)
        for system, text in decode(engine, kv, *systems(slide_of[key]), args.beam_size).items():
            hypotheses.setdefault(system, {})[key] = text
    for system, texts in hypotheses.items() if args.out else ():
        write_table(args.out / f"{system}.txt", texts)

    name = next(iter(slides))
    quiet = {
        kind: decode(engine, encode_kv(engine, samples.astype(np.float32), args), *systems(name), args.beam_size)
        for kind, samples in without_speech()
    }
    terms = {key: true_terms[slide_of[key]].split() for key in references}
    return {"precision": engine.precision, "rows": list(rows_of(references, hypotheses, terms)), "no_speech": quiet}


def show(outcome: Mapping[str, Any]) -> None:
    print("| system | CER % | change (95 %) | sub | del | ins | terms missed | changed without speech |")
    print("|---" * 8 + "|")
    for row in outcome["rows"]:
        system, (low, high) = row["system"], row["change_interval"]
        changed = [kind for kind, texts in outcome["no_speech"].items() if texts[system] != texts[NO_SLIDE]]
        print(
            f"| {system} | {row['error_rate']:.2f} | {row['change']:+.2f} ({low:+.2f} to {high:+.2f}) "
            f"| {row['sub']} | {row['del']} | {row['ins']} | {row['terms_missed']} of {row['terms_spoken']} "
            f"| {', '.join(changed)} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="openai/whisper-small")
    parser.add_argument("--beam_size", type=int, default=5)
    parser.add_argument("--forms", nargs="*", choices=get_args(Form), default=get_args(Form), help="of the prompt")
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=KINDS, help="of slides, for biasing by sound")
    parser.add_argument("--clips", type=int, help="only the first so many")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the encoder's outputs for later runs")
    parser.add_argument("--out", type=Path, help="a folder for each system's transcripts")
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the table")
    args = parser.parse_args()
    try:
        outcome = run(args)
    except UserError as error:
        parser.exit(1, f"{error}\n")
    if args.json:
        print(json.dumps(outcome, ensure_ascii=False))
    else:
        show(outcome)


if __name__ == "__main__":
    main()

"""What slides do to the errors of avsr transcribe, talk by talk.

Give folders of talks (see talk_sets.py), or clips to join into one talk with right and then with wrong slides.
With neither, a generated English talk is used. The transcript without slides is the same run's, before its changes.

  mended, broken  reference words that were wrong and are right, or the reverse; a new insertion counts as broken
  rare            reference words that stand on a slide and are rarer than 1 in 100,000
  interval        paired, 95 %, of the change in points, drawing rows of the reference
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from side_by_side import run
from talk_footage import add_talk_arguments, choose_clips
from talk_sets import KnownTalk, joined_talk, mark, recorded_talk, sentence_starts

from espnet_ext import Transcription, load
from espnet_ext.files import write_json, write_text
from espnet_ext.scoring.bootstrap import rate_interval
from espnet_ext.slides.rarity import rarity, words_of
from espnet_ext.slides.terms import RARE
from espnet_ext.talk.meter import clock
from espnet_ext.text.fold import fold

type Counts = dict[str, np.ndarray]  # by row of the reference


def count(known: KnownTalk, without: str, with_slides: str) -> Counts:
    before, after = (mark(known.sentences, text, known.unit) for text in (without, with_slides))
    rare_words = {word for line in known.slide_text for word in words_of(fold(line)) if rarity(word) >= RARE}
    words = words_of("".join(before.units)) if known.unit == "char" else before.units[:-1]
    sizes = [len(word) if known.unit == "char" else 1 for word in words]
    is_rare = np.zeros(len(before.units), int)
    is_rare[: sum(sizes)] = np.repeat([word in rare_words for word in words], sizes)
    by_unit = {
        "length": np.array(list(map(bool, before.units)), int),
        "without": before.errors,
        "with": after.errors,
        "mended": before.wrong > after.wrong,
        "broken": (after.wrong > before.wrong) + np.maximum(after.inserted - before.inserted, 0),
        "rare_length": is_rare,
        "rare_without": before.wrong * is_rare,
        "rare_with": after.wrong * is_rare,
    }
    starts = sentence_starts(known.sentences, known.unit)
    return {name: np.array([part.sum() for part in np.split(each, starts[1:])]) for name, each in by_unit.items()}


def row_of(name: str, counts: Mapping[str, np.ndarray]) -> dict[str, Any]:
    row: dict[str, Any] = {"talk": name} | {key: int(each.sum()) for key, each in counts.items()}
    for kind in ("", "rare_"):
        if row[f"{kind}length"]:
            change = counts[f"{kind}with"] - counts[f"{kind}without"]
            row[f"{kind}interval"] = [round(limit, 2) for limit in rate_interval(change, counts[f"{kind}length"])]
    return row


def talks_of(args: argparse.Namespace, work: Path) -> Iterator[KnownTalk]:
    yield from (recorded_talk(folder.absolute(), work) for folder in args.talks)
    if args.clips or not args.talks:
        folder, _ = choose_clips(args, work)
        yield joined_talk(folder, work, args.inset)
        yield joined_talk(folder, work, args.inset, wrong_slides=True)


def keep(talk: Transcription, stem: Path) -> None:
    write_json(stem.with_suffix(".json"), talk.as_json())
    write_text(stem.with_suffix(".srt"), talk.as_srt())
    changes = (f"{clock(each.start_s)}\t{each.heard}\t{each.term}\t{each.slide}\n" for each in talk.corrections)
    write_text(stem.with_suffix(".changes.tsv"), "".join(changes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("talks", type=Path, nargs="*", metavar="TALK", help="their sum is the last row")
    add_talk_arguments(parser)
    args = parser.parse_args()
    recorded: list[Counts] = []
    with tempfile.TemporaryDirectory() as scratch:
        work = args.work or Path(scratch)
        with load(args.model, language=args.language, beam_size=args.beam_size) as transcriber:
            for place, known in enumerate(talks_of(args, work)):
                talk = transcriber.transcribe(known.video, known.slides)
                keep(talk, work / Path(args.model).name / known.name)
                row = {"talk": known.name}
                if known.sentences:
                    counts = count(known, talk.draft.text, talk.text)
                    recorded += [counts] * (place < len(args.talks))
                    row = row_of(known.name, counts)
                facts = {"changes": len(talk.corrections), "languages": sorted(set(map(str, talk.languages)))}
                print(json.dumps(row | facts), flush=True)
    if len(recorded) > 1:
        print(json.dumps(row_of("all", {key: np.concatenate([each[key] for each in recorded]) for key in recorded[0]})))


if __name__ == "__main__":
    run(main)

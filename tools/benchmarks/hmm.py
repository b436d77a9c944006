"""How fast an hmm1 experiment's systems decode its dev set on one core, and how near its word times are.

The clock runs from the observations (cepstra and DCT coefficients) to the words: projection, likelihoods, stream
weights and search. The word times are those of the align stage, set against the data folder's own words.ctm.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from side_by_side import hardware, measure, run

from espnet_ext.augment.conditions import parse_condition
from espnet_ext.augment.distorted_set import Design
from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.word_times import read_word_times
from espnet_ext.files import read_json
from espnet_ext.hmm.decoder import SearchSettings, stream_scores
from espnet_ext.hmm.features import RATE, Observations, step_count
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.packed import PackedHmm
from espnet_ext.hmm.storage import read_estimator
from espnet_ext.hmm.word_graph import WordGraph
from espnet_ext.inference.hmm import Encoded, HmmModel
from espnet_ext.systems.hmm.observing import Observer
from espnet_ext.systems.hmm.systems import System

CONDITIONS = ("clean", "babble_7db")
SYSTEMS = ("ml_av", "mpe_j_av_dynamic", "fmpe_j_av")


def decode(expdir: Path, system: System, grammar: str, condition: str) -> tuple[float, float]:
    """The seconds that it took with the search that dev chose, and those of the speech."""
    packed = replace(
        PackedHmm.read(expdir / system.model / "packed"),
        lexicon=Lexicon.read(expdir / "words/lexicon.txt"),
        grammar=WordGraph.read(expdir / "words/grammars" / f"{grammar}.txt"),
    )
    if system.reading == "av_dynamic":
        packed = replace(packed, estimator=read_estimator(expdir / system.model / "weigher.safetensors"))
    search = SearchSettings(**read_json(expdir / "decode/dev/decode.json")["searches"][f"{system.name} {condition}"])
    ids = list(read_table(expdir / "data/dev/text"))
    observer = Observer(expdir / "crops/dev", ids, packed.description.features, list(packed.model.streams))
    design, model = Design.of(parse_condition(condition), 0, [1], observer.sources), HmmModel(packed)
    model.gives_confidences = False
    clips = [
        observer.observe(clip, design.corruptions(clip, 1, observer.sources))
        for clip in ids
        if not observer.problem(clip)
    ]

    def read(clip: Observations) -> None:
        model.search([Encoded(clip, stream_scores(packed.model, clip))], search)

    read(clips[0])  # loads the compiled loops
    start = time.perf_counter()
    for clip in clips:
        read(clip)
    return time.perf_counter() - start, sum(map(step_count, clips)) / RATE


def boundary_errors_ms(true_times: Path, found_times: Path) -> np.ndarray:
    """Of each word's start and end, in the clips that have as many words in both files."""
    true, found = read_word_times(true_times), read_word_times(found_times)
    clips = [clip for clip in true if len(found.get(clip, ())) == len(true[clip])]
    pairs = [pair for clip in clips for pair in zip(true[clip], found[clip], strict=True)]
    return 1000 * np.abs([(one.start_s - other.start_s, one.end_s - other.end_s) for one, other in pairs]).ravel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("expdir", type=Path)
    parser.add_argument("--systems", nargs="+", default=SYSTEMS, help="unadapted ones (default: %(default)s)")
    parser.add_argument("--grammar", default="loop", help="the name of the recipe's first (default: %(default)s)")
    args = parser.parse_args()
    speeds = {}
    for system in map(System.parse, args.systems):
        runs = {each: measure(decode, args.expdir, system, args.grammar, each, threads=1) for each in CONDITIONS}
        speeds[system.name] = {key: round(each.result / each.seconds) for key, each in runs.items()}
    outcome: dict[str, object] = {"hardware": hardware(1), "times_real_time": speeds}
    true_times, found_times = (args.expdir / each / "dev/words.ctm" for each in ("data", "aligned"))
    if true_times.exists():
        errors = boundary_errors_ms(true_times, found_times)
        outcome["boundaries"] = {
            "count": len(errors),
            "median_error_ms": round(np.median(errors)),
            "percent_within_50_ms": round(100 * np.mean(errors <= 50), 1),
        }
    print(json.dumps(outcome, indent=2))


if __name__ == "__main__":
    run(main)

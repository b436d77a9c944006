"""Joint CTC/attention/LM beam search: ours against stock ESPnet's at its best batch size.

By default the networks have the paper's size and random weights, and the search is held to a usual length. With
--expdir, every system of a finished vsr1 experiment searches its dev and test sets with the weights chosen on dev.
Only the search is timed: both sides are given the same encoder outputs.
"""

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from itertools import batched, islice
from pathlib import Path
from typing import Any, NamedTuple

from side_by_side import Measured, hardware, make_parser, measure, report, run

from espnet_ext.config import read_yaml
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError
from espnet_ext.files import read_json
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.scoring.errors import paired_interval, pooled, score

PAPER = Path(__file__).parents[2] / "egs2/TEMPLATE/vsr1/conf"
VOCABULARY = 4500
TRIAL_CLIPS = 50  # with --expdir, the peer's batch size is chosen on this many
WARM_UP_STEPS = 3
Encoded = dict[str, dict[str, Any]]  # encoder outputs by system, then id
Found = dict[str, list[tuple[str, float]]]  # each utterance's finished hypotheses as (text, score), best first


class Work(NamedTuple):
    model: Any
    lm: Any
    settings: SearchSettings
    encoded: dict[str, Any]  # (frames, width) by id
    spell: Callable[[list[int]], str]


class Searched(NamedTuple):
    found: Found
    gpu: str | None  # its name
    gpu_peak_mb: int


def paper_size_work(args: argparse.Namespace) -> Iterator[Work]:
    import torch

    from espnet_ext.systems.vsr.recipe import load_recipe, training_config
    from espnet_ext.tasks.arguments import parse_arguments
    from espnet_ext.tasks.lm import TokenLMTask
    from espnet_ext.tasks.vsr import VSRTask

    torch.manual_seed(0)
    recipe = load_recipe(PAPER / "recipe.yaml")
    tokens = {"token_list": ["<blank>", "<unk>", *map(str, range(VOCABULARY - 3)), "<sos/eos>"]}
    configs = {VSRTask: training_config(recipe, recipe.systems["M3"]), TokenLMTask: read_yaml(recipe.lm_config)}
    model, lm = (
        task.build_model(parse_arguments(task, config | tokens, [], "the paper's config")).eval().to(args.device)
        for task, config in configs.items()
    )
    frames = torch.randn(args.utterances, args.frames, model.encoder.output_size()).to(args.device)
    settings = SearchSettings(beam_size=args.beam_size, ctc_weight=0.5, lm_weight=0.4, maxlenratio=-args.steps)
    yield Work(model, lm.lm, settings, {str(number): each for number, each in enumerate(frames)}, str)


def encode_sets(args: argparse.Namespace) -> tuple[float, Encoded]:
    from espnet_ext.inference.model import Clip
    from espnet_ext.inference.networks import LipReaderModel
    from espnet_ext.lips.store import CropStore

    store = CropStore(*(args.expdir / "crops" / name for name in args.sets))
    clips = {key: Clip(lips=store.lips(key)) for key in sorted(store.frame_counts, key=store.frame_counts.__getitem__)}
    encoded = {}
    for folder in sorted(args.expdir.glob("*/packed")):
        model = LipReaderModel.load(folder, args.device, {})
        encoded[folder.parent.name] = {key: model.encode([clip])[0].frames.cpu().numpy() for key, clip in clips.items()}
    return 0.0, encoded


def trained_work(args: argparse.Namespace, encoded: Encoded) -> Iterator[Work]:
    import torch

    from espnet_ext.inference.networks import LipReaderModel

    for system, clips in encoded.items():
        model = LipReaderModel.load(
            args.expdir / system / "packed", args.device, {"beam_size": args.beam_size, "fast": False}
        )
        outputs = {f"{system}/{key}": torch.from_numpy(frames).to(args.device) for key, frames in clips.items()}
        yield Work(model.network, model.lm, model.settings, outputs, model.tokens.decode)


def exact(work: Work) -> Callable:
    from espnet_ext.inference.search.joint import Search

    search = Search(work.model, work.lm)
    return lambda batch: search(batch, work.settings)


def fast(work: Work) -> Callable:
    return exact(work._replace(settings=work.settings.model_copy(update={"fast": True})))


def stock(work: Work) -> Callable:
    """Built as ESPnet's Speech2Text builds it."""
    import torch
    from espnet2.legacy.nets.batch_beam_search import BatchBeamSearch
    from espnet2.legacy.nets.scorers.ctc import CTCPrefixScorer
    from espnet2.legacy.nets.scorers.length_bonus import LengthBonus

    logging.getLogger("espnet2").setLevel(logging.ERROR)
    model, settings, size = work.model, work.settings, work.model.vocab_size
    scorers = (model.decoder, CTCPrefixScorer(model.ctc, model.eos), work.lm, LengthBonus(size))
    weights = (1 - settings.ctc_weight, settings.ctc_weight, settings.lm_weight, settings.penalty)
    named = [dict(zip(("decoder", "ctc", "lm", "length_bonus"), each, strict=True)) for each in (scorers, weights)]
    key = None if settings.ctc_weight == 1 else "full"
    search = BatchBeamSearch(*named, settings.beam_size, size, model.sos, model.eos, pre_beam_score_key=key)

    def find(batch: list[Any]) -> list[list[tuple[list[int], float]]]:
        padded = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True)
        lengths = torch.tensor([len(frames) for frames in batch], device=padded.device)
        found = search(padded, settings.maxlenratio, settings.minlenratio, x_lengths=lengths)
        return [[(each.yseq.tolist(), float(each.score)) for each in nbest] for nbest in found]

    return find


def spelt(work: Work, results: list[list[tuple[list[int], float]]]) -> Found:
    marks = (work.model.blank_id, work.model.eos)
    return {
        key: [(work.spell([token for token in tokens if token not in marks]), total) for tokens, total, *_ in nbest]
        for key, nbest in zip(work.encoded, results, strict=True)
    }


def run_side(
    side: Callable[[Work], Callable], batch_size: int, args: argparse.Namespace, encoded: Encoded | None
) -> tuple[float, Searched]:
    import torch

    on_gpu = args.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        raise UserError("torch sees no GPU. Use --device cpu, or see 'avsr doctor'.")
    seconds, found = 0.0, {}
    for work in trained_work(args, encoded) if encoded else paper_size_work(args):
        batches = list(batched(work.encoded.values(), batch_size))
        with torch.inference_mode():
            if on_gpu:  # CUDA loads each kernel at its first use, which can take longer than the search
                side(work._replace(settings=work.settings.model_copy(update={"maxlenratio": -WARM_UP_STEPS})))(
                    batches[0]
                )
            started = time.perf_counter()
            search = side(work)  # so the time includes our packing of the weights
            results = [nbest for batch in batches for nbest in search(batch)]  # on the host, so the GPU has finished
            seconds += time.perf_counter() - started
        found |= spelt(work, results)
    gpu = torch.cuda.get_device_name() if on_gpu else None
    return seconds, Searched(found, gpu, round(torch.cuda.max_memory_allocated() / 2**20))


def agreement(ours: Found, peer: Found) -> dict[str, Any]:
    pairs = [(dict(ours[key]), dict(peer[key])) for key in peer]
    differences = [abs(mine[text] - theirs[text]) for mine, theirs in pairs for text in mine.keys() & theirs.keys()]
    return {
        "utterances": len(peer),
        "same_best": sum(ours[key][0][0] == peer[key][0][0] for key in peer),
        "peer_hypotheses": sum(len(theirs) for _, theirs in pairs),
        "same_hypotheses": len(differences),
        "largest_score_difference": max(differences, default=None),
    }


def errors(args: argparse.Namespace, systems: list[str], sides: dict[str, Measured]) -> dict[str, Any]:
    """Pooled over systems and sets. The interval draws sentences, each with all its systems."""
    texts = {key: text for name in args.sets for key, text in read_table(args.expdir / "data" / name / "text").items()}
    unit = read_json(args.expdir / "results.json")[0]["unit"]
    scores = {}
    for name, side in sides.items():
        best = {key: nbest[0][0] for key, nbest in side.result.found.items() if nbest}
        by_system = [{key: best.get(f"{system}/{key}", "") for key in texts} for system in systems]
        scores[name] = pooled([score(texts, heard, unit) for heard in by_system])
    low, high = paired_interval(scores["ours"], scores["peer"])
    to_errors = scores["peer"].as_row()["ref_len"] / 100
    counts = {f"{name}_errors": each.errors for name, each in scores.items()}
    return counts | {"more_errors_95": [round(low * to_errors), round(high * to_errors)]}


def main() -> None:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--fast", action="store_true", help="ours in the fast mode, with the exact one beside it")
    add("--frames", type=int, default=150)
    add("--steps", type=int, default=25)
    add("--utterances", type=int, default=4)
    add("--expdir", type=Path, help="a finished vsr1 experiment, in place of the three options above")
    add("--sets", nargs="+", default=["dev", "test"], help="of --expdir")
    add("--beam_size", type=int, default=48)
    add("--batch_size", type=int, help="ours (default: 8, or 25 with --expdir, as in the recipes)")
    add("--peer_batch_sizes", type=int, nargs="+", help="the best counts (default: 1 2 4, or 1 4 10 25 with --expdir)")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    args = parser.parse_args()
    if args.expdir and not any(args.expdir.glob("*/packed")):
        parser.error(f"{args.expdir} has no packed system. Run its recipe to the end.")
    encoded = trial = measure(encode_sets, args, threads=args.threads).result if args.expdir else None
    if encoded:
        system, clips = next(iter(encoded.items()))
        trial = {system: dict(islice(clips.items(), TRIAL_CLIPS))}

    def timed(side: Callable[[Work], Callable], batch_size: int, work: Encoded | None = encoded) -> Measured:
        return measure(run_side, side, batch_size, args, work, threads=args.threads)

    batch_size = args.batch_size or (25 if encoded else 8)
    ours = exactly = timed(exact, batch_size)
    if args.fast:
        ours = timed(fast, batch_size)
    trials = {
        size: timed(stock, size, trial) for size in args.peer_batch_sizes or ([1, 4, 10, 25] if encoded else [1, 2, 4])
    }
    best = min(trials, key=lambda size: trials[size].seconds)
    peer = timed(stock, best) if encoded else trials[best]
    extra = agreement(ours.result.found, peer.result.found)
    if args.fast:
        extra["exact"] = {
            "s": exactly.seconds,
            "peak_mb": round(exactly.peak_mb),
            **agreement(exactly.result.found, peer.result.found),
        }
    if encoded:
        extra |= errors(args, list(encoded), {"ours": ours, "exact": exactly, "peer": peer})
    if gpu := ours.result.gpu:
        extra["hardware"] = f"{hardware(args.threads)} and {gpu}"
        extra |= {"ours_gpu_peak_mb": ours.result.gpu_peak_mb, "peer_gpu_peak_mb": peer.result.gpu_peak_mb}
    by_size = {size: round(each.seconds, 2) for size, each in trials.items()}
    report(args, ours, peer, device=args.device, peer_batch_size=best, peer_s_by_batch_size=by_size, **extra)


if __name__ == "__main__":
    run(main)

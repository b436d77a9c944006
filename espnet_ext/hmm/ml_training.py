"""From a flat start to tied states with LDA, MLLT and mixtures, by maximum likelihood."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from espnet_ext.errors import UserError
from espnet_ext.hmm import ml_passes
from espnet_ext.hmm.corpus import Arrays, Corpus, add_up, unnamed
from espnet_ext.hmm.estimation import from_moments, reestimate, reestimate_stays, split, variance_floor
from espnet_ext.hmm.features import Stream
from espnet_ext.hmm.mixtures import Mixtures
from espnet_ext.hmm.model import Hmm, StreamModel
from espnet_ext.hmm.moments import Moments
from espnet_ext.hmm.settings import StreamSettings, TrainSettings
from espnet_ext.hmm.transforms import RowSums, full_transform, lda
from espnet_ext.hmm.tree import POSITIONS, SILENT, Tree, grow_tree

log = logging.getLogger(__name__)

_FLAT_COEFFICIENTS = 13
_FLAT_GAUSSIANS = 3  # for each state
_MLLT_ITERATIONS = (1, 3, 5)
_LDA_STEPS = 100_000  # about as many are sampled
_GROWING_SHARE = 0.7  # of the iterations, in which Gaussians are split


def _offsets(settings: StreamSettings) -> np.ndarray:
    return np.arange(-settings.context, settings.context + 1) * settings.stride


def _with_deltas(coefficients: int, offsets: np.ndarray) -> np.ndarray:
    """The projection that gives the first coefficients, their slopes and their curvatures."""
    filters = np.column_stack([offsets == 0, offsets, offsets**2 - (offsets**2).mean()])
    return np.kron(filters / np.linalg.norm(filters, axis=0), np.eye(coefficients)[:, :_FLAT_COEFFICIENTS])


def _placeholder(states: int, dimensions: int) -> Mixtures:
    return Mixtures.single(np.zeros((states, dimensions)), np.ones((states, dimensions)))


def flat_start(
    corpus: Corpus, phones: tuple[str, ...], stream: Stream, coefficients: int, settings: TrainSettings
) -> Hmm:
    """Phones without context, in one stream. Every state but those of silence has the same Gaussian.

    Silence starts from the quiet steps, or an utterance's first and last phones would learn to swallow it.
    """
    tree, offsets = Tree.monophones(phones), _offsets(settings.of(stream))
    projection = _with_deltas(coefficients, offsets)
    stays = np.where(tree.phone_of == SILENT, 0.9, 0.6)
    model = Hmm(tree, stays, {stream: StreamModel(offsets, projection, _placeholder(len(stays), projection.shape[1]))})
    halves = unnamed(Moments, stream, add_up(corpus.map(ml_passes.quiet_and_active, model, stream=stream)))
    by_state = Moments(*(part[(tree.phone_of != SILENT).astype(int)] for part in halves))
    return model.changing(stream, mixtures=from_moments(by_state, settings.of(stream).variance_floor))


def maximise(model: Hmm, sums: Arrays, settings: TrainSettings) -> Hmm:
    """The M step. With MLLT's sums, the features turn instead, and the means with them."""
    for stream, own in model.streams.items():
        if f"{stream}.mllt.frames" in sums:
            turn = full_transform(unnamed(RowSums, f"{stream}.mllt", sums))
            mixtures = replace(own.mixtures, means=own.mixtures.means @ turn.T)
            model = model.changing(stream, projection=own.projection @ turn.T, mixtures=mixtures)
        else:
            moments = unnamed(Moments, stream, sums)
            floor = variance_floor(moments, settings.of(stream).variance_floor)
            model = model.changing(stream, mixtures=reestimate(own.mixtures, moments, floor))
    return replace(model, stays=reestimate_stays(model.stays, sums["steps"], sums["visits"]))


def _check_aligned(sums: Arrays) -> None:
    if not sums["aligned"]:
        raise UserError(
            f"No training clip could be aligned with its transcript: each phone needs {10 * POSITIONS} ms. "
            "Check that the transcripts belong to the clips, and the lexicon to the language."
        )


def _iterate(
    corpus: Corpus, model: Hmm, settings: TrainSettings, iterations: int, gaussians: Mapping[Stream, int], tied: bool
) -> Hmm:
    """Tied states learn with MLLT and from the noisy copies. Monophones only have to align the clean clips."""
    ml, growing = settings.ml, max(1, int(_GROWING_SHARE * iterations))
    first = 0 if tied else growing // 2  # a flat start must find the phones before it learns details
    for iteration in range(iterations):
        turning = tied and iteration in _MLLT_ITERATIONS and iteration < iterations - 1
        how = {"audio_weight": ml.audio_weight, "beam": ml.beam, "mllt": turning, "copies": tied}
        sums = add_up(corpus.map(ml_passes.expectations, model, **how))
        _check_aligned(sums)
        model = maximise(model, sums, settings)
        if first <= iteration < min(growing, iterations - 1):
            for stream, own in model.streams.items():
                states = model.tree.state_count
                total = states * (gaussians[stream] / states) ** ((iteration + 1 - first) / (growing - first))
                model = model.changing(stream, mixtures=split(own.mixtures, sums[f"{stream}.counts"], round(total)))
    sizes = ", ".join(f"{len(own.mixtures.means)} {stream} Gaussians" for stream, own in model.streams.items())
    per_step = sums["log_likelihood"] / sums["steps"].sum()
    log.info("  %d states, %s; %d clips, %.2f a step", model.tree.state_count, sizes, sums["aligned"], per_step)
    return model


def _projection(corpus: Corpus, model: Hmm, stream: Stream, settings: StreamSettings, steps: int) -> StreamModel:
    offsets, every = _offsets(settings), max(1, round(steps / _LDA_STEPS))
    found = corpus.map(ml_passes.sample_steps, model, stream=stream, offsets=offsets.tolist(), every=every)
    samples = list(filter(None, found))
    rows, states = (np.concatenate([each[name] for each in samples] or [np.zeros(0)]) for name in ("rows", "states"))
    if np.count_nonzero(np.bincount(states.astype(int)) > 1) < 2 or not np.ptp(rows, axis=0).any():
        raise UserError(f"Too few of the training clips have {stream} that changes. Leave it out of 'streams'.")
    projection = lda(rows, states, settings.dimensions, settings.shrinkage)
    return StreamModel(offsets, projection, _placeholder(model.tree.state_count, projection.shape[1]))


def _grouped(moments: Moments, groups: np.ndarray, count: int) -> Moments:
    totals = Moments.zeros(count, moments.sums.shape[1])
    for total, part in zip(totals, moments, strict=True):
        np.add.at(total, groups, part)
    return totals


def _filled(moments: Moments, counts: np.ndarray) -> Moments:
    """As if a stream went on in its gaps as elsewhere in that context or, if it was never there, as in all."""
    seen, pooled = moments.counts > 0, moments.pooled()
    factors = (counts / np.where(seen, moments.counts, pooled.counts))[:, None]
    return Moments(counts, *(np.where(seen[:, None], moments[part], pooled[part]) * factors for part in (1, 2)))


def _tie(corpus: Corpus, model: Hmm, settings: TrainSettings) -> Hmm:
    """A new tree, grown on all streams side by side, with one Gaussian a state."""
    found = list(filter(None, corpus.map(ml_passes.context_moments, model)))
    gathered = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
    contexts, places = np.unique(gathered["contexts"], axis=0, return_inverse=True)
    moments = {stream: _grouped(unnamed(Moments, stream, gathered), places, len(contexts)) for stream in model.streams}
    counts = np.max([each.counts for each in moments.values()], axis=0)
    filled = [_filled(each, counts) for each in moments.values()]
    both = Moments(counts, np.hstack([each.sums for each in filled]), np.hstack([each.squares for each in filled]))
    tree = grow_tree(contexts, both, model.tree.phones, settings.ml.states, settings.ml.fewest_state_frames)
    some_context = np.column_stack(
        [tree.lefts.argmax(axis=1), tree.phone_of, tree.rights.argmax(axis=1), tree.position_of]
    )
    model = replace(model, tree=tree, stays=model.stays[model.tree.tie(some_context)])
    for stream, own in moments.items():
        by_state = _grouped(own, tree.tie(contexts), tree.state_count)
        model = model.changing(stream, mixtures=from_moments(by_state, settings.of(stream).variance_floor))
    return model


def train_monophones(
    corpus: Corpus, phones: tuple[str, ...], coefficients: Mapping[Stream, int], settings: TrainSettings
) -> Hmm:
    lead: Stream = "audio" if "audio" in coefficients else "video"
    model = flat_start(corpus, phones, lead, coefficients[lead], settings)
    gaussians = {lead: _FLAT_GAUSSIANS * model.tree.state_count}
    return _iterate(corpus, model, settings, settings.ml.flat_iterations, gaussians, tied=False)


def train_tied(corpus: Corpus, model: Hmm, streams: list[Stream], settings: TrainSettings) -> Hmm:
    """One round, from the alignment that ``model`` gives."""
    ml = settings.ml
    aligned = add_up(corpus.map(ml_passes.align, model, audio_weight=ml.audio_weight, beam=ml.beam))
    _check_aligned(aligned)
    projected = {each: _projection(corpus, model, each, settings.of(each), int(aligned["steps"])) for each in streams}
    model = _tie(corpus, replace(model, streams=projected), settings)
    gaussians = {stream: settings.of(stream).gaussians for stream in streams}
    return _iterate(corpus, model, settings, ml.iterations, gaussians, tied=True)


def train_ml(
    corpus: Corpus, phones: tuple[str, ...], coefficients: Mapping[Stream, int], settings: TrainSettings
) -> Hmm:
    """``coefficients`` has the width of the observations of each stream that is to be modelled."""
    model = train_monophones(corpus, phones, coefficients, settings)
    for _ in range(settings.ml.rounds):
        model = train_tied(corpus, model, list(coefficients), settings)
    return model

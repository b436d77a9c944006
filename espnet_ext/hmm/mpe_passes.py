"""The passes over a shard that MPE and fMPE are made of. They follow an alignment with the reference."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from espnet_ext.hmm.corpus import Arrays, Example, Shard, named, unnamed
from espnet_ext.hmm.features import Stream
from espnet_ext.hmm.fmpe import Knock, direct_differential
from espnet_ext.hmm.graph import Graph
from espnet_ext.hmm.lattice import Lattice
from espnet_ext.hmm.mixtures import Shares, StateWeights
from espnet_ext.hmm.model import Hmm, joint_scores, weighted_streams
from espnet_ext.hmm.moments import Moments
from espnet_ext.hmm.search import search
from espnet_ext.hmm.settings import LatticeSettings
from espnet_ext.hmm.tree import PHONE

_SEARCH_MARGIN = 1.3  # a path that ends within the lattice's beam may lie further behind on the way


def expected_accuracy(
    graph: Graph, model: Hmm, scores: np.ndarray, phones: np.ndarray, settings: LatticeSettings
) -> tuple[float, np.ndarray] | None:
    """The expected number of steps in the right phone, and its derivatives by the scaled scores.

    None if no sentence fits.
    """
    scale = settings.scale
    accuracies = (phones[:, None] == model.tree.phone_of).astype(scores.dtype)
    boosted = scores - settings.boost / scale * accuracies
    weights = graph.weights(model.stays, lm_weight=1 / scale, penalty=settings.penalty / scale)
    trellis = search(graph, weights, boosted, _SEARCH_MARGIN * settings.beam / scale)
    if trellis.end < 0:
        return None
    lattice = Lattice.of(trellis, graph, weights, boosted, settings.beam / scale)
    found = lattice.expect(weights, boosted, scale, accuracies)
    return found.accuracy, lattice.by_state(found.derivatives, scores.shape)


def _reference(model: Hmm, example: Example, contexts: np.ndarray, stream: Stream, features: np.ndarray) -> Shares:
    path = StateWeights.of_path(model.tree.tie(contexts)).scaled(example.observations[stream].present)
    return model.streams[stream].mixtures.share_out(features, path)


def _with_streams(shard: Shard, streams: list[Stream]) -> Iterator[tuple[Example, np.ndarray, Stream]]:
    for example, contexts in shard.aligned(streams):
        yield from ((example, contexts, stream) for stream in streams if stream in example.observations)


def discriminate(
    shard: Shard,
    model: Hmm,
    streams: list[Stream],
    audio_weight: float,
    lattices: dict[str, Any],
    keep_derivatives: bool = False,
    smallest: float = 1e-4,
) -> Arrays:
    """The moments of these streams where the derivative is positive, where it is negative, and on the reference.

    The lattices and the derivatives come from all the streams that ``audio_weight`` gives a share.
    """
    settings, graph = LatticeSettings(**lattices), shard.graph(model)
    kinds = ("numerator", "denominator", "plain")
    moments = {(stream, kind): Moments.like(model.streams[stream].mixtures) for stream in streams for kind in kinds}
    accuracy, steps = 0.0, 0
    kept: Arrays = {}
    for example, contexts in shard.aligned(weighted_streams(audio_weight)):
        exponents = model.exponents(example.observations, audio_weight)
        if not exponents.keys() & set(streams):
            continue
        features = {each: model.streams[each].features(example.observations[each]) for each in exponents}
        by_stream = {each: model.streams[each].mixtures.log_likelihoods(features[each]) for each in exponents}
        found = expected_accuracy(graph, model, joint_scores(by_stream, exponents), contexts[:, PHONE], settings)
        if found is None:
            continue
        accuracy, steps = accuracy + found[0], steps + len(contexts)
        derivatives = StateWeights.of(found[1], smallest)
        by_step = model.step_weights(example.observations, audio_weight)
        for stream in exponents.keys() & set(streams):
            mixtures, own = model.streams[stream].mixtures, derivatives.scaled(by_step[stream])
            if keep_derivatives:
                kept |= named(f"{example.id}.{stream}", own)
            for kind, sign in (("numerator", 1), ("denominator", -1)):
                shares = mixtures.share_out(features[stream], own.scaled(sign).positive())
                moments[stream, kind].add(features[stream], shares)
            moments[stream, "plain"].add(
                features[stream], _reference(model, example, contexts, stream, features[stream])
            )
    if keep_derivatives:
        shard.notes["derivatives"] = kept
    sums = {"accuracy": np.array(accuracy), "steps": np.array(steps)}
    for (stream, kind), each in moments.items():
        sums |= named(f"{stream}.{kind}", each)
    return sums


def fmpe_gradients(shard: Shard, model: Hmm, streams: list[Stream], **knocks: np.ndarray) -> Arrays:
    """By each stream's M, from the derivatives that ``discriminate`` kept, but for the scale and the usual exponent."""
    kept = shard.notes["derivatives"]
    sums: Arrays = {}
    for stream in streams:
        fmpe = model.streams[stream].fmpe
        assert fmpe
        sums |= {f"{stream}.{name}": np.zeros_like(fmpe.matrix) for name in ("total", "sizes")}
    for example, contexts, stream in _with_streams(shard, streams):
        own, observed = model.streams[stream], example.observations[stream]
        if own.fmpe and f"{example.id}.{stream}.values" in kept:
            projected = own.project(observed)
            moved = own.fmpe.apply(projected)
            derivatives = unnamed(StateWeights, f"{example.id}.{stream}", kept)
            direct = direct_differential(moved, own.mixtures.share_out(moved, derivatives), own.mixtures)
            reference = _reference(model, example, contexts, stream, moved)
            indirect = unnamed(Knock, stream, knocks).indirect_differential(moved, reference)
            own.fmpe.add_gradient(projected, direct + indirect, sums[f"{stream}.total"], sums[f"{stream}.sizes"])
    return sums


def reference_moments(shard: Shard, model: Hmm, streams: list[Stream]) -> Arrays:
    moments = {stream: Moments.like(model.streams[stream].mixtures) for stream in streams}
    for example, contexts, stream in _with_streams(shard, streams):
        features = model.streams[stream].features(example.observations[stream])
        moments[stream].add(features, _reference(model, example, contexts, stream, features))
    return {name: value for stream, own in moments.items() for name, value in named(stream, own).items()}

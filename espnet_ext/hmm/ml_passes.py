"""The passes over a shard that maximum-likelihood training is made of."""

from collections.abc import Iterator
from zlib import crc32

import numpy as np
from scipy.ndimage import uniform_filter1d

from espnet_ext.hmm.alignment import Forced
from espnet_ext.hmm.corpus import Arrays, Example, Shard, named
from espnet_ext.hmm.features import Stream, splice
from espnet_ext.hmm.graph import JUNCTION
from espnet_ext.hmm.lattice import Lattice
from espnet_ext.hmm.mixtures import Shares, StateWeights, joined
from espnet_ext.hmm.model import Hmm, joint_scores
from espnet_ext.hmm.moments import Moments
from espnet_ext.hmm.transforms import RowSums

_MOVEMENT_STEPS = 21
_LATTICE_BEAM = 20.0  # a path further behind has no share worth counting


def _forced(
    shard: Shard, model: Hmm, audio_weight: float, beam: float
) -> Iterator[tuple[Example, dict[Stream, np.ndarray], Forced]]:
    for example in shard.examples:
        if exponents := model.exponents(example.observations, audio_weight):
            graph = shard.graph(model, example.words)
            needed = graph.needs(model.tree.state_count)
            features = {each: model.streams[each].features(example.observations[each]) for each in exponents}
            by_stream = {
                each: model.streams[each].mixtures.log_likelihoods(features[each], needed) for each in features
            }
            if forced := Forced.of(graph, model, joint_scores(by_stream, exponents), beam):
                yield example, features, forced


def _activity(stream: Stream, values: np.ndarray) -> np.ndarray:
    """Loudness, or how much the lips move."""
    if stream == "audio":
        return values[:, 0]
    return uniform_filter1d(np.linalg.norm(np.diff(values, axis=0, prepend=values[:1]), axis=1), _MOVEMENT_STEPS)


def quiet_and_active(shard: Shard, model: Hmm, stream: Stream) -> Arrays:
    """Two rows of moments: of the steps with less activity than their utterance's mean, and of the others."""
    own = model.streams[stream]
    moments = Moments.zeros(2, own.projection.shape[1])
    for example in shard.examples:
        if observed := example.observations.get(stream):
            activity = _activity(stream, observed.values)
            rows = StateWeights.of_path(activity >= activity[observed.present].mean()).scaled(observed.present)
            moments.add(own.project(observed), Shares(*rows))
    return named(stream, moments)


def expectations(
    shard: Shard,
    model: Hmm,
    audio_weight: float,
    beam: float,
    mllt: bool = False,
    copies: bool = True,
    lattice_beam: float = _LATTICE_BEAM,
) -> Arrays:
    """The E step of Baum-Welch. The posteriors of the clean clip serve all its streams and noisy ``copies``."""
    state_count = model.tree.state_count
    moments = {stream: Moments.like(each.mixtures) for stream, each in model.streams.items()}
    seen: dict[Stream, list[tuple[np.ndarray, Shares]]] = {stream: [] for stream in model.streams}
    steps, visits, log_likelihood, aligned = np.zeros(state_count), np.zeros(state_count), 0.0, 0
    for example, features, (graph, weights, scores, trellis) in _forced(shard, model, audio_weight, beam):
        lattice = Lattice.of(trellis, graph, weights, scores, lattice_beam)
        found = lattice.expect(weights, scores)
        occupancies = lattice.by_state(found.posteriors, scores.shape)
        left = graph.states[graph.sources[lattice.arcs]]
        leaving = (left != JUNCTION) & (graph.sources[lattice.arcs] != graph.targets[lattice.arcs])
        steps += occupancies.sum(axis=0)
        visits += np.bincount(left[leaving], found.posteriors[leaving], state_count)
        log_likelihood, aligned = log_likelihood + found.log_total, aligned + 1
        sparse = StateWeights.of(occupancies)
        for stream, by_step in model.step_weights(example.observations, audio_weight).items():
            own, weighted = model.streams[stream], sparse.scaled(by_step)
            noisy = [own.features(copy[stream]) for copy in example.copies if copies and stream in copy]
            for version in (features[stream], *noisy):
                shares = own.mixtures.share_out(version, weighted)
                moments[stream].add(version, shares)
                if mllt:
                    seen[stream].append((version, shares))
    sums = {"steps": steps, "visits": visits, "log_likelihood": np.array(log_likelihood), "aligned": np.array(aligned)}
    for stream, found_moments in moments.items():
        sums |= named(stream, found_moments)
        if seen[stream]:
            sums |= named(f"{stream}.mllt", RowSums.for_mllt(*joined(seen[stream]), model.streams[stream].mixtures))
    return sums


def align(shard: Shard, model: Hmm, audio_weight: float, beam: float) -> Arrays:
    """Leaves each example's phones in context for later passes."""
    found = {
        example.id: forced.path().contexts(model.tree)
        for example, _, forced in _forced(shard, model, audio_weight, beam)
    }
    shard.notes["alignment"] = found
    return {"aligned": np.array(len(found)), "steps": np.array(sum(map(len, found.values())))}


def sample_steps(shard: Shard, model: Hmm, stream: Stream, offsets: list[int], every: int) -> Arrays:
    """Spliced observations with their states, for LDA."""
    rows, states = [], []
    for example, contexts in shard.aligned([stream]):
        if observed := example.observations.get(stream):
            # By the id, so that the sample is the same however the clips are divided into shards.
            chosen = np.flatnonzero(observed.present)[crc32(example.id.encode()) % every :: every]
            rows.append(splice(observed.values, np.array(offsets))[chosen])
            states.append(model.tree.tie(contexts[chosen]))
    return {"rows": np.concatenate(rows), "states": np.concatenate(states)} if rows else {}


def context_moments(shard: Shard, model: Hmm) -> Arrays:
    """For each context that occurs, the moments of each stream."""
    aligned = list(shard.aligned())
    if not aligned:
        return {}
    contexts, places = np.unique(np.concatenate([each for _, each in aligned]), axis=0, return_inverse=True)
    by_example = np.split(places.astype(np.int32), np.cumsum([len(each) for _, each in aligned])[:-1])
    sums = {"contexts": contexts}
    for stream, own in model.streams.items():
        moments = Moments.zeros(len(contexts), own.projection.shape[1])
        for (example, _), rows in zip(aligned, by_example, strict=True):
            if observed := example.observations.get(stream):
                moments.add(own.project(observed), Shares(*StateWeights.of_path(rows).scaled(observed.present)))
        sums |= named(stream, moments)
    return sums

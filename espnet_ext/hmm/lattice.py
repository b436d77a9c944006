"""Lattices of states: the paths of a search that come near the best, and sums over them."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from espnet_ext.hmm.graph import JUNCTION, Graph
from espnet_ext.hmm.search import Trellis

_NEGLIGIBLE = 36.0  # a log ratio that a float64 sum cannot hold


class Expectation(NamedTuple):
    log_total: float  # of the scaled weights of all paths
    posteriors: np.ndarray  # (links,)
    accuracy: float  # the mean over the paths, by their posteriors
    derivatives: np.ndarray  # (links,): of that mean, by each link's scaled log weight


@dataclass(frozen=True, eq=False)
class Lattice:
    """Links between tokens. Every link into a token comes before those out of it; token 0 is the start."""

    sources: np.ndarray  # (links,)
    targets: np.ndarray
    arcs: np.ndarray  # of the graph
    frames: np.ndarray  # the frame that a link takes, if it has a state
    states: np.ndarray  # JUNCTION if it takes none

    @classmethod
    def of(cls, trellis: Trellis, graph: Graph, weights: np.ndarray, scores: np.ndarray, beam: float) -> Self:
        """The links of all paths within ``beam`` of the best, which must have reached the end."""
        layout = graph.states, graph.depths, graph.first, graph.middle, graph.targets
        links = _link(*layout, weights, scores, trellis.first, trellis.nodes, trellis.scores, trellis.end, float(beam))
        return cls(*(column[::-1].copy() for column in links.T))

    def expect(
        self, weights: np.ndarray, scores: np.ndarray, scale: float = 1.0, accuracies: np.ndarray | None = None
    ) -> Expectation:
        """Forward-backward, with each path's log weight times ``scale``.

        ``accuracies`` is (frames, states): what a path earns by being in a state at a frame.
        """
        log_weights = scale * (weights[self.arcs] + self._pick(scores))
        earned = np.zeros(len(self.arcs)) if accuracies is None else self._pick(accuracies)
        return Expectation(*_forward_backward(self.sources, self.targets, log_weights, earned))

    def best_paths(
        self, trellis: Trellis, graph: Graph, weights: np.ndarray, scores: np.ndarray
    ) -> Iterator[np.ndarray]:
        """The arcs of the best path for each sequence of words, the best first.

        A* from the end: the trellis knows the best way from the start to each token.
        """
        log_weights, labels = weights[self.arcs] + self._pick(scores), graph.labels[self.arcs]
        by_target = np.argsort(self.targets, kind="stable")
        firsts = np.searchsorted(self.targets[by_target], np.arange(len(trellis.nodes) + 1))
        order, seen = count(), set()
        # Minus the best total, a tie-break, the token, the weight from there on, its words, and its arcs as a chain.
        heap: list[Any] = [(0.0, next(order), trellis.end, 0.0, (), None)]
        while heap:
            _, _, token, rest, words, chain = heapq.heappop(heap)
            if (token, words) in seen:
                continue
            seen.add((token, words))
            for link in by_target[firsts[token] : firsts[token + 1]]:
                source, longer = self.sources[link], rest + log_weights[link]
                said = (labels[link], *words) if labels[link] >= 0 else words
                entry = (-longer - trellis.scores[source], next(order), source, longer, said, (self.arcs[link], chain))
                heapq.heappush(heap, entry)
            if token == 0:
                arcs = []
                while chain:
                    arc, chain = chain
                    arcs.append(arc)
                yield np.array(arcs)

    def by_state(self, by_link: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """(frames, states): the sum over the links that take that frame in that state."""
        taken = self.states != JUNCTION
        places = self.frames[taken].astype(np.int64) * shape[1] + self.states[taken]
        return np.bincount(places, by_link[taken], shape[0] * shape[1]).reshape(shape)

    def _pick(self, table: np.ndarray) -> np.ndarray:
        picked, taken = np.zeros(len(self.states)), self.states != JUNCTION
        picked[taken] = table[self.frames[taken], self.states[taken]]
        return picked


@njit(cache=True)
def _link(
    states: np.ndarray,
    depths: np.ndarray,
    first: np.ndarray,
    middle: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    starts: np.ndarray,
    nodes: np.ndarray,
    totals: np.ndarray,
    end: int,
    beam: float,
) -> np.ndarray:
    """Backwards through the trellis: (links, 5), in the reverse of a lattice's order."""
    lowest = totals[end] - beam - 1e-6
    rests = np.full(len(nodes), -np.inf)  # of the best way on from each token that is kept
    rests[end] = 0.0
    token_at = np.full((2, len(states)), -1, np.int32)  # by the frame's parity
    links = []
    for frame in range(len(scores), -1, -1):
        start, stop = starts[frame], starts[frame + 1]
        here, ahead = token_at[frame % 2], token_at[1 - frame % 2]
        limit = starts[frame + 2] if frame < len(scores) else stop
        junctions = stop
        for token in range(start, stop):
            here[nodes[token]] = token
            if states[nodes[token]] == JUNCTION:
                junctions = min(junctions, token)
        deepest_first = junctions + np.argsort(-depths[nodes[junctions:stop]])
        for step in range(stop - start):
            token = deepest_first[step] if step < len(deepest_first) else stop - 1 - step
            node = nodes[token]
            for arc in range(first[node], first[node + 1]):
                state = states[targets[arc]]
                if state == JUNCTION:
                    following = here[targets[arc]]
                    if not start <= following < stop:
                        continue
                    rest = weights[arc] + rests[following]
                else:
                    following = ahead[targets[arc]]
                    if not stop <= following < limit:
                        continue
                    rest = weights[arc] + scores[frame, state] + rests[following]
                if rest > -np.inf and totals[token] + rest >= lowest:
                    rests[token] = max(rests[token], rest)
                    links.append(
                        (token, np.int64(following), np.int64(arc), min(frame, len(scores) - 1), np.int64(state))
                    )
    table = np.empty((len(links), 5), np.int32)
    for row, link in enumerate(links):
        for column in range(5):
            table[row, column] = link[column]
    return table


@njit(cache=True)
def _sweep(
    sources: np.ndarray, targets: np.ndarray, log_weights: np.ndarray, earned: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each token, the log of the summed weights of the paths to it, and their mean accuracy."""
    totals, means = np.full(size, -np.inf), np.zeros(size)
    totals[sources[0]] = 0.0
    for link in range(len(sources)):
        source, target = sources[link], targets[link]
        total, mean = totals[source] + log_weights[link], means[source] + earned[link]
        if total > totals[target]:
            total, totals[target], mean, means[target] = totals[target], total, means[target], mean
        if total - totals[target] > -_NEGLIGIBLE:
            ratio = np.exp(total - totals[target])
            totals[target] += np.log(1 + ratio)
            means[target] += (mean - means[target]) * ratio / (1 + ratio)
    return totals, means


@njit(cache=True)
def _forward_backward(
    sources: np.ndarray, targets: np.ndarray, log_weights: np.ndarray, earned: np.ndarray
) -> tuple[float, np.ndarray, float, np.ndarray]:
    size = targets.max() + 1
    before, earned_before = _sweep(sources, targets, log_weights, earned, size)
    after, earned_after = _sweep(
        targets[::-1].copy(), sources[::-1].copy(), log_weights[::-1].copy(), earned[::-1].copy(), size
    )
    log_total, accuracy = after[0], earned_after[0]
    posteriors = np.exp(before[sources] + log_weights + after[targets] - log_total)
    return (
        log_total,
        posteriors,
        accuracy,
        posteriors * (earned_before[sources] + earned + earned_after[targets] - accuracy),
    )

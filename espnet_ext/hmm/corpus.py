"""Training data in shards. Each pass is a function of one shard, so it can run wherever the shard is."""

from collections.abc import Callable, Collection, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from espnet_ext.hmm.features import STREAMS, Observations, Stream
from espnet_ext.hmm.graph import Graph, compile_graph
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.model import Hmm
from espnet_ext.hmm.word_graph import WordGraph

Arrays = dict[str, np.ndarray]


class Example(NamedTuple):
    id: str
    observations: Observations
    words: tuple[str, ...]
    # Each has only the streams that were distorted. It is in step with the clean clip, and takes its alignment.
    copies: tuple[Observations, ...] = ()

    def versions(self, streams: Collection[Stream]) -> Iterator["Example"]:
        """The clean clip, then each noisy copy that differs from it in one of these streams."""
        yield self
        for number, copy in enumerate(self.copies, 1):
            if any(stream in copy for stream in streams):
                yield Example(f"{self.id} {number}", self.observations | copy, self.words)


@dataclass
class Shard:
    examples: Sequence[Example]
    lexicon: Lexicon
    rivals: WordGraph  # the sentences that MPE tells the right one from
    notes: MutableMapping[str, Arrays] = field(default_factory=dict)  # that one pass leaves for later ones
    _graphs: dict[tuple[str, ...] | None, Graph] = field(default_factory=dict)
    _tree: bytes = b""

    def graph(self, model: Hmm, words: tuple[str, ...] | None = None) -> Graph:
        """Of a sentence, or of the rivals. Graphs are kept until the tree changes."""
        if self._tree != model.tree.digest:
            self._graphs, self._tree = {}, model.tree.digest
        if words not in self._graphs:
            grammar = self.rivals if words is None else WordGraph.sentence(words)
            self._graphs[words] = compile_graph(grammar, self.lexicon, model.tree)
        return self._graphs[words]

    def aligned(self, streams: Collection[Stream] = STREAMS) -> Iterator[tuple[Example, np.ndarray]]:
        """The versions of the examples that the last alignment got through, each with its (steps, 4) contexts."""
        contexts = self.notes["alignment"]
        for example in self.examples:
            if example.id in contexts:
                yield from ((version, contexts[example.id]) for version in example.versions(streams))


class Corpus(Protocol):
    def map(self, function: Callable[..., Arrays], model: Hmm, **arguments: Any) -> Iterable[Arrays]:
        """``function(shard, model, **arguments)`` of each shard. An argument is an array or a JSON value."""


class InMemory(NamedTuple):
    shards: Sequence[Shard]

    def map(self, function: Callable[..., Arrays], model: Hmm, **arguments: Any) -> Iterable[Arrays]:
        return [function(shard, model, **arguments) for shard in self.shards]


def add_up(results: Iterable[Arrays]) -> Arrays:
    total: Arrays = {}
    for result in results:
        for name, value in result.items():
            total[name] = total[name] + value if name in total else value
    return total


def named(prefix: str, parts: Any) -> Arrays:
    """The fields of a named tuple of arrays."""
    return {f"{prefix}.{name}": np.asarray(value) for name, value in parts._asdict().items()}


def unnamed[Parts](kind: type[Parts], prefix: str, arrays: Arrays) -> Parts:
    return kind(*(arrays[f"{prefix}.{name}"] for name in kind._fields))  # type: ignore[attr-defined]

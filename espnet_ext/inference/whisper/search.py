"""Whisper's beam search, for a batch of clips. It ranks and stops by the rules of transformers' search."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from espnet_ext.errors import ClipError
from espnet_ext.inference.whisper.engine import CrossKV, Engine
from espnet_ext.inference.whisper.repetition import length_without_loop
from espnet_ext.inference.whisper.tree import Node, Tree

# The length bound. Fast Mandarin takes about 10 tokens a second, and scripts spelt byte by byte take more.
_MOST_TOKENS_A_SECOND = 25
_SPARE_TOKENS = 16

# (decoder's output (N, width), logits (N, vocabulary), input tokens so far (N, longest), rows of ``kv`` (N,))
# -> log-probabilities (N, vocabulary). Shorter inputs are padded on the left with the end token.
type Rescore = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class Bias(Protocol):
    """Bonuses to the log-probabilities of tokens, by a state that follows each hypothesis through the beam."""

    def start(self) -> Any: ...

    def bonuses(self, state: Any) -> tuple[float, Mapping[int, float]]:
        """That of every token not listed, the end included, and those of the listed tokens."""

    def advance(self, state: Any, token: int) -> Any: ...


@dataclass(frozen=True)
class Pruning:
    """Keeps the beam narrow where the model is sure, for a caller that reads only the best hypothesis."""

    margin: float = math.inf  # in nats, behind the step's best
    # Of two hypotheses that add the same token after this many of the same, the worse is dropped.
    shared_tokens: int | None = None


NO_PRUNING = Pruning()


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without the start and the end
    log_probs: list[float]  # without bonuses: one for each token, and one for the end
    bonus: float
    score: float  # log-probability and bonus, over a power of the length
    no_speech: float  # the probability that the clip has none
    cut: bool  # ended by the length bound, or cut back to the first copy of a loop

    @property
    def log_prob(self) -> float:
        return sum(self.log_probs)


@dataclass(slots=True)
class _Prefix:
    tokens: tuple[int, ...]
    log_probs: tuple[float, ...]
    total: float  # with bonuses
    state: Any
    parent: "_Prefix | None"
    node: Node
    ending: tuple[float, float] = (0.0, 0.0)  # the end token's log-probability and bonus, once the node has run


type _Option = tuple[
    float, _Prefix, int, float
]  # the new total, a prefix, its next token and that one's log-probability


@dataclass
class _Beam:
    row: int
    start: Sequence[int]
    size: int
    bias: Bias | None
    most_tokens: int
    length_penalty: float
    pruning: Pruning
    live: list[_Prefix]
    no_speech: float = 0.0
    ended: dict[tuple[int, ...], Hypothesis] = field(default_factory=dict)

    def advance(self, options: list[_Option], tree: Tree, end: int) -> None:
        """``options`` are the live prefixes' best continuations."""
        length = len(self.live[0].tokens) + 1
        if length > self.most_tokens or not options:
            for prefix in self.live:
                self._end(prefix, cut=True)
            options = []
        kept: list[_Option] = []
        options = sorted(options, key=lambda option: -option[0])
        for rank, option in enumerate(options):
            total, prefix, token, _ = option
            if total < options[0][0] - self.pruning.margin:
                break
            if token == end:
                if rank < self.size:
                    self._end(prefix, cut=False)
            elif len(kept) < self.size and not any(self._recombines(option, better) for better in kept):
                if (unlooped := length_without_loop((*prefix.tokens, token))) is None:
                    kept.append(option)
                elif rank == 0:
                    self._give_up(prefix, unlooped)
                    return
        best = self.best()
        if kept and len(best) == self.size and kept[0][0] / length**self.length_penalty <= best[-1].score:
            kept = []
        self.live = [
            _Prefix(
                (*prefix.tokens, token),
                (*prefix.log_probs, log_prob),
                total,
                self.bias.advance(prefix.state, token) if self.bias else None,
                prefix,
                tree.add(self.row, [token], prefix.node)[0],
            )
            for total, prefix, token, log_prob in kept
        ]

    def _recombines(self, option: _Option, better: _Option) -> bool:
        shared = self.pruning.shared_tokens
        return (
            shared is not None and option[2] == better[2] and option[1].tokens[-shared:] == better[1].tokens[-shared:]
        )

    def best(self) -> list[Hypothesis]:
        return sorted(self.ended.values(), key=lambda hypothesis: -hypothesis.score)[: self.size]

    def _give_up(self, looping: _Prefix, unlooped: int) -> None:
        """The best prefix loops. Copies cost it almost nothing, so by now the others are mere variants of the loop."""
        first_copy = looping
        while first_copy.parent and len(first_copy.tokens) > unlooped:
            first_copy = first_copy.parent
        # Those that ended within the loop have good scores for the same reason.
        self.ended = {tokens: each for tokens, each in self.ended.items() if not _is_within(tokens, looping, unlooped)}
        self._end(first_copy, cut=True)
        self.live = []

    def _end(self, prefix: _Prefix, cut: bool) -> None:
        log_probs, total = [*prefix.log_probs, prefix.ending[0]], prefix.total + sum(prefix.ending)
        bonus = total - sum(log_probs) if self.bias else 0.0
        score = total / len(log_probs) ** self.length_penalty
        self.ended[prefix.tokens] = Hypothesis(list(prefix.tokens), log_probs, bonus, score, self.no_speech, cut)


def _is_within(tokens: tuple[int, ...], looping: _Prefix, unlooped: int) -> bool:
    """Whether these tokens follow the loop for at least half of its length."""
    halfway = (unlooped + len(looping.tokens)) // 2
    return tokens[:halfway] == looping.tokens[:halfway]


@torch.no_grad()
def search(
    engine: Engine,
    kv: CrossKV | Sequence[CrossKV],
    starts: Sequence[Sequence[int]],
    beam_size: int | Sequence[int] = 5,
    biases: Sequence[Bias | None] | None = None,
    length_penalty: float = 1.0,
    rescore: Rescore | None = None,
    pruning: Pruning = NO_PRUNING,
) -> list[list[Hypothesis]]:
    """For each row of ``kv``, its best hypotheses in order: at least one, and at most its beam size.

    Each row has its own start (``tokens.start``), and may have its own beam size and bias. A beam of 1 is greedy.
    """
    kvs = [kv] if isinstance(kv, CrossKV) else kv
    seconds = [length_s for each in kvs for length_s in each.seconds]
    sizes = [beam_size] * len(seconds) if isinstance(beam_size, int) else beam_size
    if min(sizes) < 1:
        raise ValueError("A beam holds at least one hypothesis.")
    tree, beams, openings = Tree(engine, *kvs), [], []
    for row, (start, size, bias) in enumerate(zip(starts, sizes, biases or [None] * len(seconds), strict=True)):
        nodes = tree.add(row, start)
        openings.append(nodes[start.index(engine.tokens.start_of_transcript)])
        most = math.ceil(_SPARE_TOKENS + _MOST_TOKENS_A_SECOND * seconds[row])
        most = min(most, engine.sizes.text_positions - len(start))
        first = _Prefix((), (), 0.0, bias.start() if bias else None, None, nodes[-1])
        beams.append(_Beam(row, start, size, bias, most, length_penalty, pruning, [first]))
    at_openings, hidden = tree.run([*openings, *(beam.live[0].node for beam in beams)]).chunk(2)
    for beam, probability in zip(beams, _no_speech(engine, at_openings), strict=True):
        beam.no_speech = probability

    banned, banned_at_start = _banned_tokens(engine)
    _step(engine, tree, beams, hidden, banned_at_start, rescore)
    while running := [beam for beam in beams if beam.live]:
        hidden = tree.run([prefix.node for beam in running for prefix in beam.live])
        _step(engine, tree, running, hidden, banned, rescore)
    return [beam.best() for beam in beams]


def _banned_tokens(engine: Engine) -> tuple[torch.Tensor, torch.Tensor]:
    """At every step, and at the first: the model's own lists, and every control token but the end."""
    tokens, vocabulary = engine.tokens, engine.sizes.vocabulary
    banned = [token for token in range(tokens.end + 1, vocabulary) if not tokens.is_text(token)]
    banned += [token for token in tokens.suppressed if token < vocabulary]
    at_start = banned + [token for token in tokens.suppressed_at_start if token < vocabulary]
    return torch.tensor(banned, device=engine.device), torch.tensor(at_start, device=engine.device)


def _step(
    engine: Engine, tree: Tree, beams: list[_Beam], hidden: torch.Tensor, banned: torch.Tensor, rescore: Rescore | None
) -> None:
    end = engine.tokens.end
    live = [(beam, prefix) for beam in beams for prefix in beam.live]
    logits = engine.logits(hidden)
    if rescore:
        inputs = [[*beam.start, *prefix.tokens] for beam, prefix in live]
        longest = max(map(len, inputs))
        history = torch.tensor([[end] * (longest - len(each)) + each for each in inputs], device=engine.device)
        log_probs = rescore(hidden, logits, history, history.new_tensor([beam.row for beam, _ in live]))
    else:
        log_probs = logits.log_softmax(dim=1)

    # The bonus that a prefix's tokens share does not change their order, and is added once they are chosen.
    bonuses = [beam.bias.bonuses(prefix.state) if beam.bias else (0.0, {}) for beam, prefix in live]
    ranked = log_probs.index_fill(1, banned, -torch.inf)
    if any(listed for _, listed in bonuses):
        places = [row * ranked.size(1) + token for row, (_, listed) in enumerate(bonuses) for token in listed]
        extras = [bonus - shared for shared, listed in bonuses for bonus in listed.values()]
        ranked.view(-1).index_add_(0, banned.new_tensor(places), ranked.new_tensor(extras))
    # One more than a beam holds, as one may be the end.
    values, tokens = ranked.topk(min(max(beam.size for beam in beams) + 1, ranked.size(1)))
    own = log_probs.gather(1, tokens).masked_fill_(values.isneginf(), -torch.inf)
    found = torch.cat([tokens.float(), own, log_probs[:, end, None]], dim=1).tolist()  # one copy from the device

    options: dict[int, list[_Option]] = {beam.row: [] for beam in beams}
    for (beam, prefix), (shared, listed), (*best, end_log_prob) in zip(live, bonuses, found, strict=True):
        if math.isnan(end_log_prob):
            raise ClipError("Whisper's output is not a number. Check the clip's samples, or use the precision float32.")
        prefix.ending = end_log_prob, listed.get(end, shared)
        for token, log_prob in zip(map(int, best[: tokens.size(1)]), best[tokens.size(1) :], strict=True):
            if (total := prefix.total + log_prob + listed.get(token, shared)) > -math.inf:
                options[beam.row].append((total, prefix, token, log_prob))
    for beam in beams:
        beam.advance(options[beam.row], tree, end)


def _no_speech(engine: Engine, at_openings: torch.Tensor) -> list[float]:
    return engine.logits(at_openings).softmax(dim=1)[:, engine.tokens.no_speech].tolist()


def _open(engine: Engine, kv: CrossKV) -> torch.Tensor:
    """(rows, width): the decoder's output after the first token of a transcript."""
    tree = Tree(engine, kv)
    return tree.run([tree.add(row, [engine.tokens.start_of_transcript])[0] for row in range(len(kv))])


def no_speech(engine: Engine, kv: CrossKV) -> list[float]:
    """For each row, the probability that nobody speaks."""
    return _no_speech(engine, _open(engine, kv))


def detect_language(engine: Engine, kv: CrossKV) -> list[dict[str, float]]:
    """For each row, the probability of each language's code, likeliest first."""
    languages = engine.tokens.languages
    if not languages:
        return [{"en": 1.0} for _ in range(len(kv))]
    rows = engine.logits(_open(engine, kv))[:, list(languages.values())].softmax(dim=1).tolist()
    return [dict(sorted(zip(languages, row, strict=True), key=lambda pair: -pair[1])) for row in rows]

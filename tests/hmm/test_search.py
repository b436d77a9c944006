from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from espnet_ext.errors import UserError
from espnet_ext.hmm import graph as graph_module
from espnet_ext.hmm.alignment import Path
from espnet_ext.hmm.decoder import _CONFIDENCE_SCALE, Decoder, SearchSettings
from espnet_ext.hmm.graph import compile_graph
from espnet_ext.hmm.lattice import Lattice
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.mpe_passes import expected_accuracy
from espnet_ext.hmm.ngrams import estimate
from espnet_ext.hmm.search import search
from espnet_ext.hmm.settings import LatticeSettings
from espnet_ext.hmm.tree import Tree
from espnet_ext.hmm.word_graph import WordArc, WordGraph
from tests.hmm.state_paths import all_paths, by_state, totals_of
from tests.tiny_hmm import LEXICON, LOOP, PHONES, random_model, states_of

WIDE = 1e6
SCALE, LM_WEIGHT, PENALTY = 0.4, 2.5, 0.7
TEXT = [["a", "be", "a"], ["a", "be", "ka"], ["cab"], ["be", "be"], ["a", "be", "a"]]
# Empty arcs that part and meet again, a node reached at two depths, and a way back to the start.
TANGLE = WordGraph(
    (
        WordArc(0, 3, None, -2.0),
        WordArc(0, 1, None, -0.3),
        WordArc(1, 2, None, -0.2),
        WordArc(2, 3, None, -0.1),
        WordArc(1, 4, "ka", -0.5),
        WordArc(3, 4, "a", -1.0),
        WordArc(3, 4, "be", -0.4),
        WordArc(4, 0, None, -0.6),
        WordArc(4, 5, None, -0.1),
    ),
    {4: -3.0, 5: -0.2},
)
GRAMMARS = {
    "no words": (WordGraph.sentence([]), 10),
    "sentence": (WordGraph.sentence(["be", "a", "cab"]), 19),
    "repeats": (WordGraph.sentence(["a", "a", "be"]), 14),
    "loop": (LOOP, 10),
    "loop of four phones": (LOOP, 12),
    "bigram": (estimate(TEXT, LEXICON.pronunciations, 2).graph(), 10),
    "trigram": (estimate(TEXT, LEXICON.pronunciations, 3).graph(), 9),
    "tangle": (TANGLE, 10),
}
each_grammar = pytest.mark.parametrize("name", GRAMMARS)


@cache
def case(name):
    grammar, steps = GRAMMARS[name]
    model = random_model(list(GRAMMARS).index(name), contexts=True)
    graph = compile_graph(grammar, LEXICON, model.tree)
    paths = all_paths(grammar, model.tree, model.stays, steps, LM_WEIGHT, PENALTY)
    return model, graph, graph.weights(model.stays, LM_WEIGHT, PENALTY), paths


def random_scores(name, seed=0, spread=2.0):
    return np.random.default_rng(seed).normal(0, spread, (GRAMMARS[name][1], case(name)[0].tree.state_count))


def lattice_of(graph, weights, scores, beam=WIDE):
    return Lattice.of(search(graph, weights, scores, WIDE), graph, weights, scores, beam)


def timed(path):
    return tuple((text, round(100 * start), round(100 * end)) for text, start, end in path.words())


@each_grammar
def test_forward_backward_equals_enumeration(name):
    _, graph, weights, paths = case(name)
    scores = random_scores(name)
    totals, lattice = totals_of(paths, scores), lattice_of(graph, weights, scores)
    assert np.exp(lattice.expect(weights, scores, scale=0.0).log_total) == pytest.approx(len(paths))
    for scale in (1.0, 0.05):
        found = lattice.expect(weights, scores, scale)
        assert found.log_total == pytest.approx(logsumexp(scale * totals), abs=1e-9)
        wanted = by_state(paths, softmax(scale * totals), scores.shape)
        np.testing.assert_allclose(lattice.by_state(found.posteriors, scores.shape), wanted, atol=1e-9)


@each_grammar
def test_viterbi_equals_enumeration(name):
    _, graph, weights, paths = case(name)
    for seed in range(8):
        scores = random_scores(name, seed, spread=8.0)
        totals, trellis = totals_of(paths, scores), search(graph, weights, scores, WIDE)
        path = Path(graph, trellis.best_arcs())
        assert trellis.scores[trellis.end] == pytest.approx(totals.max())
        best = [paths[each] for each in np.flatnonzero(totals > totals.max() - 1e-9)]
        assert (timed(path), path.states().tolist()) in [(each.words, each.states.tolist()) for each in best]
        assert path.texts() == [word for word, *_ in timed(path)]


@each_grammar
def test_the_nbest_list_equals_enumeration(name):
    model, graph, _, paths = case(name)
    scores, best = random_scores(name), {}
    for total, path in sorted(zip(totals_of(paths, scores), paths, strict=True), key=lambda pair: -pair[0]):
        best.setdefault(tuple(word for word, *_ in path.words), (total, path.states))
    decoder = Decoder(model, graph, SearchSettings(lm_weight=LM_WEIGHT, penalty=PENALTY, beam=WIDE))
    found = decoder.decode(scores, 6, confidences=False)[0]
    assert len({tuple(path.texts()) for path in found}) == min(6, len(best))
    for path, (rank_total, _) in zip(found, best.values(), strict=False):
        (total, parts), (own_total, states) = decoder.scores_of(path, scores), best[tuple(path.texts())]
        assert (total, total) == pytest.approx((rank_total, own_total))
        assert parts["length"] == len(path.texts())
        moves = np.append(states[1:] != states[:-1], True)
        transitions = np.log(np.where(moves, 1 - model.stays[states], model.stays[states])).sum()
        assert parts["acoustic"] == pytest.approx(scores[np.arange(len(states)), states].sum() + transitions)


@each_grammar
@pytest.mark.parametrize("boost", [0.0, 0.3])
def test_expected_accuracy_equals_enumeration(name, boost):
    model, graph, _, paths = case(name)
    scores = random_scores(name)
    phones = model.tree.phone_of[paths[len(paths) // 2].states]
    right = np.array([(model.tree.phone_of[path.states] == phones).sum() for path in paths])
    posteriors = softmax(SCALE * totals_of(paths, scores) - boost * right)
    settings = LatticeSettings(scale=SCALE, boost=boost, beam=WIDE, penalty=PENALTY * SCALE)
    accuracy, derivatives = expected_accuracy(graph, model, scores, phones, settings)
    assert accuracy == pytest.approx(posteriors @ right)
    np.testing.assert_allclose(derivatives, by_state(paths, posteriors * (right - accuracy), scores.shape), atol=1e-9)


def walks(lattice, log_weights):
    """The log weight and the links of each of a lattice's paths."""
    found = defaultdict(list, {0: [(0.0, ())]})
    for link, (source, target) in enumerate(zip(lattice.sources, lattice.targets, strict=True)):
        found[target] += [(total + log_weights[link], (*links, link)) for total, links in found[source]]
    return found[lattice.targets[-1]]


@pytest.mark.parametrize("name", ["repeats", "loop", "bigram", "tangle"])
@pytest.mark.parametrize("beam", [0.0, 4.0, 9.0])
def test_a_lattice_has_the_links_of_the_paths_within_its_beam_and_no_others(name, beam):
    _, graph, weights, paths = case(name)
    scores = random_scores(name)
    totals, lattice = totals_of(paths, scores), lattice_of(graph, weights, scores, beam)
    lowest = totals.max() - beam - 1e-9
    heard = np.where(lattice.states >= 0, scores[lattice.frames, lattice.states], 0)
    # Links of different paths may also join into one that is outside the beam.
    within = [(total, links) for total, links in walks(lattice, weights[lattice.arcs] + heard) if total >= lowest]
    assert sorted(total for total, _ in within) == pytest.approx(sorted(totals[totals >= lowest]))
    assert {link for _, links in within for link in links} == set(range(len(lattice.arcs)))
    assert 0 < len(within) < len(paths)


def test_a_confidence_is_the_posterior_of_the_word():
    grammar = WordGraph(tuple(WordArc(0, 1, word, -1.0) for word in ("a", "be", "ka")), {1: 0.0})
    model = random_model(contexts=True)
    scores = np.random.default_rng(0).normal(0, 2, (10, model.tree.state_count))
    settings = SearchSettings(audio_weight=0.5, lm_weight=LM_WEIGHT, penalty=PENALTY, beam=WIDE, most_tokens=5000)
    decoder = Decoder(model, compile_graph(grammar, LEXICON, model.tree), settings)
    (path,), confidences = decoder.decode(scores, 1, confidences=True)
    paths = all_paths(grammar, model.tree, model.stays, 10, LM_WEIGHT, PENALTY)
    same = [each.words[0][0] == path.texts()[0] for each in paths]
    assert confidences == pytest.approx([softmax(_CONFIDENCE_SCALE * totals_of(paths, scores)) @ same])


def favouring(states, state_count, margin=30.0):
    return np.where(np.array(states)[:, None] == np.arange(state_count), 0, -margin)


def test_a_path_gives_its_phones_in_context():
    model, graph, weights, _ = case("loop")
    phones = ["sil", "a", "a", "c", "a", "b", "sil", "sil", "b", "c"]
    states = np.repeat(states_of(model.tree, phones), 2)
    path = Path(graph, search(graph, weights, favouring(states, model.tree.state_count), 100).best_arcs())
    assert timed(path) == (("a", 6, 12), ("a", 12, 18), ("cab", 18, 36), ("be", 48, 60))
    triphones = ["000", "011", "113", "131", "312", "120", "000", "000", "023", "230"]
    wanted = [[*map(int, each), position] for each in triphones for position in (0, 0, 1, 1, 2, 2)]
    assert path.contexts(model.tree).tolist() == wanted
    assert model.tree.tie(path.contexts(model.tree)).tolist() == states.tolist()


@pytest.mark.parametrize(("beam", "most_tokens"), [(40.0, 5000), (WIDE, 12)])
def test_pruning_keeps_a_clear_path_through_a_long_utterance(beam, most_tokens):
    model, graph, weights, _ = case("bigram")
    states = np.repeat(states_of(model.tree, ["c", "a", "b", "sil", "a"] * 40), 2)
    scores = favouring(states, model.tree.state_count)
    pruned, whole = search(graph, weights, scores, beam, most_tokens), search(graph, weights, scores, WIDE)
    assert Path(graph, pruned.best_arcs()).texts() == ["cab", "a"] * 40
    assert pruned.scores[pruned.end] == pytest.approx(whole.scores[whole.end])
    assert len(pruned.nodes) < len(whole.nodes) / 2


def test_a_pruned_token_does_not_take_the_others_with_it():
    """As at a click, which one hopeless state fits far better than the rest."""
    tree = Tree.monophones(PHONES)
    graph = compile_graph(LOOP, LEXICON, tree)
    scores = favouring(np.repeat(states_of(tree, ["a"]), 2), tree.state_count, margin=500.0)
    scores[1, states_of(tree, ["c"])[0]] = 700
    weights = graph.weights(np.full(tree.state_count, 0.5))
    assert Path(graph, search(graph, weights, scores, 10.0).best_arcs()).texts() == ["a"]


def test_the_beam_widens_until_a_path_ends():
    tree = Tree.monophones(PHONES)
    graph = compile_graph(WordGraph.sentence(["cab"]), LEXICON, tree)
    scores = favouring([0] * 9, tree.state_count, margin=3.0)
    trellis = search(graph, graph.weights(np.full(tree.state_count, 0.5)), scores, 5.0)
    assert Path(graph, trellis.best_arcs()).states().tolist() == states_of(tree, "cab")


@pytest.mark.parametrize("steps", [0, 1, 2, 8])
@pytest.mark.parametrize("grammar", [LOOP, WordGraph.sentence(["cab"])], ids=["loop", "sentence"])
def test_too_few_steps_decode_safely(grammar, steps):
    model = random_model()
    settings = SearchSettings(audio_weight=0.5, lm_weight=1, penalty=0, beam=100, most_tokens=5000)
    decoder = Decoder(model, compile_graph(grammar, LEXICON, model.tree), settings)
    (path,), confidences = decoder.decode(np.zeros((steps, model.tree.state_count), np.float32), 1, confidences=True)
    assert len(path.states()) == steps
    assert len(confidences) == len(path.words()) == len(path.texts())
    assert all(0 <= each <= 1 for each in confidences)


def test_what_cannot_be_compiled_is_named(monkeypatch):
    tree = Tree.monophones(PHONES)
    with pytest.raises(UserError, match="zoo has the phone z"):
        compile_graph(WordGraph.loop(["zoo"]), Lexicon({"zoo": (("z", "a"),)}), tree)
    with pytest.raises(UserError, match="lexicon lacks.*zoo"):
        compile_graph(WordGraph.sentence(["a", "zoo"]), LEXICON, tree)
    monkeypatch.setattr(graph_module, "MOST_ARCS", 50)
    with pytest.raises(UserError, match="more than 50 arcs"):
        compile_graph(LOOP, LEXICON, tree)

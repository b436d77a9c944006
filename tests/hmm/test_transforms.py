import numpy as np
import pytest
from scipy.stats import norm

from espnet_ext.hmm.adaptation import FirstPass, adapt
from espnet_ext.hmm.decoder import stream_scores
from espnet_ext.hmm.features import STREAMS, Observed
from espnet_ext.hmm.graph import compile_graph
from espnet_ext.hmm.mixtures import Mixtures, Shares, StateWeights
from espnet_ext.hmm.search import search
from espnet_ext.hmm.transforms import RowSums, apply_affine, fmllr, full_transform, lda
from espnet_ext.hmm.word_graph import WordGraph
from tests.tiny_hmm import LEXICON, SIZE, draw, examples_of, random_mixtures, random_model

TRANSFORMS = {
    "audio": np.array([[1.2, 0.2, 0.0, 0.5], [-0.2, 0.9, 0.1, -0.4], [0.1, 0.0, 0.8, 0.2]]),
    "video": np.array([[0.8, 0.0, -0.2, -0.6], [0.1, 1.1, 0.0, 0.0], [0.0, 0.3, 1.2, 0.3]]),
}
IDENTITY = np.eye(SIZE, SIZE + 1)


def undone(features, transform):
    """What ``transform`` turns into these features."""
    return np.linalg.solve(transform[:, :-1], (features - transform[:, -1]).T).T


def sample(frames, size=SIZE):
    random = np.random.default_rng(0)
    mixtures, states = random_mixtures(random, 12, 1, spread=3, size=size), random.integers(12, size=frames)
    return mixtures, draw(mixtures, states, random), Shares(*StateWeights.of_path(states))


def test_lda_finds_the_direction_that_tells_classes_apart():
    random = np.random.default_rng(0)
    classes = np.append(random.integers(2, size=4000), 7)  # the last has one member
    mixing = np.array([[1, 0.9, 0], [0, 0.4, 0], [0, 0, 300]])
    rows = random.normal(size=(len(classes), 3)) @ mixing + np.outer(classes == 1, [2, 0, 0])
    projection = lda(np.column_stack([rows, np.zeros(len(rows))]), classes, 2, 1e-4)
    assert projection.shape == (4, 2)
    fisher = np.linalg.solve(mixing.T @ mixing, [2, 0, 0])
    assert abs(np.corrcoef(rows @ projection[:3, 0], rows @ fisher)[0, 1]) > 0.999
    assert (rows @ projection[:3, 0])[classes == 0].var() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("shrinkage", [1e-4, 0.1])
def test_lda_prefers_a_weak_clue_to_a_direction_that_hardly_varies(shrinkage):
    random = np.random.default_rng(0)
    classes = random.integers(4, size=4000)
    strong, weak, idle = random.normal([3, 0.6, 0] * np.column_stack([classes // 2, classes % 2, classes])).T
    rows = np.column_stack([strong, weak, idle, idle + random.normal(0, 1e-3, 4000), np.full(4000, 5.0)])
    projection = lda(rows, classes, 2, shrinkage)
    assert abs(np.corrcoef(rows @ projection[:, 1], weak)[0, 1]) > 0.95
    assert not projection[-1].any()


@pytest.mark.parametrize("kind", ["mllt", "fmllr"])
def test_each_sweep_raises_the_likelihood_by_as_much_as_the_objective(kind):
    mixtures, features, shares = sample(500)
    features = undone(features, TRANSFORMS["audio"])
    sums = getattr(RowSums, f"for_{kind}")(features, shares, mixtures)
    means, deviations = mixtures.means[shares.gaussians], np.sqrt(mixtures.variances[shares.gaussians])

    def log_likelihood(transform):
        offsets = (features - means) @ transform.T if kind == "mllt" else apply_affine(features, transform) - means
        return norm(0, deviations).logpdf(offsets).sum() + 500 * np.log(abs(np.linalg.det(transform[:, :SIZE])))

    transforms = [full_transform(sums, sweeps) for sweeps in (0, 1, 2, 3, 500)]
    gains = np.diff([log_likelihood(each) for each in transforms])
    assert (gains > 0).all()
    np.testing.assert_allclose(np.diff([sums.objective(each) for each in transforms]), gains, atol=1e-7)
    best = transforms[-1]
    for nudge in np.random.default_rng(1).normal(0, 1e-3, (10, *best.shape)):
        assert log_likelihood(best + nudge) < log_likelihood(best)


def test_mllt_recovers_a_known_turn():
    random, turn = np.random.default_rng(0), TRANSFORMS["audio"][:, :SIZE]
    variances, states = random.uniform(0.1, 4, (12, SIZE)), random.integers(12, size=20_000)
    features = np.linalg.solve(turn, random.normal(0, np.sqrt(variances[states])).T).T
    sums = RowSums.for_mllt(features, Shares(*StateWeights.of_path(states)), Mixtures.single(0 * variances, variances))
    np.testing.assert_allclose(full_transform(sums), turn, atol=0.03)


def test_fmllr_recovers_a_known_transform():
    mixtures, features, shares = sample(5000)
    sums = RowSums.for_fmllr(undone(features, TRANSFORMS["audio"]), shares, mixtures)
    np.testing.assert_allclose(fmllr(sums), TRANSFORMS["audio"], atol=0.05)


def test_fmllr_is_diagonal_with_little_speech_and_the_identity_with_less():
    known = np.column_stack([np.diag(np.linspace(0.7, 1.4, 20)), np.linspace(-1, 1, 20)])
    mixtures, features, shares = sample(400, size=20)
    found = fmllr(RowSums.for_fmllr(undone(features, known), shares, mixtures))
    np.testing.assert_allclose(found, known, atol=0.2)
    assert not found[known == 0].any()
    mixtures, features, shares = sample(30, size=20)
    assert (fmllr(RowSums.for_fmllr(undone(features, known), shares, mixtures)) == np.eye(20, 21)).all()


@pytest.mark.parametrize(("frames", "size"), [(300, 20), (1000, SIZE)])
@pytest.mark.parametrize("value", [0.0, 2.5])
def test_constant_features_are_left_as_they_are(frames, size, value):
    mixtures, features, shares = sample(frames, size)
    found = fmllr(RowSums.for_fmllr(np.full_like(features, value), shares, mixtures))
    assert (found == np.eye(size, size + 1)).all()


def changed_speech(model, count):
    return [
        FirstPass(
            {name: Observed(undone(values, TRANSFORMS[name]), present) for name, (values, present) in streams.items()},
            compile_graph(WordGraph.sentence(words), LEXICON, model.tree),
        )
        for _, streams, words, _ in examples_of(model, count)
    ]


def test_adaptation_never_lowers_the_likelihood_and_recovers_both_transforms():
    model = random_model(spread=2)
    speech = changed_speech(model, 70)

    def log_likelihood(transforms):
        total, volumes = 0, [np.linalg.slogdet(transforms[stream][:, :SIZE])[1] for stream in STREAMS]
        for observations, graph in speech:
            own = stream_scores(model, observations, after=transforms)
            scores = 0.7 * (own["audio"] + volumes[0]) + 0.3 * (own["video"] + volumes[1])
            trellis = search(graph, graph.weights(model.stays), scores, 1e6)
            total += trellis.scores[trellis.end]
        return total

    history = [dict.fromkeys(STREAMS, IDENTITY)]
    for _ in range(4):
        history.append(adapt(model, iter(speech), 0.7, 1.0, history[-1]))
    assert (np.diff([log_likelihood(each) for each in history]) > 0).all()
    for stream in STREAMS:
        np.testing.assert_allclose(history[-1][stream], TRANSFORMS[stream], atol=0.08)


def test_too_little_adaptation_data_changes_nothing():
    model = random_model(spread=2)
    (heard,) = changed_speech(model, 1)
    cut = {stream: Observed(values[:2], present[:2]) for stream, (values, present) in heard.observations.items()}
    for speech in ([], [heard._replace(observations={})], [heard._replace(observations=cut)], [heard]):
        for silence_weight in (0.0, 1.0):
            assert all((each == IDENTITY).all() for each in adapt(model, speech, 0.7, silence_weight).values())

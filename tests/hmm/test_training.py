from dataclasses import replace

import numpy as np
import pytest

from espnet_ext.errors import UserError
from espnet_ext.hmm import ml_passes, ml_training, mpe_passes
from espnet_ext.hmm.alignment import force
from espnet_ext.hmm.corpus import Example, add_up
from espnet_ext.hmm.decoder import Decoder, SearchSettings, stream_scores
from espnet_ext.hmm.features import STREAMS, Observed, step_count
from espnet_ext.hmm.graph import compile_graph
from espnet_ext.hmm.lexicon import Lexicon
from espnet_ext.hmm.ml_training import maximise, train_ml
from espnet_ext.hmm.mpe_training import align_references, train_fmpe, train_mpe
from espnet_ext.hmm.reliability import LabelledSteps, WeightEstimator, have_both
from espnet_ext.hmm.storage import read_arrays, read_model, write_model
from espnet_ext.hmm.word_graph import WordGraph
from tests.hmm.state_paths import all_paths, by_state, totals_of
from tests.tiny_hmm import (
    LEXICON,
    LOOP,
    PHONES,
    SIZE,
    corpus_of,
    examples_of,
    random_model,
    speak,
    train_settings,
    with_gap,
    with_gaps,
)

SETTINGS = train_settings()
WIDTHS = dict.fromkeys(STREAMS, SIZE)
VOCABULARY = ["be", "cab", "a"]


def truth():
    """Its silence is quiet, as a flat start expects."""
    model = random_model(most_gaussians=1, spread=3)
    for own in model.streams.values():
        own.mixtures.means[:, 0] = np.abs(own.mixtures.means[:, 0])
        own.mixtures.means[:3] = [-8, 0, 0]
    return model


def speech(count, seed=0):
    return examples_of(truth(), count, seed, VOCABULARY, np.float32)


def decoder_of(model, weight, estimator=None, grammar=LOOP):
    settings = SearchSettings(audio_weight=weight, lm_weight=2, penalty=0, beam=200, most_tokens=5000)
    return Decoder(model, compile_graph(grammar, LEXICON, model.tree), settings, estimator)


def joint(decoder, observations):
    return decoder.joint(observations, stream_scores(decoder.model, observations))


def share_right(model, weight):
    decoder = decoder_of(model, weight, grammar=WordGraph.loop(VOCABULARY))
    return np.mean([decoder.best(joint(decoder, heard)).texts() == list(words) for _, heard, words, _ in speech(30, 1)])


def cut(observations, steps):
    return {stream: Observed(values[:steps], present[:steps]) for stream, (values, present) in observations.items()}


def test_the_e_step_equals_enumeration():
    model = random_model(contexts=True)
    observations = with_gap(cut(examples_of(model, 1)[0].observations, 11), 3, 6)
    (shard,) = corpus_of([Example("clip", observations, ("be", "a"))]).shards
    sums = ml_passes.expectations(shard, model, 0.7, 1e5, lattice_beam=1e5)
    own, video = stream_scores(model, observations), 0.3 * observations["video"].present[:, None]
    scores = (1 - video) * own["audio"] + video * own["video"]
    paths = all_paths(WordGraph.sentence(["be", "a"]), model.tree, model.stays, 11)
    likelihoods = np.exp(totals_of(paths, scores))
    posteriors = likelihoods / likelihoods.sum()
    occupancies = by_state(paths, posteriors, scores.shape)
    entered = [np.bincount(path.states[np.diff(path.states, prepend=-1) != 0], None, len(scores.T)) for path in paths]
    assert sums["log_likelihood"] == pytest.approx(np.log(likelihoods.sum()))
    np.testing.assert_allclose(sums["steps"], occupancies.sum(axis=0), atol=1e-9)
    np.testing.assert_allclose(sums["visits"], posteriors @ entered, atol=1e-9)
    for stream, weights in (("audio", (1 - video) / 0.7), ("video", video / 0.3)):
        found = np.add.reduceat(sums[f"{stream}.sums"], model.streams[stream].mixtures.first[:-1])
        np.testing.assert_allclose(found, (occupancies * weights).T @ observations[stream].values, atol=2e-3)


@pytest.mark.parametrize("gaps", [False, True], ids=["whole", "gaps"])
@pytest.mark.parametrize("turns", [(), (1, 2, 5, 6, 9)], ids=["em", "mllt"])
def test_the_likelihood_never_falls(gaps, turns):
    examples = examples_of(random_model(1), 20)
    examples = with_gaps(examples) if gaps else examples
    corpus, model, history = corpus_of(examples), random_model(2), []
    for iteration in range(14):
        found = corpus.map(ml_passes.expectations, model, audio_weight=0.7, beam=1e5, mllt=iteration in turns)
        sums = add_up(found)
        volume = sum(
            exponent.sum() * np.linalg.slogdet(model.streams[stream].projection)[1]
            for example in examples
            for stream, exponent in model.exponents(example.observations, 0.7).items()
        )
        history.append(sums["log_likelihood"] + volume)
        model = maximise(model, sums, SETTINGS)
    assert (np.diff(history) > 0).all()
    assert all((own.projection != np.eye(SIZE)).any() == bool(turns) for own in model.streams.values())


@pytest.mark.parametrize(("stream", "weight"), [("audio", 1.0), ("video", 0.0)])
def test_all_the_weight_on_one_stream_gives_that_streams_model(stream, weight):
    model = random_model()
    alone, examples = replace(model, streams={stream: model.streams[stream]}), examples_of(model, 3)
    for _, observations, *_ in examples:
        wanted = model.streams[stream].mixtures.log_likelihoods(observations[stream].values)
        np.testing.assert_array_equal(joint(decoder_of(model, weight), observations), wanted)
        np.testing.assert_array_equal(joint(decoder_of(alone, 0.6), observations), wanted)
        np.testing.assert_array_equal(joint(decoder_of(model, 0.6), {stream: observations[stream]}), wanted)
        assert joint(decoder_of(model, 1 - weight), {stream: observations[stream]}) is None
    (shard,) = corpus_of(examples).shards
    both = ml_passes.expectations(shard, model, weight, 200)
    for name, value in ml_passes.expectations(shard, alone, 0.6, 200).items():
        np.testing.assert_allclose(both[name], value)


def test_forced_alignment_finds_the_true_states_or_nothing():
    model = random_model(spread=8, contexts=True)
    observations, states = speak(model, ["cab", "a", "be"], np.random.default_rng(0))
    assert force(model, LEXICON, ["cab", "a", "be"], observations, 0.7).states().tolist() == states.tolist()
    silence = force(model, LEXICON, [], observations, 0.7)
    assert silence.words() == [] and not model.tree.phone_of[silence.states()].any()
    assert force(model, LEXICON, ["cab"], cut(observations, 9), 0.7).words() == [("cab", 0, 0.09)]
    assert force(model, LEXICON, ["cab"], cut(observations, 8), 0.7) is None
    assert force(model, LEXICON, ["cab"], {}, 0.7) is None


def train_all(corpus, phones=PHONES):
    ml = train_ml(corpus, phones, WIDTHS, SETTINGS)
    align_references(corpus, ml, SETTINGS)
    return [ml, *(list(train(corpus, ml, "joint", SETTINGS))[-1] for train in (train_mpe, train_fmpe))]


def test_training_learns_words_from_either_stream():
    for model in train_all(corpus_of(with_gaps(speech(60)))):
        assert model.tree.state_count == 16
        assert all(16 < len(own.mixtures.weights) <= 30 for own in model.streams.values())
        assert min(share_right(model, weight) for weight in (1.0, 0.7, 0.0)) >= 0.9


def with_noisy_copy(example, random):
    """Its sound is as quiet as ever in the words, and as loud as a phone in the pauses."""
    values, present = example.observations["audio"]
    babble = truth().streams["audio"].mixtures.means[random.integers(3, 12, len(values) // 3 + 1)].repeat(3, axis=0)
    noisy = np.where(values[:, :1] < -4, babble[: len(values)] + random.normal(0, 1.5, values.shape), values)
    return example._replace(copies=({"audio": Observed(noisy.astype(np.float32), present)},))


def test_a_copy_is_counted_with_the_clean_clips_posteriors():
    model, (example,) = random_model(most_gaussians=1), examples_of(random_model(), 1)
    values, present = example.observations["audio"]
    copied = example._replace(copies=({"audio": Observed(values + 50, present)},))
    clean, both = (ml_passes.expectations(corpus_of([each]).shards[0], model, 0.7, 200) for each in (example, copied))
    counts = clean["audio.counts"]
    np.testing.assert_allclose(both["audio.counts"], 2 * counts)
    np.testing.assert_allclose(both["audio.sums"], 2 * clean["audio.sums"] + 50 * counts[:, None])
    assert all(np.array_equal(both[name], clean[name]) for name in clean if not name.startswith("audio"))


@pytest.mark.parametrize(("streams", "weight", "times"), [(["audio"], 1, 2), (["video"], 0, 1), (["video"], 0.7, 2)])
def test_mpe_makes_lattices_of_the_copies_that_its_objective_can_tell_apart(streams, weight, times):
    examples = [with_noisy_copy(each, np.random.default_rng(0)) for each in speech(3)]
    (shard,) = corpus_of(examples).shards
    ml_passes.align(shard, truth(), 0.7, 200)
    sums = mpe_passes.discriminate(shard, truth(), streams, weight, {})
    assert sums["steps"] == times * sum(step_count(each.observations) for each in examples)


def test_noisy_copies_keep_noise_in_pauses_from_being_words():
    random = np.random.default_rng(0)
    tests = [list(with_noisy_copy(each, random).versions(STREAMS))[1] for each in speech(30, 1)]
    inserted = []
    for examples in (speech(60), [with_noisy_copy(each, random) for each in speech(60)]):
        model = train_ml(corpus_of(examples), PHONES, WIDTHS, SETTINGS)
        decoder = decoder_of(model, 0.7, grammar=WordGraph.loop(VOCABULARY))
        found = (decoder.best(joint(decoder, each.observations)).texts() for each in tests)
        inserted.append(sum(len(words) > len(each.words) for words, each in zip(found, tests, strict=True)))
    assert inserted[0] >= 10 and inserted[1] <= 1


def test_shards_do_not_change_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(ml_training, "_LDA_STEPS", 500)  # so that LDA takes a sample, as from a real corpus
    examples = with_gaps(examples_of(truth(), 30))
    several = corpus_of(examples, shards=4)
    several.shards.extend(corpus_of([]).shards)
    for pair in zip(train_all(corpus_of(examples)), train_all(several), strict=True):
        stored = []
        for model in pair:
            write_model(tmp_path / "model", model)
            stored.append(read_arrays(tmp_path / "model")[0])
        for name, value in stored[0].items():
            np.testing.assert_allclose(stored[1][name], value, atol=1e-4, err_msg=name)


def test_awkward_examples_leave_a_sound_model(tmp_path):
    examples = speech(40)
    for _, observations, *_ in examples:
        observations["video"].values[:, 2] = 0
    heard = examples[0].observations
    examples += [
        Example("too short", cut(heard, 4), ("cab", "cab")),
        Example("no words", cut(heard, 6), ()),
        Example("no steps", {}, ("a",)),
        Example("one step", cut(heard, 1), ()),
    ]
    lexicon = Lexicon(LEXICON.pronunciations | {"zoo": (("z", "a"),)})  # no example has a "z"
    for model in train_all(corpus_of(examples, 2, lexicon), lexicon.phones):
        write_model(tmp_path / "model", model)
        model = read_model(tmp_path / "model")  # which refuses NaN, and variances of zero
        assert share_right(model, 0.7) >= 0.9
        assert force(model, lexicon, ["zoo"], heard, 0.7).texts() == ["zoo"]


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("value", [0.0, 1.5])
def test_a_constant_stream_is_refused(stream, value):
    examples = speech(6)
    for _, observations, *_ in examples:
        observations[stream].values[:] = value
    with pytest.raises(UserError, match=f"have {stream} that changes"):
        train_ml(corpus_of(examples), PHONES, WIDTHS, SETTINGS)


def test_a_corpus_that_cannot_train_is_refused():
    short = [each._replace(observations=cut(each.observations, 2)) for each in speech(3)]
    for examples in ([], short):
        with pytest.raises(UserError, match="No training clip could be aligned"):
            train_ml(corpus_of(examples), PHONES, WIDTHS, SETTINGS)
    blind = [each._replace(observations={"audio": each.observations["audio"]}) for each in speech(3)]
    with pytest.raises(UserError, match="have video"):
        train_ml(corpus_of(blind), PHONES, WIDTHS, SETTINGS)


def test_the_estimator_moves_weight_off_a_damaged_stream():
    model, random = random_model(spread=2), np.random.default_rng(0)

    def heard(damaged, span=slice(None)):
        observations, states = speak(model, random.choice(VOCABULARY, 16), random)
        if damaged:
            values = observations[damaged].values
            values[span] = random.normal(0, 4, values[span].shape)
        return observations, states

    lessons = []
    for damaged in (None, *STREAMS):
        for span in (slice(None), slice(100), slice(100, None)):
            observations, states = heard(damaged, span)
            lessons.append(LabelledSteps.of(stream_scores(model, observations), have_both(observations), states, 1))
    estimator = WeightEstimator.fit(lessons)
    for damaged, other in (STREAMS, STREAMS[::-1]):
        observations, states = heard(damaged, slice(100))
        exponents = estimator.exponents(stream_scores(model, observations), observations)
        share = exponents[damaged] / (exponents[damaged] + exponents[other])
        assert share[:100].mean() < 0.2 and share[130:].mean() > 0.35
        right = [
            (joint(decoder_of(model, weight, estimator), observations).argmax(axis=1) == states).mean()
            for weight in ("dynamic", 0.5)
        ]
        assert right[0] > right[1] + 0.05

    tilted = estimator.exponents(stream_scores(model, observations), observations, audio_odds=4)
    assert tilted["audio"] / tilted["video"] == pytest.approx(4 * exponents["audio"] / exponents["video"])
    assert sum(tilted.values()) == pytest.approx(sum(exponents.values()))

    observations = with_gap(observations, 0, step_count(observations) - 1)
    exponents = estimator.exponents(stream_scores(model, observations), observations)
    assert (exponents["audio"][:-1] == 1).all() and not exponents["video"][:-1].any()
    assert np.isfinite(list(exponents.values())).all()
    assert joint(decoder_of(model, "dynamic", estimator), {}) is None

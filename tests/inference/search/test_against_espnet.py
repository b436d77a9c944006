from functools import cache

import pytest
import torch
from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
from espnet2.legacy.nets.scorer_interface import BatchScorerInterface, ScorerInterface
from espnet2.legacy.nets.scorers.ctc import CTCPrefixScorer
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet_ext.errors import UserError
from espnet_ext.inference.search.joint import Search
from espnet_ext.inference.search.transformer import PreparedTransformer
from espnet_ext.inference.settings import SearchSettings
from espnet_ext.tasks.lm import TokenLMTask
from espnet_ext.text.tokens import TokenSettings, learn_tokens
from tests import tiny
from tests.inference.search.stock import FallingCtcScorer, stock_search

TOKENS = learn_tokens(["abcdefghijklmnopq"], TokenSettings())
DECODER = {"attention_heads": 2, "linear_units": 32, "num_blocks": 2}
LM = tiny.LM_CONFIG["lm_conf"] | {"layer": 2}
SEARCH = SearchSettings(beam_size=6, ctc_weight=0.4, lm_weight=0.5)


def build(decoder="transformer", **decoder_conf):
    """With outputs as peaked as a trained model's, and an end that is likely enough to be found."""
    model = tiny.build(tokens=TOKENS, decoder=decoder, decoder_conf=DECODER | decoder_conf)
    with torch.no_grad():
        model.ctc.ctc_lo.bias[model.blank_id] += 4
        model.decoder.output_layer.weight *= 3
    return model


def build_lm(**changes):
    return tiny.build(TokenLMTask, TOKENS, **({"lm_conf": LM} | changes)).lm


@cache
def usual_search():
    return Search(build(), build_lm())


def encoded(lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [3 * torch.randn(frames, 16, generator=generator) for frames in lengths]


def assert_same(search, batch, chosen, added=None):
    """Every finished hypothesis, in order."""
    found = search(batch, chosen)
    for frames, ours in zip(batch, found, strict=True):
        theirs = stock_search(search.model, search.lm, frames, chosen, added)
        assert [each.tokens for each in ours] == [tokens for tokens, _ in theirs]
        assert [each.score for each in ours] == pytest.approx([score for _, score in theirs], abs=1e-3)
    return found


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    lengths=st.lists(st.integers(1, 30), min_size=1, max_size=4),
    seed=st.integers(0, 1000),
    chosen=st.builds(
        SearchSettings,
        beam_size=st.sampled_from([1, 2, 5, 12, 30]),  # the last is wider than the vocabulary
        ctc_weight=st.sampled_from([0.3, 0.0, 0.5, 1.0]),
        lm_weight=st.sampled_from([0.4, 0.0, 1.0]),
        penalty=st.sampled_from([0.0, 1.5, -0.5]),
        maxlenratio=st.sampled_from([0.0, 0.0, 0.5, 1.0, -4.0]),
        minlenratio=st.sampled_from([0.0, 0.0, 0.1]),
        normalize_length=st.booleans(),
        greedy_ctc=st.just(False),
        most_endings=st.none(),
        fast=st.just(False),
        fast_margin=st.just(1.0),
    ),
)
def test_the_search_is_espnets(lengths, seed, chosen):
    assert_same(usual_search(), encoded(lengths, seed), chosen)


def test_a_search_in_which_nothing_is_long_enough_is_repeated():
    chosen = SEARCH.model_copy(update={"minlenratio": 0.5, "maxlenratio": -5})
    assert all(assert_same(usual_search(), encoded([30, 6, 20]), chosen))


def test_a_long_clip_keeps_its_precision():
    assert_same(usual_search(), encoded([400]), SEARCH.model_copy(update={"maxlenratio": -60}))


def test_layers_large_enough_to_be_packed():
    lm = build_lm(lm_conf=LM | {"att_unit": 256, "unit": 256, "layer": 1})
    assert_same(Search(usual_search().model, lm), encoded([9, 14]), SEARCH)


@pytest.mark.parametrize(
    ("conf", "cached"),
    [
        ({}, True),
        ({"decoder": "av_hubert"}, True),
        ({"normalize_before": False}, False),
        ({"concat_after": True}, False),
        ({"qk_norm": True}, False),
    ],
)
def test_every_kind_of_decoder(conf, cached):
    model = build(**conf)
    assert (PreparedTransformer.of(model.decoder, "float32") is not None) == cached
    assert_same(Search(model, build_lm()), encoded([7, 18, 11]), SEARCH)


@pytest.mark.parametrize(
    "config", [{"lm_conf": LM | {"pos_enc": None}}, {"lm": "seq_rnn", "lm_conf": {"unit": 8, "nlayers": 2}}]
)
def test_every_kind_of_lm(config):
    assert_same(Search(usual_search().model, build_lm(**config)), encoded([7, 18, 11]), SEARCH)


def test_a_decoder_that_overrides_espnets_step_is_asked_itself():
    class Warm(TransformerDecoder):
        def batch_score(self, *arguments):
            scores, states = super().batch_score(*arguments)
            return (scores / 2).log_softmax(-1), states

    model = build()
    model.decoder.__class__ = Warm
    assert_same(Search(model), encoded([7, 18]), SEARCH)


class AgainstRepeats(BatchScorerInterface):
    """Its state is the tokens so far, so it goes wrong if states are mixed up."""

    def score(self, prefix, state, frames):
        seen = [*(state or []), int(prefix[-1])]
        scores = frames.new_zeros(len(TOKENS.symbols))
        scores[seen[1:]] = -len(frames) / 4
        return scores, seen


@pytest.mark.parametrize("partial", [False, True])
def test_a_users_scorer_counts_as_in_espnet(partial):
    search, batch = Search(build(), build_lm()), encoded([14, 6, 21])
    other = tiny.build(tokens=TOKENS).ctc
    scorer = FallingCtcScorer(other, search.model.eos) if partial else AgainstRepeats()
    assert isinstance(scorer, CTCPrefixScorer) == partial
    without = search(batch, SEARCH)
    search.add_scorer(scorer, 0.7)
    assert assert_same(search, batch, SEARCH, (scorer, 0.7)) != without


def test_a_scorer_without_the_batch_interface_is_refused():
    with pytest.raises(UserError, match="BatchScorerInterface"):
        usual_search().add_scorer(ScorerInterface(), 1.0)


@pytest.mark.parametrize("fast", [False, True])
def test_every_tensor_is_made_on_the_device_of_the_input(fast):
    """What would be left on the CPU beside a GPU lands on the meta device here, and fails."""
    search, batch, chosen = Search(build(), build_lm()), encoded([7, 18, 11]), SEARCH.model_copy(update={"fast": fast})
    with torch.device("meta"):
        found = search(batch, chosen)
    assert found == search(batch, chosen)

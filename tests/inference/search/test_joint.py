from itertools import product
from unittest.mock import patch

import pytest
import torch

from espnet_ext import Clip, load
from espnet_ext.errors import UserError
from espnet_ext.inference.networks import Encoded
from espnet_ext.inference.search.beam import Beam
from espnet_ext.inference.search.endings import Ending
from espnet_ext.inference.search.joint import Search
from espnet_ext.inference.settings import DecodeSettings, SearchSettings
from espnet_ext.scoring.transcripts import agreement
from tests import tiny
from tests.inference.test_packed import GOLDEN


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def model():
    return tiny.build()


@pytest.fixture(scope="module")
def lm():
    return tiny.build_lm()


def encoded(*lengths):
    generator = torch.Generator().manual_seed(sum(lengths))
    return [3 * torch.randn(frames, 16, generator=generator) for frames in lengths]


def parts_of(model, lm, frames, tokens):
    """From whole-sentence forward passes, with no search and no cache."""
    given, wanted = torch.tensor([[model.sos, *tokens]]), torch.tensor([*tokens, model.eos])
    lengths = torch.tensor([len(frames)])

    def log_probability(logits):
        return -torch.nn.functional.cross_entropy(logits[0], wanted, reduction="sum")

    attention = log_probability(model.decoder(frames[None], lengths, given, torch.tensor([len(wanted)]))[0])
    posteriors = model.ctc.log_softmax(frames[None])[0]
    ctc = -torch.nn.functional.ctc_loss(posteriors, wanted[:-1], (len(frames),), (len(tokens),), reduction="sum")
    parts = {"decoder": attention, "ctc": ctc, "lm": log_probability(lm(given, None)[0]), "length": len(wanted)}
    return {name: float(part) for name, part in parts.items()}


def joint_score(model, lm, frames, tokens, settings):
    weights = (1 - settings.ctc_weight, settings.ctc_weight, settings.lm_weight, settings.penalty)
    return sum(
        weight * part for weight, part in zip(weights, parts_of(model, lm, frames, tokens).values(), strict=True)
    )


@pytest.mark.parametrize(("ctc_weight", "lm_weight", "penalty"), [(0.5, 0.4, 0), (0.3, 0, 0.5), (1, 0.8, 0)])
@pytest.mark.parametrize("length", [4, 5])
def test_the_best_hypothesis_is_the_best_of_all_sentences(model, lm, length, ctc_weight, lm_weight, penalty):
    settings = SearchSettings(beam_size=48, ctc_weight=ctc_weight, lm_weight=lm_weight, penalty=penalty)
    (frames,) = encoded(length)
    sentences = [list(tokens) for count in range(length) for tokens in product(range(1, model.eos), repeat=count)]
    score, best = max((joint_score(model, lm, frames, tokens, settings), tokens) for tokens in sentences)
    assert Search(model, lm)([frames], settings)[0][0][:2] == (best, pytest.approx(score, abs=1e-3))


def test_an_lm_with_weight_zero_is_no_lm(model, lm):
    batch, settings = encoded(9, 14), SearchSettings(lm_weight=0)
    assert Search(model, lm)(batch, settings) == Search(model, None)(batch, settings)
    assert Search(model, lm)(batch, SearchSettings(lm_weight=0.4)) != Search(model, None)(batch, settings)


@pytest.mark.parametrize("lengths", [(3, 20), (12, 1, 7, 12)])
def test_a_batch_finds_what_its_clips_find_alone(model, lm, lengths):
    batch, settings = encoded(*lengths), SearchSettings(lm_weight=0.4)
    for frames, together in zip(batch, Search(model, lm)(batch, settings), strict=True):
        tokens, score = Search(model, lm)([frames], settings)[0][0][:2]
        assert together[0][:2] == (tokens, pytest.approx(score, abs=1e-3))


def test_most_endings_stops_after_the_step_that_reaches_it():
    model = tiny.build()
    model.decoder.output_layer.bias[model.blank_id] = -50  # so that a hypothesis's length tells its step
    batch, settings = encoded(30, 22), SearchSettings(beam_size=4, ctc_weight=0.0, maxlenratio=1)
    stopped = Search(model)(batch, settings.model_copy(update={"most_endings": 2}))
    for early, full in zip(stopped, Search(model)(batch, settings), strict=True):
        second_length = sorted(len(tokens) for tokens, *_ in full)[1]
        assert [tokens for tokens, *_ in early] == [tokens for tokens, *_ in full if len(tokens) <= second_length]
        assert len(early) < len(full)


def test_nan_is_an_error_and_not_an_empty_transcript(model):
    (frames,) = encoded(9)
    frames[4, 0] = torch.nan
    with pytest.raises(UserError, match="NaN"):
        Search(model)([frames], SearchSettings())


def test_a_long_clip_is_searched_apart_from_short_ones(model):
    batch, settings = encoded(5, 1500, 7, 6), SearchSettings(beam_size=2, maxlenratio=-3)
    with patch.object(Beam, "start", side_effect=Beam.start) as start:
        found = Search(model)(batch, settings)
    assert [call.args[0] for call in start.call_args_list] == [3, 1]
    for frames, nbest in zip(batch, found, strict=True):
        assert nbest[0][1] == pytest.approx(Search(model)([frames], settings)[0][0][1], abs=1e-3)


def test_a_decoder_that_cannot_be_searched_is_named():
    model = tiny.build()
    model.decoder = torch.nn.Identity()
    with pytest.raises(UserError, match="Identity cannot join a search"):
        Search(model)(encoded(5), SearchSettings())


def test_a_sweep_starts_from_the_config_and_always_tries_no_lm():
    settings = DecodeSettings(ctc_weight=0.5, lm_weight=0.4, tune={"ctc_weight": [0.7, 0.5], "lm_weight": [0.8]})
    tried = [(each.ctc_weight, each.lm_weight) for each in settings.candidates(has_lm=True)]
    assert tried == list(product([0.5, 0.7], [0.4, 0.8, 0.0]))
    assert {each.lm_weight for each in settings.candidates(has_lm=False)} == {0.0}


def test_confidence_is_the_share_of_the_beam_that_agrees():
    scores = (torch.tensor([0.6, 0.3, 0.1]).log() - 7).tolist()
    assert agreement([[2, 3, 4], [2, 5, 4], [3, 4]], scores) == pytest.approx([0.9, 0.7, 1.0], abs=1e-5)


def test_each_character_takes_its_tokens_confidence():
    reader = load(GOLDEN / "version_1", "cpu").model
    endings = [Ending(reader.tokens.encode(text), -1, -1, {}) for text in ("red new blue", "red green")]
    with patch.object(reader, "beam_search", return_value=[endings]):
        ((best,),) = reader.search([Encoded(torch.zeros(5, 16), 0.2)])
    assert (best.text, best.confidences) == ("red blue", (1.0,) * 3 + (0.5,) * 4)


@pytest.mark.parametrize("penalty", [0, 0.7])
def test_each_part_of_each_hypothesis_is_that_of_teacher_forcing_or_the_ctc_loss(penalty):
    reader = load(GOLDEN / "version_1", "cpu", beam_size=6, ctc_weight=0.3, lm_weight=0.4, penalty=penalty).model
    clips = reader.encode([Clip(lips=tiny.draw(sentence)) for sentence in ("red green", "blue red green")])
    for (frames, _), nbest in zip(clips, reader.search(clips, nbest=4), strict=True):
        assert len({each.text for each in nbest}) == 4
        assert [each.score for each in nbest] == sorted((each.score for each in nbest), reverse=True)
        for each in nbest:
            given = reader.network, reader.lm, frames.clone(), each.tokens
            assert each.scores == pytest.approx(parts_of(*given), abs=2e-3)
            assert each.score == pytest.approx(joint_score(*given, reader.settings), abs=2e-3)

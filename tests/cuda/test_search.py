import copy

import pytest

from espnet_ext import load
from espnet_ext.inference.search.joint import Search
from tests import tiny
from tests.inference.search.test_against_espnet import SEARCH, assert_same, build, build_lm, encoded
from tests.inference.search.test_fast import EXACT, FAST, GOLDEN

pytestmark = pytest.mark.cuda

LENGTHS = [7, 30, 1, 18]


def assert_finds_what_the_cpu_finds(model, lm, lengths, settings):
    expected = Search(model, lm)(encoded(lengths), settings)
    on_gpu = Search(*(copy.deepcopy(each).cuda() for each in (model, lm)))
    found = on_gpu([frames.cuda() for frames in encoded(lengths)], settings)
    assert all(expected)
    for ours, theirs in zip(found, expected, strict=True):
        assert [each[:2] for each in ours] == [(each.tokens, pytest.approx(each.score, abs=2e-3)) for each in theirs]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"beam_size": 1},
        {"beam_size": 30},
        {"ctc_weight": 0.0, "normalize_length": True, "most_endings": 6},
        {"ctc_weight": 1.0},
        {"lm_weight": 0.0, "penalty": 1.5},
        {"minlenratio": 0.5, "maxlenratio": -5},
    ],
    ids=str,
)
def test_the_exact_search(changes):
    assert_finds_what_the_cpu_finds(build(), build_lm(), LENGTHS, SEARCH.model_copy(update=changes))


def test_a_long_clip():
    assert_finds_what_the_cpu_finds(build(), build_lm(), [400], SEARCH.model_copy(update={"maxlenratio": -60}))


@pytest.mark.parametrize("conf", [{"decoder": "av_hubert"}, {"normalize_before": False}], ids=str)
def test_other_decoders(conf):
    assert_finds_what_the_cpu_finds(build(**conf), build_lm(), LENGTHS, SEARCH)


def test_a_recurrent_lm():
    lm = build_lm(lm="seq_rnn", lm_conf={"unit": 8, "nlayers": 2})
    assert_finds_what_the_cpu_finds(build(), lm, LENGTHS, SEARCH)


def test_the_search_is_espnets_on_a_gpu_too():
    assert_same(Search(build().cuda(), build_lm().cuda()), [frames.cuda() for frames in encoded(LENGTHS)], SEARCH)


@pytest.mark.parametrize("has_bfloat16", [True, False], ids=["bfloat16", "float16"])
def test_the_fast_search_reads_the_same_in_16_bits_as_in_int8(has_bfloat16, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda including_emulation=True: has_bfloat16)
    best = {}
    for device, settings in (("cpu", EXACT), ("cpu", FAST), ("cuda", FAST)):
        model = load(GOLDEN, device).model
        frames = [tiny.encode(model, tiny.draw(sentence)) for sentence in tiny.SENTENCES]
        assert frames[0].device.type == device
        best[device, settings.fast] = [nbest[0][:2] for nbest in model.beam_search(frames, settings)]
    expected = [(tokens, pytest.approx(score, abs=0.1)) for tokens, score in best["cpu", False]]
    assert best["cuda", True] == expected
    assert best["cpu", True] == expected

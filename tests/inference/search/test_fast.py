import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from espnet_ext import load
from espnet_ext.inference.search import linear
from espnet_ext.inference.settings import DecodeSettings, SearchSettings
from tests import tiny

GOLDEN = Path(__file__).parents[1] / "golden/version_1"
EXACT = SearchSettings(beam_size=48, lm_weight=0.4)
FAST = EXACT.model_copy(update={"fast": True})


@pytest.fixture(scope="module")
def trained():
    model = load(GOLDEN, "cpu").model
    return model.beam_search, [tiny.encode(model, tiny.draw(sentence)) for sentence in tiny.SENTENCES]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-6), ("bfloat16", 0.01), ("int8", 0.02)])
@torch.no_grad()
def test_prepared_layers_give_their_outputs_side_by_side(precision, tolerance):
    torch.manual_seed(0)
    layers = torch.nn.Linear(256, 200), torch.nn.Linear(256, 100, bias=False)
    rows = torch.randn(5, 256) * torch.tensor([[1], [1000], [0.001], [1], [0]])
    expected = torch.cat([layer(rows) for layer in layers], dim=1)
    found = linear.prepare(*layers, precision=precision)(rows)
    assert found.dtype == torch.float32
    assert ((found - expected).norm(dim=1) <= tolerance * expected.norm(dim=1)).all()


def test_int8_does_not_overflow_on_a_cpu_without_vnni():
    script = (
        "import runpy, sys, torch; layer = torch.nn.Linear(64, 64, bias=False); torch.nn.init.ones_(layer.weight); "
        "print(runpy.run_path(sys.argv[1])['prepare'](layer, precision='int8')(torch.ones(8, 64)).min().item())"
    )
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", script, linear.__file__], env=limited)
    assert float(printed) == pytest.approx(64)


@pytest.mark.parametrize("normalize_length", [False, True])
def test_a_trained_model_reads_the_same_from_fewer_hypotheses(trained, normalize_length):
    search, encoded = trained
    exact, fast = (
        search(encoded, each.model_copy(update={"normalize_length": normalize_length})) for each in (EXACT, FAST)
    )
    assert [nbest[0][:2] for nbest in fast] == [(nbest[0][0], pytest.approx(nbest[0][1], abs=0.1)) for nbest in exact]
    assert normalize_length or sum(map(len, fast)) < sum(map(len, exact)) / 2


def test_a_fast_search_does_not_depend_on_its_batch(trained):
    search, encoded = trained
    for frames, together in zip(encoded, search(encoded, FAST), strict=True):
        tokens, score = search([frames], FAST)[0][0][:2]
        assert together[0][:2] == (tokens, pytest.approx(score, abs=0.02))


def test_even_the_narrowest_margin_leaves_a_hypothesis(trained):
    search, encoded = trained
    assert all(search(encoded, FAST.model_copy(update={"fast_margin": 1e-9})))


def test_the_mode_reaches_every_search_of_a_sweep_and_is_stored_only_when_set():
    for candidate in DecodeSettings(lm_weight=0.4, fast=True, fast_margin=3).candidates(has_lm=True):
        assert SearchSettings(**candidate.model_dump()).model_dump().items() >= {"fast": True, "fast_margin": 3}.items()
    assert not {"fast", "fast_margin", "normalize_length"} & SearchSettings().model_dump().keys()


@pytest.mark.parametrize(("in_hardware", "expected"), [(True, "bfloat16"), (False, "float16")])
def test_a_gpu_that_only_emulates_bfloat16_searches_in_float16(in_hardware, expected, monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or in_hardware
    )
    assert linear.fast_precision(torch.device("cuda")) == expected

"""The counts of the benchmark of talks, on transcripts whose errors are known."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def row(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools/benchmarks")
    benchmark = importlib.import_module("talk_accuracy")

    def counted(sentences, slide, without, with_slides):
        known = benchmark.KnownTalk("talk", Path(), Path(), sentences, slide)
        return benchmark.row_of("talk", benchmark.count(known, without, with_slides))

    return counted


def test_mended_broken_and_rare_words_are_counted_apart(row):
    said = ["We gave ruxolitinib to twenty mice.", "It is a kinase inhibitor, not a cure."]
    without = "We gave rucksolid nib to 20 mice. It is a kinase inhibitor, not a cure."
    with_slides = "We gave Ruxolitinib to 20 mice. It is a kinase inhibitor, a cure for all."
    counts = row(said, ["Ruxolitinib"], without, with_slides)
    assert (counts["length"], counts["without"], counts["mended"]) == (14, 2, 1)
    assert (counts["with"], counts["broken"]) == (3, 3)
    assert (counts["rare_length"], counts["rare_without"], counts["rare_with"]) == (1, 1, 0)


def test_mandarin_is_counted_in_characters(row):
    counts = row(["我们住在三里屯", "很热闹"], ["三里屯"], "我们住在山里屯，很热闹。", "我们住在三里屯，很热闹。")
    assert (counts["length"], counts["without"], counts["with"]) == (10, 1, 0)
    assert (counts["mended"], counts["broken"]) == (1, 0)
    assert (counts["rare_length"], counts["rare_without"], counts["rare_with"]) == (3, 1, 0)
    assert counts["interval"][1] <= 0

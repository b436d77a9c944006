"""Token merging and the kernels of attention, against attention over every position in float32."""

import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter
from torch.nn.functional import scaled_dot_product_attention

import espnet_ext
from espnet_ext.inference.model import Clip
from espnet_ext.inference.whisper.attention import attend, bfloat16_pays, stored_keys
from espnet_ext.inference.whisper.engine import Engine
from espnet_ext.inference.whisper.forced import score
from espnet_ext.inference.whisper.merging import Places, attention_bias, merge_neighbours, sample_padding
from espnet_ext.inference.whisper.search import search
from espnet_ext.inference.whisper.word_times import running_median, word_times
from espnet_ext.media.audio import read_sound

NAME = "openai/whisper-tiny"


def random(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def singles(rows):
    return Places(rows, torch.ones(len(rows), dtype=torch.long))


@pytest.mark.parametrize("key_type", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("batch", "queries", "places"), [(1, 1, 70), (1, 5, 70), (3, 5, 70), (2, 48, 70), (2, 48, 600), (1, 900, 900)]
)
@pytest.mark.parametrize("kind", [None, "bool", "added"])
def test_every_kernel_attends_as_torch_does(key_type, batch, queries, places, kind):
    asked, keys, values = (
        random(batch, 3, queries, 16),
        random(batch, 3, places, 16, seed=1),
        random(batch, 3, places, 16, seed=2),
    )
    mask = {None: None, "bool": random(batch, 1, 1, places) > 0, "added": random(batch, 1, 1, places)}[kind]
    found = attend(asked, stored_keys(keys, key_type), values.to(key_type), mask)
    expected = scaled_dot_product_attention(asked, keys, values, mask)
    in_bfloat16 = key_type == torch.float16 and queries > 5 and bfloat16_pays(places)
    eps = torch.finfo(torch.bfloat16 if in_bfloat16 else key_type).eps
    torch.testing.assert_close(found, expected, rtol=0, atol=8 * eps)


@pytest.mark.parametrize("length", [1, 2, 50])
def test_the_running_median_is_scipys(length):
    values = random(2, 3, length)
    assert np.array_equal(running_median(values, 7), median_filter(values.numpy(), (1, 1, 7), mode="nearest"))


def test_runs_of_equal_positions_are_merged_and_attention_does_not_notice():
    distinct, counts = random(6, 8), torch.tensor([1, 4, 2, 9, 1, 3])
    rows = distinct.repeat_interleave(counts, dim=0)
    merged = merge_neighbours(singles(rows), 6)
    assert merged.counts.equal(counts)
    asked, few, all_of_them = random(1, 1, 3, 8, seed=1), merged.rows[None, None], rows[None, None]
    torch.testing.assert_close(
        attend(asked, few, few, attention_bias(merged.counts)), attend(asked, all_of_them, all_of_them, None)
    )


@pytest.mark.parametrize("kept", [1, 37, 120, 200])
def test_each_place_is_the_mean_of_its_own_positions(kept):
    rows = random(200, 8)
    merged = merge_neighbours(singles(rows), kept)
    assert len(merged.rows) == kept
    torch.testing.assert_close(merged.rows, torch.stack([part.mean(0) for part in rows.split(merged.counts.tolist())]))


@pytest.mark.parametrize("value", [0.0, torch.nan, torch.inf])
def test_merging_ends_on_any_numbers(value):
    assert merge_neighbours(singles(torch.full((50, 4), value)), 20).counts.sum() == 50


@pytest.mark.parametrize("heard", [32, 1472, 1500])
def test_the_sound_is_kept_whole_and_the_padding_is_sampled(heard):
    rows, counts = sample_padding(torch.arange(1500.0)[:, None], heard)
    assert rows[:heard, 0].tolist() == list(range(heard))
    assert (len(rows), counts.sum()) == (heard + (1500 - heard) // 4 + 3 * (heard < 1500), 1500)
    assert rows[-4:, 0].tolist() == [1496, 1497, 1498, 1499]


@pytest.fixture(scope="module")
def sentences(grid):
    clips = [read_sound(path, 75).samples for path in sorted(grid.glob("s1/*.mp4"))[:500:250]]
    return np.concatenate([clips[0], np.zeros(32000, np.float32), clips[1]])


@pytest.mark.parametrize("sound_too", [False, True])
def test_real_speech_keeps_its_likelihood_and_its_word_times(sentences, sound_too):
    engine = Engine.load(NAME, precision="float32")
    whole, merged = engine.encode_kv([sentences]), engine.encode_merged(sentences, sound_too)
    assert merged.audio[0].keys.size(2) == (269 if sound_too else 448) + (1500 - 448) // 4 + 3
    start = engine.tokens.start("en")
    tokens = search(engine, whole, [start])[0][0].tokens
    exact, near = (np.array(score(engine, kv, 0, start, [tokens])[0]) for kv in (whole, merged))
    assert abs(exact - near).mean() < 0.15
    exact, near = (np.array([word[1:3] for word in word_times(engine, kv, 0, start, tokens)]) for kv in (whole, merged))
    assert abs(exact - near).mean() < 0.05


def test_a_part_of_a_merged_clip_is_found_by_its_time(sentences):
    kv = Engine.load(NAME, precision="float32").encode_merged(sentences, sound_too=True)
    counts = kv.during(5, 8).audio[0].mask.exp().round().flatten()
    before = kv.place_of.bincount()[: kv.place_of[250]].sum()
    assert before <= 250 < before + counts[0]
    assert before + counts[:-1].sum() < 400 <= before + counts.sum()


def test_who_merges_what(sentences, monkeypatch):
    def places(model, encode=lambda model, clip: model.encode_window(clip)):
        return encode(model, Clip(sentences)).audio[0].keys.size(2)

    usual, fast, exact = (
        espnet_ext.load(NAME, "cpu", **search).model for search in ({}, {"fast": True}, {"exact": True})
    )
    assert places(fast) < places(usual) == 1500
    assert places(fast, lambda model, clip: model.encode([clip])[0]) == 1500  # as avsr decode and recipes read a clip
    monkeypatch.setattr("espnet_ext.inference.whisper.model.FEWEST_LAYERS_TO_SAMPLE", 4)
    assert places(fast) < places(usual) < places(exact) == 1500
    monkeypatch.setattr("espnet_ext.inference.whisper.model.FEWEST_LAYERS_TO_MERGE", 4)
    assert places(fast) == places(usual) < places(exact) == 1500

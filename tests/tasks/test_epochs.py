import os
from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from espnet_ext.augment.curriculum import Curriculum, Example
from espnet_ext.errors import UserError
from espnet_ext.tasks.batching import split
from espnet_ext.tasks.epochs import Epochs

LENGTHS = st.lists(st.integers(1, 150), min_size=1, max_size=120)


def examples(lengths):
    return [Example(str(number), str(number), 1.0, 0, frames, "a") for number, frames in enumerate(lengths)]


def epochs(lengths, **changes):
    clips = examples(lengths)
    return replace(Epochs(clips, clips, lambda _: True, Curriculum(), 400, 100, shuffle=True, seed=0), **changes)


def counted_by_update(factory):
    """The ids that count, and the number of steps."""
    updates = factory.build_iter(1)
    batches = iter(updates.loader.batch_sampler)
    assert all(updates.loader.batch_sampler)
    steps = [[(next(batches), counts) for counts in counted] for counted in updates.counted]
    return [([each.id for batch, counts in update if counts for each in batch], len(update)) for update in steps]


@given(LENGTHS, st.integers(1, 9), st.integers(1, 500), st.sampled_from([1, 4]))
def test_any_ranks_and_budget_share_out_the_same_updates(lengths, ranks, budget, multiple):
    whole = epochs(lengths, multiple=multiple)
    shares = [counted_by_update(replace(whole, rank=rank, ranks=ranks, batch_frames=budget)) for rank in range(ranks)]
    for update, *parts in zip(whole.updates(1), *shares, strict=True):
        assert Counter(name for names, _ in parts for name in names) == Counter(each.id for each in update)
        assert len({steps for _, steps in parts}) == 1
    assert sorted(int(each.id) for update in whole.updates(1) for each in update) == list(range(len(lengths)))


@given(LENGTHS, st.integers(1, 9))
def test_the_ranks_together_validate_on_each_clip_once(lengths, ranks):
    shares = [counted_by_update(epochs(lengths, rank=rank, ranks=ranks, shuffle=False)) for rank in range(ranks)]
    assert sorted(int(name) for share in shares for names, _ in share for name in names) == list(range(len(lengths)))


@given(LENGTHS, st.integers(1, 9), st.sampled_from([0, 40]), st.booleans())
def test_only_a_single_clip_passes_the_budget(lengths, ranks, least, shuffle):
    for rank in range(ranks):
        factory = epochs(lengths, rank=rank, ranks=ranks, least_frames=least, shuffle=shuffle, multiple=4)
        for batch in factory.build_iter(1).loader.batch_sampler:
            assert len(batch) == 1 or len(batch) * max(least, *(each.frames for each in batch)) <= 100


@given(st.lists(st.integers(1, 100), min_size=4, max_size=9), st.integers(1, 4))
def test_the_largest_batch_of_a_step_is_the_smallest_that_brute_force_finds(lengths, ranks):
    lengths.sort()
    best = min(
        max((end - start) * lengths[end - 1] for start, end in pairwise([0, *cuts, len(lengths)]))
        for cuts in combinations(range(1, len(lengths)), ranks - 1)
    )
    (step,) = split(examples(lengths), ranks, budget=1000)
    assert max(len(batch) * max(each.frames for each in batch) for batch in step) == best


def test_updates_depend_on_the_seed_and_the_epoch_alone():
    lengths = range(10, 90)
    assert epochs(lengths).updates(3) == epochs(lengths).updates(3)
    assert epochs(lengths).updates(3) != epochs(lengths).updates(4)
    assert epochs(lengths).updates(3) != epochs(lengths, seed=1).updates(3)


def test_a_fixed_number_of_updates_passes_over_the_data_again():
    assert len(epochs([60] * 3, updates_per_epoch=8).build_iter(1)) == 8


def test_a_phase_that_leaves_nothing_is_refused():
    with pytest.raises(UserError, match="leaves 0 examples for epoch 1"):
        epochs([60], curriculum=Curriculum(phases=[{"until_epoch": 1, "max_frames": 50}])).updates(1)


class WhoLoads(torch.utils.data.Dataset):
    def __getitem__(self, example):
        return example.id, os.getpid()

    def __reduce__(self):
        raise AssertionError("A worker is sent a copy of the data set, and so of its cache.")


class EpochsOfPids(Epochs):
    collate = staticmethod(lambda items: ([name for name, _ in items], {"pid": items[0][1]}))


def test_workers_live_across_epochs_and_get_no_copy_of_the_cache_in_a_spawned_rank():
    factory = EpochsOfPids(**vars(epochs(range(10, 50), dataset=WhoLoads(), workers=2)))
    method, pids = torch.multiprocessing.get_start_method(), []
    torch.multiprocessing.set_start_method("spawn", force=True)
    try:
        for epoch in (1, 2):
            loaded = [list(batch["update"].batches) for _, batch in factory.build_iter(epoch)]
            wanted = [{each.id for each in update} for update in factory.updates(epoch)]
            assert [{name for names, _ in update for name in names} for update in loaded] == wanted
            pids.append({batch["pid"] for update in loaded for _, batch in update})
    finally:
        torch.multiprocessing.set_start_method(method, force=True)
    assert pids[0] == pids[1] and len(pids[0] - {os.getpid()}) == 2

"""Which examples make an update, whatever the GPUs; and how an update is then split over GPUs and steps."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import batched

from espnet_ext.augment.curriculum import Example

type Batch = list[Example]  # the longest last


def pack(examples: Sequence[Example], most_frames: int, multiple: int = 1) -> list[Batch]:
    """Batches of like lengths, of at most ``most_frames`` padded frames but at least ``multiple`` examples.

    Each holds a multiple of that many, except the first, whose examples are the shortest and easiest to share out.
    """
    ordered = sorted(examples, key=lambda example: example.frames)
    odd = len(ordered) % multiple
    batches = [ordered[:odd]]
    for row in batched(ordered[odd:], multiple):
        if batches[-1] and (len(batches[-1]) + multiple) * row[-1].frames > most_frames:
            batches.append([])
        batches[-1] += row
    return batches


def padded_frames(batch: Batch, least_frames: int = 0) -> int:
    """``least_frames`` is the length to which the network pads even a shorter clip."""
    return len(batch) * max(batch[-1].frames, least_frames) if batch else 0


def _cut(update: Batch, budget: int, least_frames: int) -> list[Batch]:
    """The fewest runs within the budget. An example that passes it by itself stands alone."""
    runs, end = [], len(update)
    while end:
        start = max(0, end - max(1, budget // padded_frames(update[end - 1 : end], least_frames)))
        runs.append(update[start:end])
        end = start
    return runs


def split(update: Batch, ranks: int, budget: int, least_frames: int = 0) -> list[list[Batch]]:
    """The fewest steps, each with a batch for every rank. A batch is empty only if the examples are too few.

    Every rank waits for the slowest at each step, so the largest batch is made as small as it can be.
    """
    places = -(-len(_cut(update, budget, least_frames)) // ranks) * ranks
    tightest = bisect_left(range(budget), True, key=lambda limit: len(_cut(update, limit, least_frames)) <= places)
    batches = _cut(update, tightest, least_frames)
    while len(batches) < places:
        batches.sort(key=lambda batch: (len(batch) > 1, padded_frames(batch, least_frames)))
        largest = batches.pop()
        batches += [largest[: len(largest) // 2], largest[len(largest) // 2 :]]
    # The largest go first, so that running out of memory wastes no work.
    batches.sort(key=lambda batch: -padded_frames(batch, least_frames))
    return [list(step) for step in batched(batches, ranks)]

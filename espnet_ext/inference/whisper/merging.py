"""Token merging: fewer than Whisper's 1,500 positions go through its encoder, each weighted by how many it stands for.

Padding is sampled, and neighbours that differ least, as in a pause or a long vowel, are averaged. Attention adds
the logarithm of a place's count to its score, so positions that are equal give just what they gave apart.
"""

import math
from typing import NamedTuple

import torch
from torch.nn import functional

from espnet_ext.nets.whisper.sizes import SECONDS_PER_POSITION

KEPT_SHARE = 0.6  # of the positions that hold sound
# On dev that cost large-v3-turbo nothing, but whisper-small up to a sixth more errors in Mandarin.
FEWEST_LAYERS_TO_MERGE = 32
# The padding is no mere silence to Whisper. On dev, large-v3-turbo's output drifted with only every 8th position.
PADDING_STRIDE = 4
FEWEST_LAYERS_TO_SAMPLE = 6  # whisper-tiny drifts far more than the others, and has the least to gain
_LAST_KEPT = 4  # the convolutions meet the edge there, so these stand for no others
_FADING_S = 0.5  # after the sound, and treated as sound
_SHAPE_STEP = 32  # oneDNN compiles a kernel for each shape that it meets
_SHARE_A_ROUND = 0.1  # of the places; the costs are then worked out afresh


class Places(NamedTuple):
    rows: torch.Tensor  # (places, width), in order of time
    counts: torch.Tensor  # long (places,): the positions that each stands for


def attention_bias(counts: torch.Tensor) -> torch.Tensor:
    return counts.log()[None, None, None]


def heard_positions(seconds: float, positions: int) -> int:
    """The others are padding."""
    return min(positions, _SHAPE_STEP * math.ceil((seconds + _FADING_S) / SECONDS_PER_POSITION / _SHAPE_STEP))


def sample_padding(rows: torch.Tensor, heard: int) -> Places:
    """The middle one of each few. Their mean would blur the positional embedding into one that Whisper never saw."""
    positions = torch.arange(len(rows), device=rows.device)
    firsts = positions[(positions < heard) | (positions % PADDING_STRIDE == 0) | (positions >= len(rows) - _LAST_KEPT)]
    counts = firsts.diff(append=firsts.new_tensor([len(rows)]))
    return Places(rows[firsts + counts // 2], counts)


def merge_sound(places: Places, heard: int) -> Places:
    """The padding stays as it is: its places differ more than those of speech, and would be kept in their stead."""
    rows, counts = places
    sound = merge_neighbours(Places(rows[:heard], counts[:heard]), math.ceil(KEPT_SHARE * heard))
    return Places(torch.cat([sound.rows, rows[heard:]]), torch.cat([sound.counts, counts[heard:]]))


def merge_neighbours(places: Places, kept: int) -> Places:
    """Ward's clustering along time: the merges that add the least squared error come first."""
    rows, counts = places
    while len(rows) > kept:
        costs = rows.diff(dim=0).square_().sum(dim=1) * counts[1:] * counts[:-1] / (counts[1:] + counts[:-1])
        # A merge must be cheaper than those on both sides of it, so no two share a place.
        beside = functional.pad(costs.nan_to_num_(posinf=0), (1, 1), value=torch.inf)
        is_cheap = costs <= costs.kthvalue(len(rows) - kept).values
        (possible,) = torch.where(is_cheap & (costs < beside[:-2]) & (costs <= beside[2:]))
        most = min(len(rows) - kept, len(possible), 1 + int(_SHARE_A_ROUND * len(rows)))
        firsts = possible[costs[possible].topk(most, largest=False).indices]
        joined = counts.index_add(0, firsts, counts[firsts + 1])
        means = rows[firsts].lerp_(rows[firsts + 1], (counts[firsts + 1] / joined[firsts])[:, None])
        stays = torch.ones_like(counts, dtype=torch.bool).index_fill_(0, firsts + 1, False)
        rows, counts = rows.index_copy(0, firsts, means)[stays], joined[stays]
    return Places(rows, counts)

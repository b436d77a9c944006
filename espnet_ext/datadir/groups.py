"""Dividing clips into groups of about equal length."""

from collections.abc import Mapping


def even_groups(frame_counts: Mapping[str, int], most_frames: int) -> list[list[str]]:
    """In order, as few as have about ``most_frames`` each."""
    total, done = sum(frame_counts.values()), 0
    groups: list[list[str]] = [[] for _ in range(max(1, -(-total // most_frames)))]
    for key, count in frame_counts.items():
        groups[min(done * len(groups) // max(total, 1), len(groups) - 1)].append(key)
        done += count
    return list(filter(None, groups))

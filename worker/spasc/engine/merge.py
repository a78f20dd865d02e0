"""Merges a shard's inputs by timestamp.

Each input keeps its own order. A record with an odd timestamp travels with the one before it, so
it neither holds up its own input nor lets the other run ahead.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import entry

Times = NDArray[np.int64]

# A timestamp is known to be odd only from those after it, so in a backlog this many are held back.
LOOKAHEAD = 256
_EARLIEST = np.iinfo(np.int64).min


class Lane(NamedTuple):
    times: Times  # of the input's next records
    more_coming: bool  # it has a backlog behind these
    can_wait: bool = True  # for more of it, before these are merged
    past: Times = np.empty(0, np.int64)  # of the last records that have gone, up to LOOKAHEAD


def merge(lanes: Sequence[Lane]) -> NDArray[np.intp]:
    """The records that can go now, in order, as indices into the lanes laid end to end.

    On a tie the earlier lane goes first. No record that is still to come belongs before these.
    """
    steady = [
        steady_times(np.concatenate([lane.past, lane.times]))[len(lane.past) :] for lane in lanes
    ]
    limits = []
    for rank, (lane, times) in enumerate(zip(lanes, steady, strict=True)):
        if lane.more_coming:
            trusted = len(times) - (LOOKAHEAD if lane.can_wait else 0)
            if trusted <= 0:
                return np.empty(0, np.intp)
            limits.append((times[trusted - 1], rank))
    order = np.argsort(np.concatenate(steady), kind="stable")
    if not limits:
        return order
    limit, last_rank = min(limits)
    count = sum(
        np.searchsorted(times, limit, "right" if rank <= last_rank else "left")
        for rank, times in enumerate(steady)
    )
    return order[:count]


@entry
def steady_times(times: Times) -> Times:
    """Keep the longest subsequence that never falls, and give the others the time before them."""
    count, length = len(times), 0
    ends, before = np.empty(count, np.int64), np.empty(count, np.int64)
    for index in range(count):
        low, high = 0, length
        if length and times[ends[length - 1]] <= times[index]:
            low = length
        while low < high:
            middle = (low + high) // 2
            if times[ends[middle]] <= times[index]:
                low = middle + 1
            else:
                high = middle
        ends[low], before[index] = index, ends[low - 1] if low else -1
        length = max(length, low + 1)
    steady = np.empty(count, np.int64)
    kept = ends[length - 1] if length else -1
    for index in range(count - 1, -1, -1):
        if index < kept:
            kept = before[kept]
        steady[index] = times[kept] if kept >= 0 else _EARLIEST
    return steady

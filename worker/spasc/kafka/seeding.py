"""Starts a new group's shard from a snapshot, a frame in each commit, so it can be resumed."""

from collections.abc import Callable

from spasc.errors import SpascError
from spasc.state.records import Head, Seed
from spasc.state.snapshots import Snapshot, take_in
from spasc.state.stored_shard import StoredShard


def check_origin(head: Head, snapshot: Snapshot | None, group: str) -> None:
    if snapshot and (head.seed is None or head.seed.snapshot != snapshot.id):
        raise SpascError(
            f"The group {group} has run before, and not from this snapshot. A snapshot starts a "
            "new group: give another --group, or leave out --from-snapshot."
        )
    if not snapshot and head.seed and not head.seed.complete:
        raise SpascError(
            f"The group {group} is part-way through its snapshot: give --from-snapshot."
        )


class Seeding:
    def __init__(self, snapshot: Snapshot, seed: Seed, is_ours: Callable[[bytes], bool]) -> None:
        self.seed, self._is_ours = seed, is_ours
        self._frames = snapshot.frames(seed.frames)

    def advance(self, stored: StoredShard) -> None:
        frame = next(self._frames, None)
        if frame is not None:
            take_in(stored, frame, self._is_ours)
        self.seed = Seed(self.seed.snapshot, self.seed.frames + 1, complete=frame is None)

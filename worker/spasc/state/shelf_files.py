"""A shard's checkpoints on local disk."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from spasc.compiled import clear, resize
from spasc.compiled.msgpack import Table
from spasc.engine import shelf as kernels
from spasc.engine.journal import Span, read_span, spans
from spasc.engine.residents import POOL_SIZES
from spasc.state.journal_files import JournalFiles

# Replaced checkpoints may take as much room as the newest ones, and this much more.
SLACK_BYTES = 16 << 20
_RECYCLING_PACE = 3  # bytes looked at for each byte added, while there is too much waste
_MOST_INDEX_BYTES = 64 << 20
_ANY_TIME = 2**63 - 1


class ShelfFiles:
    def __init__(self, files: JournalFiles, start: int, end: int) -> None:
        self.files, self.shelf, self._table = files, kernels.Shelf(), Table()
        self._journal, self._idle_cursor = self.shelf.journal, start
        self._journal.tail_start, self.shelf.index.horizon = end, start
        resize(self.shelf, "pool_sizes", POOL_SIZES)
        files.attach(self._journal)
        for span in spans(self._journal, start, end):
            kernels.take_stock(self.shelf, span.addresses, span.start)
            self.spill(_MOST_INDEX_BYTES)

    @property
    def start(self) -> int:
        return self.shelf.index.horizon

    @property
    def end(self) -> int:
        return self._journal.tail_start

    def put(self, checkpoints: Sequence[tuple[bytes, int, bytes | None]]) -> None:
        """Each is a stream's id, a time and its bytes, or None to erase it. No id may recur."""
        before = self.end
        packed = np.frombuffer(msgspec.msgpack.encode(checkpoints), np.uint8)
        kernels.put(self.shelf, packed, self._table)
        for position, blank in self._table.take_rows(2):
            self.files.write(position, blank)
        self._flush()
        target = min(self.start + _RECYCLING_PACE * (self.end - before), self.end)
        while self.start < target and self.end - self.start > 2 * self.shelf.bytes + SLACK_BYTES:
            span = read_span(self._journal, self.start, self.end)
            kernels.recycle(self.shelf, span.addresses, span.start, span.end)
            self._flush()
        self.spill(_MOST_INDEX_BYTES)

    def _flush(self) -> None:
        tail = self._journal.tail
        self.files.write(self.end, tail.memory[: tail.size].data)
        self._journal.tail_start += tail.size
        self.files.attach(self._journal)
        clear(tail)

    def spill(self, most_bytes: int) -> None:
        self.files.spill([self.shelf.index], most_bytes)

    def trim(self) -> None:
        self.files.trim(self.start)
        self.files.attach(self._journal)

    def stream_ids(self) -> Iterator[bytes]:
        for span in spans(self._journal, self.start, self.end):
            yield from self._stored_before(_ANY_TIME, span)

    def some_stored_before(self, time: int) -> tuple[list[bytes], bool]:
        """Look on from the last call for streams last stored before `time`.

        Also return whether there is more to look at. After that it starts from the beginning.
        """
        start, self._idle_cursor = max(self._idle_cursor, self.start), 0
        if start >= self.end:
            return [], False
        span = read_span(self._journal, start, self.end)
        self._idle_cursor = span.end
        return self._stored_before(time, span), True

    def _stored_before(self, time: int, span: Span) -> list[bytes]:
        kernels.list_streams(self.shelf, span.addresses, span.start, time, self._table)
        return self._table.take(1)[0]

"""The engine's face to Python. `run`, `replay` and the Python API all drive this."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spasc.compiled import resize
from spasc.compiled.msgpack import Table
from spasc.compiled.raw import code_address
from spasc.engine import checkpoints, join, recovery
from spasc.engine.aside import NOTHING, Meanwhile, run_aside
from spasc.engine.core import Core
from spasc.engine.journal import FIRST_POSITION, read_span
from spasc.engine.options import EngineOptions
from spasc.engine.outputs import Outputs, take_outputs
from spasc.engine.recovery import Addresses
from spasc.engine.residents import POOL_SIZES
from spasc.engine.shelf import Shelf
from spasc.engine.stream import Stream
from spasc.engine.summary import StreamSummary, summarise
from spasc.errors import UsageError
from spasc.events import rows
from spasc.events.batches import rows_from_events
from spasc.events.builder import Rows
from spasc.events.messages import LabelEvent
from spasc.learners import load_learner
from spasc.learners.interface import Step
from spasc.units import milliseconds

T = TypeVar("T")

_EXPIRED_AT_ONCE = 256 << 10


class Checkpoint(NamedTuple):
    stream_id: bytes
    seen: int
    pool_size: int
    replaced_bytes: int  # the size of its previous checkpoint
    packed: bytes | None  # None for a stream that has been erased


class Shard:
    """Streams, and the journal of their events and labels. One thread may use it at a time."""

    def __init__(self, options: EngineOptions, shelf: Shelf | None = None) -> None:
        """With a shelf it is a worker's shard: streams may leave memory, and kernels run aside."""
        self.options, self._shelf = options, shelf
        self.prior: bytes | None = None
        self.learner = learner = load_learner(options.learner)
        self._workspace = learner.workspace(options)
        self._table, self._eviction_slot = Table(), 0
        self.core = core = Core(
            workspace=self._workspace.address, shelf=shelf.address if shelf else 0
        )
        self.journal, self.residents = core.ledger.journal, core.residents
        core.functions = np.array(
            [
                code_address(function, learner.model, type(self._workspace), Step)
                for function in (learner.predict, learner.learn, learner.close_window)
            ]
        )
        core.rules.window, core.rules.probabilities = options.window, options.probabilities
        core.rules.label_wait, core.rules.precision = milliseconds(options.label_wait), 1e6
        if options.default_label is not None:
            self._default_label = _row_with_label(LabelEvent(0, 0, options.default_label))
            core.rules.default_label = self._default_label.addresses()[0]
        self.residents.model_layout = learner.model.layout
        resize(self.residents, "slots", 16, 2)
        resize(self.residents, "pool_sizes", POOL_SIZES)
        self.journal.tail_start = FIRST_POSITION
        self.set_horizon(FIRST_POSITION)
        weakref.finalize(self, checkpoints.release_streams, core).atexit = False

    def run(self, kernel: Callable[..., T], *arguments: Any, meanwhile: Meanwhile = NOTHING) -> T:
        """Call a kernel that may give streams memory."""
        if self._shelf:
            return run_aside(kernel, self.core, *arguments, meanwhile=meanwhile)
        return kernel(self.core, *arguments)

    def process(self, addresses: Addresses, meanwhile: Meanwhile = NOTHING) -> Outputs:
        """Process rows in order, skipping address 0. A heavy batch ends early: see `done`."""
        return take_outputs(self.core, self.run(join.process, addresses, meanwhile=meanwhile))

    def process_all(self, addresses: Addresses) -> list[Outputs]:
        outputs = []
        while len(addresses):
            outputs.append(self.process(addresses))
            addresses = addresses[outputs[-1].done :]
        return outputs

    def erase(self, stream_ids: Sequence[bytes], kind: int = rows.FORGET) -> None:
        """With the kind IDLE, a stream that has changed since its checkpoint is spared."""
        if stream_ids:
            events = [LabelEvent(stream_id.decode()) for stream_id in stream_ids]
            batch = rows_from_events(kind, events, np.zeros(len(events), np.int64))
            self.process_all(batch.addresses())

    @property
    def position(self) -> int:
        """The end of the journal."""
        return self.journal.tail_start + self.journal.tail.size

    @property
    def horizon(self) -> int:
        """The position before which all rows have expired."""
        return self.core.ledger.events.horizon

    def expire_some(self, target: int) -> list[Outputs]:
        """End the wait of a slice of rows, so that the horizon moves towards `target`."""
        span = read_span(self.journal, self.horizon, target, _EXPIRED_AT_ONCE)
        outputs = self.process_all(recovery.select_expired(self.core, span.addresses, span.start))
        self.set_horizon(span.end)
        return outputs

    def set_horizon(self, position: int) -> None:
        recovery.set_horizon(self.core, position)

    def drop_expired_tail(self) -> None:
        """Free the expired rows, for an owner that keeps the whole journal in memory."""
        tail, expired = self.journal.tail, self.horizon - self.journal.tail_start
        if 2 * expired > tail.size:
            tail.memory[: tail.size - expired] = tail.memory[expired : tail.size]
            tail.size -= expired
            self.journal.tail_start = self.horizon

    def absent(self, addresses: Addresses, everyone: bool = False) -> tuple[list[int], list[bytes]]:
        """The indices and stream ids of the rows whose streams are not in memory, or of all."""
        checkpoints.list_absent(self.core, addresses, everyone, self._table)
        indices, stream_ids = self._table.take(2)
        return indices, stream_ids

    def recall(self, stream_id: bytes) -> int:
        """As `locate`, but a stream on the shelf is brought into memory."""
        return self.run(checkpoints.recall, np.frombuffer(stream_id, np.uint8))

    def load(self, packed: bytes) -> None:
        """Bring a stream that is not in memory there, from its checkpoint."""
        self.run(checkpoints.load_stream, np.frombuffer(packed, np.uint8))

    @property
    def replay_from(self) -> int:
        """The position of the oldest row that is in no checkpoint."""
        return checkpoints.oldest_change(self.core) or self.position

    def take_checkpoints(self, before: int, most_bytes: int) -> list[Checkpoint]:
        checkpoints.take_checkpoints(self.core, before, most_bytes, self._table)
        return list(map(Checkpoint, *self._table.take(5)))

    def unload(self, stream_id: bytes) -> None:
        """Drop a stream from memory, unless it has changed since its checkpoint."""
        checkpoints.unload(self.core, np.frombuffer(stream_id, np.uint8))

    def evict(self, target_bytes: int, effort: int) -> None:
        """Drop unchanged streams until they take `target_bytes`, trying `effort` places."""
        self._eviction_slot = checkpoints.evict(
            self.core, self._eviction_slot, effort, target_bytes
        )

    def pack(self, stream_id: bytes) -> bytes | None:
        """A stream in memory as its checkpoint would hold it, as for `set_prior`."""
        if not (root := self.locate(stream_id)):
            return None
        checkpoints.pack_stream(self.core, root, self._table)
        return next(map(Checkpoint, *self._table.take(5))).packed

    def set_prior(self, packed: bytes | None) -> None:
        checkpoints.release_prior(self.core)
        self.prior = packed
        if packed:
            self.core.prior = checkpoints.unpack_stream(self.core, np.frombuffer(packed, np.uint8))

    def summary(self, stream_id: bytes) -> StreamSummary | None:
        stream = Stream.at(root := self.recall(stream_id))
        return summarise(stream) if root and (stream.events or stream.waiting) else None

    def locate(self, stream_id: bytes) -> int:
        """The address of a stream in memory, or 0."""
        return checkpoints.locate(self.core, np.frombuffer(stream_id, np.uint8))


def _row_with_label(label: LabelEvent) -> Rows:
    batch = rows_from_events(rows.LABEL, [label], np.zeros(1, np.int64))
    for refusal in batch.refusals().values():
        raise UsageError(f"The default label cannot be used: {refusal.detail}.")
    return batch

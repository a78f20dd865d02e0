"""Puts what became of a batch into the outbox: its outputs, dead letters and forwarded records."""

from collections import deque
from typing import NamedTuple

import numpy as np

from spasc.engine.outputs import Outputs
from spasc.engine.recovery import Addresses
from spasc.events import rows
from spasc.events.records import Records
from spasc.kafka.backlog import HERE, Taken
from spasc.kafka.forwarding import Forget, bundles, encode_forwarded
from spasc.kafka.outbox import Outbox
from spasc.kafka.transaction import Batch
from spasc.monitoring import catalogue
from spasc.state.progress import Progress


class Processed(NamedTuple):
    outputs: Outputs
    batch: Addresses
    taken: list[Taken]  # the batch's records, among them those that were kept from the engine


class Publisher:
    """A batch waits here until the engine is busy with the next, or until it must go."""

    def __init__(self, outbox: Outbox, progress: Progress, forward_topic: str) -> None:
        self._outbox, self._progress, self._forward_topic = outbox, progress, forward_topic
        self.waiting: deque[Processed] = deque()
        self.erasures: list[tuple[str, int]] = []  # of other shards' streams, with those shards
        # By kind, partition and shard. They are gathered, since each bundle has a cost of its own.
        self._leaving: dict[tuple[int, int, int], Records] = {}

    def publish(self) -> None:
        while self.waiting:
            outputs, batch, taken = self.waiting.popleft()
            self._outbox.add_outputs(outputs)
            refused = {int(batch[r.index]): r.refusal for r in outputs.refused if not r.origin}
            for chunk, start, end in taken if refused else ():
                for index, address in enumerate(chunk.addresses[start:end].tolist(), start):
                    if refusal := refused.get(address):
                        self._outbox.add_dead_letter(chunk.records.original(index), refusal)
            for part in taken:
                self._account_for(part)

    def _account_for(self, taken: Taken) -> None:
        (chunk, start, end), outbox = taken, self._outbox
        if chunk.records.kind == rows.EVENT:
            outbox.event_times.append(chunk.times[start:end][chunk.addresses[start:end] != 0])
        for index in sorted(index for index in chunk.refusals if start <= index < end):
            outbox.add_dead_letter(chunk.records.original(index), chunk.refusals[index])
        if chunk.shards is None:
            return
        shards = chunk.shards[start:end]
        name = "features" if chunk.records.kind == rows.EVENT else "labels"
        for shard in np.unique(shards[shards != HERE]).tolist():
            indices = (start + np.flatnonzero(shards == shard)).tolist()
            self._add_leaving(shard, chunk.records.select(indices))
            outbox.counts[catalogue.FORWARDED, name] += len(indices)

    def _add_leaving(self, shard: int, records: Records) -> None:
        place = records.kind, records.partition, shard
        if place in self._leaving:
            self._leaving[place].extend(records)
        else:
            self._leaving[place] = records

    def forward(self) -> None:
        """Send other shards their features, then labels, then orders to erase what those built.

        None is readable before the commit.
        """
        for (_, _, shard), records in sorted(self._leaving.items()):
            self._send(shard, list(bundles(records)))
            self._progress.note_sent(records, shard)
        for stream_id, shard in self.erasures:
            if self._progress.has_sent_to(shard):
                self._send(shard, [encode_forwarded(Forget(stream_id))])
        self._leaving, self.erasures = {}, []

    def _send(self, shard: int, values: list[bytes]) -> None:
        self._outbox.add(Batch(self._forward_topic, [None] * len(values), values, shard))

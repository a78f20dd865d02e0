"""What operators do to a group from outside: inspect, forget, set a prior, take a snapshot.

Reading needs no worker: the shard is restored here, from its topics. Changes travel through the
forward topic, so that the shard's owner makes them in order with its events.
"""

import contextlib
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from confluent_kafka import KafkaError, Message

from spasc.engine.summary import StreamSummary
from spasc.errors import SpascError, UsageError
from spasc.kafka.cluster import PARTITIONERS, REQUEST_SECONDS, Partition, check_access, patiently
from spasc.kafka.forwarding import Forget, Forwarded, SetPrior, encode_forwarded
from spasc.kafka.group import Group
from spasc.kafka.options import USUAL_MEMORY, GroupOptions
from spasc.kafka.restore import Request, Restorer
from spasc.kafka.topics import MAX_FORWARDED_BYTES, partitions_of
from spasc.state import snapshots
from spasc.state.archive import Header, writing
from spasc.state.priors import read_prior
from spasc.state.records import Head, input_name
from spasc.state.stored_shard import StoredShard

_CONFIRM_SECONDS = 60


class Tools(contextlib.AbstractContextManager["Tools"]):
    def __init__(self, options: GroupOptions) -> None:
        self.group = Group.find(options)
        self._restorer = Restorer(self.group)

    def __exit__(self, *_: object) -> None:
        self._restorer.close()

    def inspect(self, stream_id: str) -> StreamSummary | None:
        name = stream_id.encode()
        with self._restored(self._shard_of(name), only=name) as stored:
            return stored.shard.summary(name)

    def forget(self, stream_id: str) -> bool:
        """Return whether a worker has done it. If none runs, the next does it before all else."""
        # Any shard's unread input may hold records of the stream, still to be forwarded.
        unread = self._unread_input()
        unread.setdefault(self._shard_of(stream_id.encode()), {})
        return self._order({shard: Forget(stream_id, ends) for shard, ends in unread.items()})

    def _unread_input(self) -> dict[int, dict[str, int]]:
        """For each shard that has any, where it ends."""
        group, offsets = self.group, self._restorer.offsets
        topics = {known.topic for known in self._head().inputs} - {group.internal.forward}
        inputs = partitions_of(group.cluster, topics)
        ends, committed = patiently(offsets.ends, inputs), patiently(offsets.committed, inputs)
        unread: dict[int, dict[str, int]] = defaultdict(dict)
        for (topic, number), end in ends.items():
            if committed.get((topic, number), (0,))[0] < end:
                unread[number % group.shards][input_name(topic, number)] = end
        return unread

    def set_prior(self, path: Path | None) -> bool:
        packed = path and read_prior(path, self._head().shape.options())
        compressed = zlib.compress(packed) if packed else None
        if len(compressed or b"") > (most := MAX_FORWARDED_BYTES - (1 << 20)):
            raise UsageError(
                f"The prior {path} is over the limit of {most >> 20} MiB when compressed. "
                "Learn it from fewer features."
            )
        return self._order(dict.fromkeys(range(self.group.shards), SetPrior(compressed)))

    def snapshot(self, path: Path) -> int:
        """Return the number of streams."""
        heads, streams, prior = [], 0, None
        with writing(path, Header("snapshot", self._head().shape)) as add:
            for number in range(self.group.shards):
                with self._restored(number) as stored:
                    if stored.head.is_starting:
                        raise SpascError("The group is still starting from its snapshot. Wait.")
                    snapshots.add_streams(add, snapshots.pieces_of(stored))
                    heads.append(stored.head)
                    streams, prior = streams + stored.stream_count, stored.shard.prior
            inputs = snapshots.common_inputs(heads, self.group.internal.forward)
            add(snapshots.Frame(prior=prior, inputs=inputs))
        return streams

    def _head(self) -> Head:
        """Any shard's, for the settings that they all share."""
        for number in range(self.group.shards):
            if head := self._restorer.newest_head(number):
                return head
        raise self._not_started()

    def _not_started(self) -> SpascError:
        return SpascError(f"The group {self.group.name} has no state yet. Start a worker first.")

    def _shard_of(self, stream_id: bytes) -> int:
        shard_of = PARTITIONERS[self._head().shape.settings["partitioner"]][0]
        return shard_of(stream_id, self.group.shards)

    @contextlib.contextmanager
    def _restored(self, number: int, only: bytes | None = None) -> Iterator[StoredShard]:
        with tempfile.TemporaryDirectory(prefix="spasc-") as folder:
            request = Request(number, Path(folder, "shard"), USUAL_MEMORY.bytes // 2, only=only)
            if not (stored := self._restorer.restore(request)):
                raise self._not_started()
            with contextlib.closing(stored.cache):
                yield stored

    def _order(self, commands: Mapping[int, Forwarded]) -> bool:
        group, topic = self.group, self.group.internal.forward
        producer = group.cluster.producer(
            {"message.max.bytes": MAX_FORWARDED_BYTES, "message.timeout.ms": 3000 * REQUEST_SECONDS}
        )
        reports: list[tuple[KafkaError | None, Message]] = []
        for shard, command in commands.items():
            value = encode_forwarded(command)
            producer.produce(topic, value, None, shard, lambda *report: reports.append(report))
        producer.flush()
        for error, _ in reports:
            if error:
                check_access(error, "Write", topic, group.name)
                raise SpascError(f"Cannot write to {topic}: {error.str()}. Try again.")
        return self._is_obeyed({(topic, m.partition() or 0): m.offset() or 0 for _, m in reports})

    def _is_obeyed(self, orders: dict[Partition, int]) -> bool:
        deadline = time.monotonic() + _CONFIRM_SECONDS
        while time.monotonic() < deadline and self.group.has_members():
            committed = patiently(self._restorer.offsets.committed, orders)
            if all(committed.get(place, (0,))[0] > offset for place, offset in orders.items()):
                return True
            time.sleep(0.05)
        return False

"""One transaction at a time, for all of a worker's shards."""

import enum
import functools
import logging
import struct
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from spasc.engine.aside import NOTHING, Meanwhile, work_until
from spasc.errors import SpascError
from spasc.kafka.cluster import PARTITIONERS, check_access, error_of
from spasc.kafka.group import Group
from spasc.kafka.topics import MAX_FORWARDED_BYTES

log = logging.getLogger(__name__)

# A dead worker's open transaction blocks readers for this long.
TIMEOUT_SECONDS = 10
ANY_PARTITION = -1
_USUAL_FAILURES = 20  # a rebalance causes a few

_WRITING = {
    "transaction.timeout.ms": TIMEOUT_SECONDS * 1000,
    "message.max.bytes": MAX_FORWARDED_BYTES,
    "queue.buffering.max.kbytes": 32 << 10,
    "queue.buffering.max.messages": 200_000,
    "linger.ms": 10,  # a commit flushes at once, so this adds no latency
    "batch.size": 900_000,
}
_INCURABLE = {
    KafkaError.MSG_SIZE_TOO_LARGE: "Raise the topic's max.message.bytes to at least 1 MB.",
    KafkaError.RECORD_LIST_TOO_LARGE: "Raise the topic's segment.bytes.",
    KafkaError.INVALID_RECORD: "If the topic is compacted, set cleanup.policy=delete.",
    KafkaError.UNKNOWN_TOPIC_OR_PART: "It has been deleted. Start the worker again.",
    KafkaError._UNKNOWN_TOPIC: "It has been deleted. Start the worker again.",
    KafkaError._UNKNOWN_PARTITION: "It has been deleted. Start the worker again.",
}
# If a callback runs after the client has raised a fatal error, Python reports a SystemError.
_FAILURES = KafkaException, SystemError
_NO_ANSWER = KafkaError(KafkaError._TIMED_OUT, "no answer from Kafka")
_GENERATION = struct.Struct("=7xi")  # in librdkafka's serialised group metadata


@dataclass
class Batch:
    topic: str
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    partition: int = ANY_PARTITION
    headers: dict[str, Any] | None = None
    offsets: list[int] | None = None  # given a list, it gets the records' offsets

    def note_delivery(self, error: KafkaError | None, message: Message) -> None:
        if self.offsets is not None and not error:
            self.offsets.append(message.offset() or 0)


class Outcome(enum.Enum):
    COMMITTED = enum.auto()
    ABORTED = enum.auto()  # nothing landed, and the same may be sent again
    UNKNOWN = enum.auto()  # only Kafka knows what landed, so the shards must be restored


class Transactions:
    def __init__(self, group: Group, partitioner: str) -> None:
        self._group = group
        self._config = _WRITING | {"partitioner": PARTITIONERS[partitioner][1]}
        self._id = f"{group.name}-{uuid.uuid4()}"
        self._failures = 0  # since the last commit
        self._disconnects = 0  # before it
        self._replace_producer()

    def _replace_producer(self) -> None:
        fixed = {"transactional.id": self._id}
        self._producer = self._group.cluster.producer(self._config, fixed)
        self._ready = self._open = self._failed = self._may_have_landed = False
        self._topics: set[str] = set()
        self._fatal: KafkaError | None = None

    def prepare(self, timeout: float) -> bool:
        """Return whether transactions can begin. This also ends any that this worker left open."""
        if not self._ready:
            try:
                self._producer.init_transactions(timeout)
                self._ready = True
            except KafkaException as exception:
                self._check(error := _error_in(exception))
                if not error.retriable():
                    raise SpascError(f"Kafka allows no transactions: {error.str()}") from None
        self._serve_events()
        return self._ready

    def _serve_events(self) -> None:
        try:
            self._producer.poll(0)
        except _FAILURES as exception:  # which is how a fatal error comes
            self._check(_error_in(exception))
            self._failed = True

    def send(self, batch: Batch) -> None:
        """Produce into the transaction. If that fails, `commit` will abort."""
        if self._failed or not self._ready:
            self._failed = True
            return
        try:
            self._begin()
            self._topics.add(batch.topic)
            self._produce(batch)
        except _FAILURES as exception:
            self._check(_error_in(exception))
            self._failed = True

    def _begin(self) -> None:
        if not self._open:
            self._producer.begin_transaction()
            self._open = True

    def _produce(self, batch: Batch) -> None:
        produce: Callable[..., None] = self._producer.produce
        extras: list[Any] = []
        if batch.offsets is not None:
            batch.offsets.clear()
            extras = [batch.partition, batch.note_delivery]
        elif batch.partition != ANY_PARTITION:
            extras = [batch.partition]
        if batch.headers:
            produce = functools.partial(produce, headers=batch.headers)
        sent: list[None] = []  # counts, so that a full queue loses no place
        while len(sent) < len(batch.values):
            values, keys = batch.values[len(sent) :], batch.keys[len(sent) :]
            try:
                sent.extend(map(produce, repeat(batch.topic), values, keys, *map(repeat, extras)))
            except BufferError:
                self._producer.poll(0.01)

    def commit(
        self, offsets: list[TopicPartition], membership: bytes, meanwhile: Meanwhile
    ) -> Outcome:
        """Commit the records and the offsets, if the member is still the group's.

        While Kafka works on that, `meanwhile` is advanced, a small step at a time.
        """
        # The broker takes offsets with generation -1 from anyone, so it would not fence us.
        if self._failed or _GENERATION.unpack_from(membership)[0] < 0:
            return self.abort()
        disconnects = self._group.cluster.disconnects
        try:
            self._begin()
            # With its head stored before its offsets are, a transaction that has passed the
            # broker's check of membership is one that any restore sees, and waits for.
            work_until(lambda: not self._producer.flush(0), meanwhile)
            if self._producer.flush(TIMEOUT_SECONDS):
                raise KafkaException(_NO_ANSWER)
            self._insist(meanwhile, self._producer.send_offsets_to_transaction, offsets, membership)
            self._may_have_landed = True
            self._insist(meanwhile, self._producer.commit_transaction)
        except _FAILURES as exception:
            self._check(error := _error_in(exception))
            return self.abort() if error.txn_requires_abort() else self._give_up(error)
        self._open = self._may_have_landed = False
        self._failures, self._disconnects = 0, disconnects
        return Outcome.COMMITTED

    def abort(self) -> Outcome:
        if self._fatal:
            return self._give_up(self._fatal)
        try:
            if self._open:
                self._insist(NOTHING, self._producer.abort_transaction)
        except _FAILURES as exception:
            return self._give_up(_error_in(exception))
        self._open = self._failed = self._may_have_landed = False
        return self._after_failure()

    def _after_failure(self) -> Outcome:
        """Work that outlasted its transaction is sent again: done again, it would do so for ever.

        But a broker that goes down can lose the markers of a commit that it has confirmed, and
        an abort then takes that commit with it.
        """
        self._serve_events()
        seen, self._disconnects = self._disconnects, self._group.cluster.disconnects
        sure = seen == self._disconnects and not self._may_have_landed
        return Outcome.ABORTED if sure else Outcome.UNKNOWN

    def _insist(self, meanwhile: Meanwhile, call: Callable[..., None], *arguments: Any) -> None:
        """Make a call that waits for Kafka, for no longer than the transaction could live.

        It runs on a thread that can be abandoned, since librdkafka may never return from it if
        the coordinator has left the cluster for a while.
        """
        deadline, done = time.monotonic() + TIMEOUT_SECONDS, Future[None]()
        threading.Thread(
            target=_repeat, args=(call, arguments, deadline, done), daemon=True
        ).start()
        work_until(done.done, meanwhile)
        try:
            done.result(TIMEOUT_SECONDS + 1)
        except TimeoutError:
            raise KafkaException(_NO_ANSWER) from None

    def _give_up(self, error: KafkaError) -> Outcome:
        outcome = self._after_failure()
        log.warning("A transaction failed (%s). Going on with a new producer.", error.str())
        # Closing a client waits for its brokers, so the last reference is dropped elsewhere.
        abandoned = [self._producer]
        self._replace_producer()
        threading.Thread(target=abandoned.clear, daemon=True).start()
        return outcome

    def _check(self, error: KafkaError) -> None:
        if error.fatal() or error.code() == KafkaError._FATAL:
            self._fatal = error
        self._failures += 1
        if self._failures > _USUAL_FAILURES:
            log.warning("Transactions keep failing, and are being retried: %s", error.str())
        named = [topic for topic in self._topics if f"{topic} [" in error.str()] or self._topics
        topics = " or ".join(sorted(named))
        check_access(error, "Write", topics, self._group.name)
        if cure := _INCURABLE.get(error.code()):
            raise SpascError(f"Cannot write to {topics}: {error.str()}. {cure}")


def _repeat(call: Callable[..., None], arguments: Any, deadline: float, done: Future[None]) -> None:
    """A call that failed for now may yet succeed, so it must be repeated, not aborted."""
    while not done.done():
        try:
            call(*arguments, max(deadline - time.monotonic(), 0.1))
            done.set_result(None)
        except _FAILURES as exception:
            if not _error_in(exception).retriable() or time.monotonic() > deadline:
                done.set_exception(exception)
            time.sleep(0.01)


def _error_in(exception: KafkaException | SystemError) -> KafkaError:
    if isinstance(exception, SystemError):
        return KafkaError(KafkaError._FATAL, str(exception.__cause__ or exception), fatal=True)
    return error_of(exception)

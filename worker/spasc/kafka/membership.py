"""The worker's place in its consumer group, which is all the coordination there is."""

from collections.abc import Callable
from typing import Protocol

from confluent_kafka import OFFSET_END, Consumer, KafkaError, TopicPartition

from spasc.errors import SpascError
from spasc.kafka.cluster import check_access
from spasc.kafka.group import Group

_MEMBER = {"session.timeout.ms": 10_000, "heartbeat.interval.ms": 500}
_INCURABLE = KafkaError.INCONSISTENT_GROUP_PROTOCOL, KafkaError.INVALID_SESSION_TIMEOUT


class Owner(Protocol):
    def assigned(self, shards: list[int]) -> None: ...

    def revoked(self, shards: list[int]) -> None:
        """The shards are still ours until this returns."""

    def lost(self, shards: list[int]) -> None:
        """Another worker may have the shards already."""


class Membership:
    """Subscribes to the forward topic, which has one partition for each shard. It reads nothing."""

    def __init__(self, group: Group, owner: Owner) -> None:
        self._group, self._owner = group, owner
        self._consumer = group.cluster.consumer(group.name, _MEMBER)
        self._failure: BaseException | None = None
        self.joined = False

    def join(self) -> None:
        self._consumer.subscribe(
            [self._group.internal.forward],
            on_assign=self._assign,
            on_revoke=lambda _, partitions: self._tell(self._owner.revoked, partitions),
            on_lost=self._lose,
        )

    def poll(self) -> None:
        """Tell the owner of any change."""
        message = self._consumer.poll(0)
        self._raise_failure()
        if message is not None and (error := message.error()):
            check_access(error, "Read", self._group.internal.forward, self._group.name)
            if error.fatal() or error.code() in _INCURABLE:
                raise SpascError(
                    f"Cannot join the group {self._group.name}: {error.str()}. Check that only "
                    "spasc workers use this group, and the session settings (-X)."
                )

    def metadata(self) -> bytes:
        """What lets the broker check that a commit comes from a current member."""
        return bytes(self._consumer.consumer_group_metadata())

    def leave(self) -> None:
        self._consumer.close()
        self._raise_failure()

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self.joined = True
        self._tell(self._owner.assigned, partitions)

    def _lose(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self.joined = False
        self._tell(self._owner.lost, partitions)

    def _tell(
        self, callback: Callable[[list[int]], None], partitions: list[TopicPartition]
    ) -> None:
        try:
            callback([partition.partition for partition in partitions])
        except BaseException as failure:  # the client would not pass it on intact
            self._failure = self._failure or failure

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

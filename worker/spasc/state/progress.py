"""What a head says of the inputs, beyond offsets: for exact snapshots, and for erasures."""

from collections.abc import Mapping

from spasc.events.records import Records
from spasc.state.records import Head, Input, input_name

Offsets = Mapping[tuple[str, int], int]


class Progress:
    def __init__(self, head: Head) -> None:
        self.received, self.erasures = dict(head.received), dict(head.erasures)
        self._sent = {known.name: dict(known.sent) for known in head.inputs}
        self._done_before = {known.name: known.done_before for known in head.inputs}

    def note_sent(self, records: Records, shard: int) -> None:
        sent = self._sent.setdefault(_name(records), {})
        first, _ = sent.get(shard, (records.offsets[0], 0))
        sent[shard] = first, records.offsets[-1] + 1

    def has_sent_to(self, shard: int) -> bool:
        return any(shard in sent for sent in self._sent.values())

    def note_received(self, records: Records) -> None:
        self.received[_name(records)] = records.offsets[-1] + 1

    def done_before(self, records: Records) -> list[int]:
        """See `Input.done_before`. It is empty if it concerns none of these records."""
        return self._still_ahead(_name(records), records.offsets[0])

    def _still_ahead(self, name: str, offset: int) -> list[int]:
        done = self._done_before.get(name, [])
        return done if offset < max(done, default=0) else []

    def erase_again(self, stream_id: str, ends: dict[str, int], offsets: Offsets) -> None:
        """Input from before an erasure would rebuild the stream, so it is erased after that too."""
        if _is_behind(offsets, ends):
            self.erasures[stream_id] = ends

    def due_erasures(self, offsets: Offsets) -> list[str]:
        due = [name for name, ends in self.erasures.items() if not _is_behind(offsets, ends)]
        for stream_id in due:
            del self.erasures[stream_id]
        return due

    def inputs(self, offsets: Offsets, ids: Mapping[str, str]) -> list[Input]:
        inputs = []
        for (topic, partition), offset in offsets.items():
            name = input_name(topic, partition)
            done, sent = self._still_ahead(name, offset), dict(self._sent.get(name, {}))
            inputs.append(Input(topic, partition, offset, ids[topic], done, sent))
        return inputs


def _name(records: Records) -> str:
    return input_name(records.topic, records.partition)


def _is_behind(offsets: Offsets, ends: dict[str, int]) -> bool:
    return any(offset < ends.get(input_name(*place), 0) for place, offset in offsets.items())

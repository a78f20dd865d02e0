"""What a head says of the inputs, beyond offsets. It lets a snapshot be exact under forwarding."""

from collections.abc import Mapping

from spasc.events.records import Records
from spasc.state.records import Head, Input, input_name


class Progress:
    def __init__(self, head: Head) -> None:
        self.received = dict(head.received)
        self._sent = {known.name: dict(known.sent) for known in head.inputs}
        self._done_before = {known.name: known.done_before for known in head.inputs}

    def note_sent(self, records: Records, indices: list[int], shard: int) -> None:
        sent = self._sent.setdefault(_name(records), {})
        first, _ = sent.get(shard, (records.offsets[indices[0]], 0))
        sent[shard] = first, records.offsets[indices[-1]] + 1

    def note_received(self, records: Records) -> None:
        self.received[_name(records)] = records.offsets[-1] + 1

    def done_before(self, records: Records) -> list[int]:
        """See `Input.done_before`. It is empty if it concerns none of these records."""
        return self._still_ahead(_name(records), records.offsets[0])

    def _still_ahead(self, name: str, offset: int) -> list[int]:
        done = self._done_before.get(name, [])
        return done if offset < max(done, default=0) else []

    def inputs(self, offsets: Mapping[tuple[str, int], int], ids: Mapping[str, str]) -> list[Input]:
        inputs = []
        for (topic, partition), offset in offsets.items():
            name = input_name(topic, partition)
            done, sent = self._still_ahead(name, offset), dict(self._sent.get(name, {}))
            inputs.append(Input(topic, partition, offset, ids[topic], done, sent))
        return inputs


def _name(records: Records) -> str:
    return input_name(records.topic, records.partition)

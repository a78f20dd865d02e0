"""What a shard's partition of the forward topic has brought, in the order in which it came."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from spasc.events.records import Original, Records
from spasc.events.refusals import Reason, Refusal
from spasc.kafka.backlog import Chunk
from spasc.kafka.forwarding import Bundle, Forget, Nothing, SetPrior, decode_forwarded
from spasc.kafka.inputs import Source

_DECODED_AHEAD = 3

Content = Chunk | Forget | SetPrior | Nothing | Refusal


class Delivery(NamedTuple):
    record: Original
    content: Content


class Inbox:
    def __init__(self, source: Source, decode: Callable[[Records], Chunk]) -> None:
        self.source, self._decode = source, decode
        self._decoded: deque[Delivery] = deque()

    @property
    def is_empty(self) -> bool:
        return not self._decoded and not self.source.unread

    @property
    def offset(self) -> int:
        """That of the first record that has not been taken."""
        return self._decoded[0].record.offset if self._decoded else self.source.unread_offset

    def decode_ahead(self) -> Iterator[None]:
        """A record at a time. If the decoder raises, the record stays."""
        while self.source.unread and len(self._decoded) < _DECODED_AHEAD:
            record = self.source.unread[0][0].original(0)
            self._decoded.append(Delivery(record, self._content(record)))
            self.source.drop_first()
            yield

    def take(self) -> Delivery:
        if not self._decoded:
            next(self.decode_ahead())
        return self._decoded.popleft()

    def _content(self, record: Original) -> Content:
        try:
            message = decode_forwarded(record.value or b"")
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return Refusal(Reason.MALFORMED, f"only spasc may write to this topic: {error}")
        return self._decode(message.records) if isinstance(message, Bundle) else message

"""A stream's events that wait to be learnt, under a default label.

Real labels come sooner than assumed ones. Learning each as it came would show the model all the
recent positives and none of the recent negatives. So every event waits its full time, and they are
learnt, and scored, in their own order.
"""

from spasc.compiled import inlined, kernel, resize, swap
from spasc.engine.stream import Deferred, Stream


@inlined
def first_deferred(stream: Stream) -> int:
    """The number of the oldest event that has not been learnt."""
    return stream.events - len(stream.deferred) + stream.deferred_done


@inlined
def deferred_event(stream: Stream, number: int) -> Deferred:
    return stream.deferred[number - stream.events + len(stream.deferred)]


@kernel
def defer(stream: Stream, time: int, position: int) -> None:
    count = len(stream.deferred)
    resize(stream, "deferred", count + 1)
    events = stream.deferred
    events[count].time, events[count].event = time, position
    # One event from the far future must not hold up those behind it.
    if count and (count == 1 or events[count - 2].time <= time):
        events[count - 1].time = min(events[count - 1].time, time)


@kernel
def drop_first(stream: Stream) -> None:
    stream.deferred_done += 1
    done, events = stream.deferred_done, stream.deferred
    if 2 * done >= len(events):
        for index in range(len(events) - done):
            swap(events[index], events[index + done])
        resize(stream, "deferred", len(events) - done)
        stream.deferred_done = 0

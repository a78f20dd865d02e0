"""Joins labels to events, and decides what goes into the journal."""

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import entry, inlined, kernel, resize
from spasc.compiled.hashing import same_bytes
from spasc.compiled.raw import Bytes, address_of
from spasc.engine import tally
from spasc.engine.checkpoints import find_or_recall
from spasc.engine.columns import fill
from spasc.engine.core import Core
from spasc.engine.cycle import apply
from spasc.engine.deferred import deferred_event, first_deferred
from spasc.engine.index import find
from spasc.engine.journal import checksum, end_of, read_row, write_row
from spasc.engine.ledger import find_open, horizon_of, is_open, note
from spasc.engine.outputs import publish_prediction, refuse
from spasc.engine.prefetching import fetch_ahead
from spasc.engine.prior import mix_in_prior, trust_after
from spasc.engine.residents import new_stream
from spasc.engine.stream import NO_CLASS, Stream, find_class, is_blank, learnt_bytes, stream_at
from spasc.events import refusals, rows
from spasc.events.limits import MAX_CLASSES, MAX_STATE_BYTES
from spasc.events.rows import Row, row_at

# In bytes of state touched: a fraction of a second, so that no batch can outlast a transaction.
WORK_BUDGET = 1 << 29


@entry
def process(core: Core, batch: NDArray[np.int64]) -> int:
    """Process rows, given by address, until they or the budget run out. Return how many."""
    core.work = 0
    for index in range(len(batch)):
        fetch_ahead(core, batch, index, whole=True)
        if batch[index]:
            core.index = index
            if not _dispatch(core, row_at(batch[index])):
                return index
        if core.work > WORK_BUDGET:
            return index + 1
    return len(batch)


@inlined
def _dispatch(core: Core, row: Row) -> bool:
    """Return False if the budget ran out first, so that the row must come again."""
    root = find_or_recall(core, row.stream_hash, rows.stream_id(row))
    if row.kind == rows.LABEL and _skips(core, row):
        return True
    if not root and (row.kind == rows.EVENT or row.kind == rows.LABEL):
        root = new_stream(core.residents, rows.stream_id(row))
    if not root:
        return True
    stream = stream_at(root)
    if row.kind == rows.EVENT:
        while _ends_a_wait(core, stream, row):
            if core.work > WORK_BUDGET:
                return False
            _learn_deferred(core, stream)
        _take_event(core, stream, row)
    elif row.kind == rows.LABEL:
        if not _join(core, stream, row):
            row.link = find(core.ledger.labels, core.ledger.journal, row)
            _record(core, stream, row, rows.WAITING, row, rows.memo(row))
    elif row.kind == rows.EXPIRED:
        _end_wait(core, stream, row)
    elif not is_blank(stream) and (row.kind == rows.FORGET or not stream.residence.dirty):
        _record(core, stream, row, rows.FORGET, row, _nothing(row))
    return True


@inlined
def _nothing(row: Row) -> Bytes:
    return rows.memo(row)[:0]


@inlined
def _skips(core: Core, label: Row) -> bool:
    skipped = core.rules.skip_from <= label.time < core.rules.skip_to
    core.tally.outcomes[tally.SKIPPED] += skipped
    return skipped


@inlined
def _last_row(stream: Stream) -> int:
    return 0 if is_blank(stream) else stream.seen


@kernel
def write(core: Core, source: Row, kind: int, label: Row, memo: Bytes, previous: int) -> Row:
    position = end_of(core.ledger.journal)
    row = write_row(core.ledger.journal, source, kind, label, memo)
    row.previous = previous
    row.check = checksum(row)
    note(core.ledger, row, position)
    return row


@kernel
def _record(core: Core, stream: Stream, source: Row, kind: int, label: Row, memo: Bytes) -> None:
    position = end_of(core.ledger.journal)
    apply(core, stream, write(core, source, kind, label, memo, _last_row(stream)), position)


@inlined
def _wrong_width(stream: Stream, row: Row) -> bool:
    fixed = stream.labels > 0 and stream.width > 0
    return fixed and row.width != rows.NO_ARRAY and row.width + 1 != stream.width


@kernel
def _take_event(core: Core, stream: Stream, row: Row) -> None:
    if _wrong_width(stream, row):
        refuse(core, row, refusals.WRONG_WIDTH, row.width, stream)
        return
    if learnt_bytes(stream) > MAX_STATE_BYTES and not fill(stream.columns, row, core.step):
        refuse(core, row, refusals.STATE_TOO_LARGE, 0, stream)
        return
    previous, row.number = _last_row(stream), stream.events
    apply(core, stream, row, end_of(core.ledger.journal))
    if core.prior:
        mix_in_prior(core, stream, row)
    row.predicted = publish_prediction(core, row, stream, stream_at(core.prior))
    write(core, row, rows.EVENT, row, core.step.memo, previous)
    if stream.waiting:
        _join_waiting(core, stream, row)
    if row.label_type != rows.ABSENT and not _skips(core, row):
        _join(core, stream, row)


@kernel
def _join(core: Core, stream: Stream, label: Row) -> bool:
    """Return whether the label found its event."""
    position = find_open(core.ledger, label)
    if not position:
        return False
    event = row_at(address_of(core.ledger.events.found.memory))
    if not _within_wait(core, event, label):
        core.tally.too_late += 1
        return False
    first = event.kind == rows.EVENT
    if not first and same_bytes(rows.label(event), rows.label(label)):
        core.tally.outcomes[tally.DUPLICATE] += 1
    elif _can_learn(core, stream, event, label):
        if first or event.assumed:
            tally.count_arrival(core.tally, event, label)
        else:
            core.tally.outcomes[tally.CORRECTED] += 1
        event.link, event.assumed = position if first else 0, False
        if core.rules.default_label and event.number >= first_deferred(stream):
            _record(core, stream, event, rows.HELD, label, rows.memo(event))
        else:
            event.corrects = 0 if first else find_class(stream, rows.label(event)) + 1
            _learn(core, stream, event, label)
    return True


@inlined
def _within_wait(core: Core, event: Row, label: Row) -> bool:
    return abs(float(label.time) - float(event.time)) <= core.rules.label_wait


@kernel
def _can_learn(core: Core, stream: Stream, event: Row, label: Row) -> bool:
    if _wrong_width(stream, event):
        code = refusals.WRONG_WIDTH
    elif learnt_bytes(stream) > MAX_STATE_BYTES:
        code = refusals.STATE_TOO_LARGE
    elif len(stream.classes) >= MAX_CLASSES and find_class(stream, rows.label(label)) == NO_CLASS:
        code = refusals.TOO_MANY_CLASSES
    else:
        return True
    refuse(core, label, code, event.width, stream)
    return False


@kernel
def _learn(core: Core, stream: Stream, event: Row, label: Row) -> None:
    if not event.corrects:
        tally.count_score(core.tally, stream, rows.label(label), event.predicted)
    event.trust = trust_after(core, stream, event, label) if core.prior else stream.trust
    _record(core, stream, event, rows.LEARNT, label, rows.memo(event))


@kernel
def _join_waiting(core: Core, stream: Stream, event: Row) -> None:
    """Join the labels that came before their event, oldest first."""
    ledger, count = core.ledger, 0
    position = find(ledger.labels, ledger.journal, event)
    while position >= horizon_of(ledger):
        label = read_row(ledger.journal, position, core.label)
        if is_open(ledger, position) and _within_wait(core, event, label):
            count += 1
            resize(core, "chain", max(count, len(core.chain)))
            core.chain[count - 1] = position
        position = label.link
    for index in range(count - 1, -1, -1):
        label = read_row(ledger.journal, core.chain[index], core.label)
        _settle(core, stream, label, core.chain[index])
        if not _skips(core, label):
            _join(core, stream, label)


@kernel
def _settle(core: Core, stream: Stream, label: Row, position: int) -> None:
    label.link = position
    _record(core, stream, label, rows.SETTLED, label, _nothing(label))


@kernel
def _end_wait(core: Core, stream: Stream, row: Row) -> None:
    """`row` is a copy of the journal's row at `row.link`: a waiting label, or a deferred event."""
    if row.label_type == rows.ABSENT:
        while is_open(core.ledger, row.link) and first_deferred(stream) <= row.number:
            _learn_deferred(core, stream)
    elif is_open(core.ledger, row.link):
        core.tally.outcomes[tally.UNMATCHED] += 1
        refuse(core, row, refusals.UNMATCHED, 0, stream)
        _settle(core, stream, row, row.link)


@inlined
def _ends_a_wait(core: Core, stream: Stream, event: Row) -> bool:
    """Whether the event shows that its stream's oldest deferred one has waited long enough."""
    if len(stream.deferred) == 0 or _wrong_width(stream, event):
        return False
    oldest = deferred_event(stream, first_deferred(stream))
    return float(event.time) - float(oldest.time) > core.rules.label_wait


@kernel
def _learn_deferred(core: Core, stream: Stream) -> None:
    ledger, oldest = core.ledger, deferred_event(stream, first_deferred(stream))
    position = oldest.label if oldest.label else oldest.event
    event = read_row(ledger.journal, position, core.event)
    event.link, event.assumed = oldest.event, not oldest.label
    event.superseded = find(ledger.events, ledger.journal, event) != position
    label = row_at(core.rules.default_label) if event.assumed else event
    full = len(stream.classes) >= MAX_CLASSES and find_class(stream, rows.label(label)) == NO_CLASS
    if full or _wrong_width(stream, event):
        core.tally.outcomes[tally.SKIPPED] += not event.assumed
        _record(core, stream, event, rows.DROPPED, label, _nothing(event))
    else:
        core.tally.outcomes[tally.ASSUMED] += event.assumed
        _learn(core, stream, event, label)

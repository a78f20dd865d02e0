"""Weighs a stream's own learning against a prior that was learnt from the whole population.

The answer is a mixture of the two. The stream's share in it, its *trust*, is fitted online by EM:
each label moves it towards the part that the stream's own model had in explaining that label.
"""

from spasc.compiled import inlined, kernel, resize
from spasc.engine.columns import fill
from spasc.engine.core import Core
from spasc.engine.cycle import ask
from spasc.engine.stream import NO_CLASS, Stream, class_text, find_class, stream_at
from spasc.events import rows
from spasc.events.rows import Row

MERGED = -1.0  # marks a class of the prior that the stream has too
_FULL_TRUST = 0xFFFF
_FIRST_TRUST = 0.3
_FIRST_WEIGHT = 3  # the first trust counts for this many labels
_MEMORY = 30  # labels
_MARGIN = 0.01  # neither side is ever shut out, so either can come back


@inlined
def _trust(stream: Stream) -> float:
    return stream.trust / _FULL_TRUST if stream.trust else _FIRST_TRUST


@kernel
def _ask_prior(core: Core, row: Row) -> bool:
    """Return whether the prior has an answer. It has none for features that it never saw."""
    prior, step = stream_at(core.prior), core.prior_step
    fits = row.width == rows.NO_ARRAY or row.width + 1 == prior.width
    if fits:
        fill(prior.columns, row, step)
        ask(core, prior, step, prior.events, True)
    else:
        resize(step, "probabilities", 0)
    return fits


@kernel
def mix_in_prior(core: Core, stream: Stream, row: Row) -> None:
    """Scale the two steps' probabilities, so that together they sum to one."""
    if not _ask_prior(core, row):
        return
    prior, own, shared = (
        stream_at(core.prior),
        core.step.probabilities,
        core.prior_step.probabilities,
    )
    trust = _trust(stream) if len(own) else 0.0
    for index in range(len(own)):
        own[index] *= trust
    for index in range(len(shared)):
        shared[index] *= 1 - trust
        twin = find_class(stream, class_text(prior, index))
        if twin != NO_CLASS:
            own[twin] += shared[index]
            shared[index] = MERGED


@kernel
def trust_after(core: Core, stream: Stream, event: Row, label: Row) -> int:
    """The stream's trust once it knows this label. Call it before the label is learnt."""
    known = find_class(stream, rows.label(label))
    if known == NO_CLASS or not _ask_prior(core, event):
        return stream.trust
    fill(stream.columns, event, core.step)
    ask(core, stream, core.step, event.number, True)
    trust, shared = _trust(stream), find_class(stream_at(core.prior), rows.label(label))
    own = trust * core.step.probabilities[known] + 1e-9
    other = (1 - trust) * core.prior_step.probabilities[shared] if shared != NO_CLASS else 0.0
    trust += (own / (own + other) - trust) / min(stream.labels + _FIRST_WEIGHT, _MEMORY)
    return int(_FULL_TRUST * min(max(trust, _MARGIN), 1 - _MARGIN))

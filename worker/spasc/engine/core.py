"""A shard as its kernels see it."""

from typing import Annotated

import numpy as np

from spasc.compiled import Fixed, Struct, Vector, inlined, pointer_to
from spasc.compiled.buffer import Buffer
from spasc.compiled.msgpack import Table
from spasc.compiled.raw import call
from spasc.engine.ledger import Ledger
from spasc.engine.residents import Residents
from spasc.engine.stream import Stream
from spasc.engine.tally import Tally
from spasc.learners.interface import Step

PREDICT, LEARN, CLOSE_WINDOW = range(3)


class Rules(Struct):
    window: int
    label_wait: int  # in milliseconds
    default_label: int  # the address of a row with that label, or 0
    skip_from: int  # labels with timestamps from this one up to `skip_to` are left out
    skip_to: int
    probabilities: bool
    precision: float  # probabilities are rounded to one part in this many


class Core(Struct):
    rules: Rules
    functions: Annotated[Vector[np.int64], Fixed(3)]  # the learner's
    workspace: int
    step: Step
    residents: Residents
    ledger: Ledger
    shelf: int  # the address of the streams' checkpoints, or 0 if all streams stay in memory
    digest: int  # of all checkpoints

    prior: int  # the address of a stream that was learnt from the whole population, or 0
    prior_step: Step

    # What one call of `process` has done.
    index: int  # of the row at hand
    work: int
    predictions: Table
    drifts: Table
    refusals: Table
    tally: Tally

    # Room for rows that are read back from the journal.
    event: Buffer
    label: Buffer
    chain: Vector[np.int64]


class _Opaque(Struct):
    """Stands for a learner's own struct, so that the engine is compiled once for all of them."""


_opaque_at = pointer_to(_Opaque)


@inlined
def call_learner(core: Core, function: int, stream: Stream, step: Step) -> None:
    model, workspace = _opaque_at(stream.residence.model), _opaque_at(core.workspace)
    call(core.functions[function], model, workspace, step)

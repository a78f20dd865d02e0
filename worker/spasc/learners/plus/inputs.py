"""Turns an event into what the parts read: scaled columns, and tokens."""

import math

import numpy as np
from numpy.typing import NDArray

from spasc.compiled import inlined, kernel, resize
from spasc.learners.plus.scaler import MEAN, SPREAD, Scaler, scale
from spasc.learners.plus.vectors import Floats, dot, f32, fill, padded, scramble
from spasc.learners.plus.workspace import Workspace

CONSTANT = 1.0


@inlined
def read_event(
    scaler: Scaler, values: Floats, terms: NDArray[np.uint32], counts: Floats, work: Workspace
) -> None:
    read_columns(scaler, values, work)
    _read_tokens(scaler, values, terms, counts, work)


@kernel
def read_columns(scaler: Scaler, values: Floats, work: Workspace) -> None:
    resize(work, "inputs", padded(len(values) + 1))
    fill(work.inputs, len(work.inputs), 0.0)
    work.inputs[0] = CONSTANT
    scale(scaler, values, work.inputs[1:])


@kernel
def _read_tokens(
    scaler: Scaler, values: Floats, terms: NDArray[np.uint32], counts: Floats, work: Workspace
) -> None:
    """Tokens are the terms, and the columns that look like counts of something uncommon."""
    if len(work.token_keys) < len(values) + len(terms):
        resize(work, "token_keys", len(values) + len(terms))
        resize(work, "token_amounts", len(values) + len(terms))
    work.tokens = 0
    for i in range(len(terms)):
        if counts[i] != 0:
            _add_token(work, terms[i], counts[i])
    means, spreads = scaler.columns[MEAN], scaler.columns[SPREAD]
    for i in range(len(values)):
        if values[i] >= 1 and 0 < means[i] < spreads[i] and values[i] == np.floor(values[i]):
            _add_token(work, scramble(i), f32(1))
    if work.tokens:
        _soften_length(work.token_amounts[: work.tokens])


@inlined
def _soften_length(amounts: Floats) -> None:
    """Let a long text count for more than a short one, but not in proportion."""
    factor = f32(1) / math.sqrt(math.sqrt(f32(dot(amounts, amounts, len(amounts)) + 1e-30)))
    for i in range(len(amounts)):
        amounts[i] *= factor


@inlined
def _add_token(work: Workspace, key: int, count: np.float32) -> None:
    work.token_keys[work.tokens] = max(key, 1)  # 0 marks a free slot
    damped = count if abs(count) <= 1 else math.copysign(1 + math.log(abs(count)) / 2, count)
    work.token_amounts[work.tokens] = damped
    work.tokens += 1

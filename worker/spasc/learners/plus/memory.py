"""A stream's recent labelled events. The neighbours, the forest and the tracker draw on them."""

import numpy as np

from spasc.compiled import Matrix, Struct, Vector, inlined, kernel, resize
from spasc.learners.plus.vectors import Floats
from spasc.learners.plus.workspace import Workspace

BLOCK = 32  # rows are allocated this many at a time
CELLS = 4600  # rows times columns
FEWEST_ROWS = 64
MOST_ROWS = 256
ROOMY = 4  # times as many rows, once a part that needs them has proved itself
MOST_CELLS = 70000  # even then


class Memory(Struct):
    values: Matrix[np.float32]  # by column and row, unscaled; 0 in columns newer than the row
    labels: Vector[np.uint8]
    concepts: Vector[np.int32]
    numbers: Vector[np.uint32]  # of the events, so that a correction can find its row
    stamps: Vector[np.uint32]  # the value of `added` when the row was
    class_rows: Vector[np.int32]
    rows: int
    added: int
    cursor: int
    roomy: bool


@kernel
def remember(
    memory: Memory, values: Floats, label: int, concept: int, number: int, work: Workspace
) -> None:
    resize(memory, "class_rows", max(len(memory.class_rows), label + 1))
    if memory.rows < _capacity(memory, len(values), work):
        row = memory.rows
        memory.rows += 1
    else:
        row = _evict(memory)
    _allocate(memory, len(values))
    for column in range(len(values)):
        memory.values[column, row] = values[column]
    memory.labels[row], memory.concepts[row] = label, concept
    memory.numbers[row], memory.stamps[row] = number, memory.added
    memory.class_rows[label] += 1
    memory.added += 1


@inlined
def _allocate(memory: Memory, width: int) -> None:
    allocated = (memory.rows + BLOCK - 1) // BLOCK * BLOCK
    resize(memory, "values", width, allocated)
    resize(memory, "labels", allocated)
    resize(memory, "concepts", allocated)
    resize(memory, "numbers", allocated)
    resize(memory, "stamps", allocated)


@kernel
def fit_capacity(memory: Memory, roomy: bool, work: Workspace) -> None:
    """Allow more rows, or go back to the newest few."""
    memory.roomy = roomy
    capacity = _capacity(memory, len(memory.values), work)
    if memory.rows <= capacity:
        return
    kept = 0
    for row in range(memory.rows):
        if age(memory, row) < capacity:
            _move_row(memory, row, kept)
            kept += 1
        else:
            memory.class_rows[memory.labels[row]] -= 1
    memory.rows, memory.cursor = kept, 0
    _allocate(memory, len(memory.values))


@inlined
def _move_row(memory: Memory, old: int, new: int) -> None:
    for column in range(len(memory.values)):
        memory.values[column, new] = memory.values[column, old]
    memory.labels[new], memory.concepts[new] = memory.labels[old], memory.concepts[old]
    memory.numbers[new], memory.stamps[new] = memory.numbers[old], memory.stamps[old]


@inlined
def _capacity(memory: Memory, width: int, work: Workspace) -> int:
    if work.clusters:
        return work.clusters
    rows = min(max(CELLS // max(width, 1), FEWEST_ROWS), MOST_ROWS)
    if memory.roomy:
        rows = max(min(rows * ROOMY, MOST_CELLS // max(width, 1)), rows)
    return rows // BLOCK * BLOCK


@inlined
def _evict(memory: Memory) -> int:
    """Free the oldest row, but leave each class its part of half the memory."""
    quota = memory.rows / 2 / len(memory.class_rows)
    while True:
        row = memory.cursor
        memory.cursor = (row + 1) % memory.rows
        if memory.class_rows[memory.labels[row]] > quota:
            memory.class_rows[memory.labels[row]] -= 1
            return row


@inlined
def age(memory: Memory, row: int) -> int:
    """How many rows were added after this one."""
    return int((memory.added - 1 - memory.stamps[row]) & 0xFFFFFFFF)


@kernel
def revise(memory: Memory, number: int, label: int, concept: int) -> None:
    """Give an event, if it is still here, another label or concept."""
    resize(memory, "class_rows", max(len(memory.class_rows), label + 1))
    for row in range(memory.rows):
        if memory.numbers[row] == number & 0xFFFFFFFF:
            memory.class_rows[memory.labels[row]] -= 1
            memory.class_rows[label] += 1
            memory.labels[row], memory.concepts[row] = label, concept


@kernel
def find_rows(memory: Memory, concept: int, newest: int, work: Workspace) -> int:
    """List in `work.rows` a concept's rows among the newest, about oldest first, and count them."""
    resize(work, "rows", memory.rows)
    found = 0
    for offset in range(memory.rows):
        row = (memory.cursor + offset) % memory.rows
        if memory.concepts[row] == concept and age(memory, row) < newest:
            work.rows[found] = row
            found += 1
    return found

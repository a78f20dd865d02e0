"""A few randomised trees, for sharp rules. One at a time is grown again from the memory."""

import numpy as np

from spasc.compiled import Matrix, Struct, Vector, inlined, kernel, resize
from spasc.learners.plus.memory import Memory, find_rows
from spasc.learners.plus.vectors import (
    Floats,
    add_scaled,
    dot,
    fill,
    prefetch_all,
    scramble,
    votes_to_scores,
)
from spasc.learners.plus.workspace import TREES, Workspace

MAX_NODES = 255
SMALLEST_SPLIT = 4  # rows
COLUMN_TRIES = 20
THRESHOLD_TRIES = 4  # more, in the best column
SAMPLE = 128  # rows by which a split is judged
ROWS_PER_PAUSE = 10  # a label passes between two trees for each so many rows
LONGEST_PAUSE = 48
LEAF_MEMORY = 0.9  # the share of its counts that a leaf keeps at each label
MERIT_KEPT = 0.8  # at each new tree
MERIT_SHARED = 0.06  # among all columns, so that none is shut out
CHANCE_GAIN = 1.5  # about what the best split of a useless column gains


class Tree(Struct):
    """A node's children are at `children[node]` and the place after. A leaf has 0 there."""

    children: Vector[np.uint8]
    columns: Vector[np.int32]
    thresholds: Vector[np.float32]
    counts: Matrix[np.float32]  # by node and class


class Forest(Struct):
    trees: list[Tree]
    merits: Vector[np.float32]  # what each column's splits gained lately; it is drawn as often
    grown: int
    waited: int  # labels since the last tree
    pause: int  # and until the next
    draws: int


@kernel
def score_forest(
    forest: Forest, values: Floats, classes: int, scores: Floats, work: Workspace
) -> None:
    fill(scores, classes, 0.0)
    leaves = work.leaves
    for index in range(len(forest.trees)):
        leaves[index] = _leaf(forest.trees[index], values)
        prefetch_all(forest.trees[index].counts[leaves[index]])
    for index in range(len(forest.trees)):
        counts, total = forest.trees[index].counts[leaves[index]], 0.5
        for label in range(len(counts)):
            total += counts[label]
        add_scaled(scores, counts, len(counts), 1 / total)
    votes_to_scores(scores, classes)


@inlined
def _leaf(tree: Tree, values: Floats) -> int:
    """A missing value goes with the low ones."""
    node = 0
    while tree.children[node]:
        node = np.int64(tree.children[node]) + (values[tree.columns[node]] > tree.thresholds[node])
    return node


@kernel
def count_in_leaves(forest: Forest, values: Floats, label: int, classes: int) -> None:
    for index in range(len(forest.trees)):
        tree = forest.trees[index]
        resize(tree, "counts", len(tree.counts), classes)
        counts = tree.counts[_leaf(tree, values)]
        for other in range(classes):
            counts[other] = counts[other] * LEAF_MEMORY if counts[other] > 1e-3 else 0
        counts[label] += 1


@kernel
def tend(forest: Forest, memory: Memory, concept: int, classes: int, work: Workspace) -> None:
    """Call at each label. A young forest changes fast, because its rows do."""
    forest.waited += 1
    if forest.waited < (forest.pause if forest.grown >= TREES else 2):
        return
    rows = find_rows(memory, concept, memory.added, work)
    resize(forest, "trees", min(forest.grown + 1, TREES))
    _fade_merits(forest, len(memory.values))
    _grow(forest, forest.trees[forest.grown % TREES], memory, rows, classes, work)
    forest.grown += 1
    forest.waited, forest.pause = 0, min(rows // ROWS_PER_PAUSE, LONGEST_PAUSE)


@inlined
def _fade_merits(forest: Forest, width: int) -> None:
    resize(forest, "merits", width)
    total = 0.0
    for column in range(width):
        total += forest.merits[column]
    for column in range(width):
        forest.merits[column] = (
            MERIT_KEPT * forest.merits[column] + MERIT_SHARED * total / width + 0.2
        )


@kernel
def _grow(
    forest: Forest, tree: Tree, memory: Memory, rows: int, classes: int, work: Workspace
) -> None:
    """Split breadth first. Each node's rows lie together in `work.rows`, at its span."""
    _resize_tree(tree, MAX_NODES, classes)
    resize(work, "spans", MAX_NODES, 2)
    _accumulate_merits(forest, work)
    for row in range(rows):  # shuffled, so that a span's first rows are a sample of it
        other = _draw(forest, row + 1)
        work.rows[row], work.rows[other] = work.rows[other], work.rows[row]
    spans, node, nodes = work.spans, 0, 1
    spans[0, 0], spans[0, 1] = 0, rows
    while node < nodes:
        start, end = spans[node, 0], spans[node, 1]
        own = work.rows[start:end]
        _count(memory, own, tree.counts[node], classes)
        tree.children[node] = 0
        mixed = dot(tree.counts[node], tree.counts[node], classes) < len(own) ** 2
        may_split = mixed and len(own) >= SMALLEST_SPLIT and nodes + 2 <= MAX_NODES
        if may_split and _choose_split(forest, tree, node, memory, own[:SAMPLE], work):
            middle = start + _partition(
                own, memory.values[tree.columns[node]], tree.thresholds[node]
            )
            spans[nodes, 0], spans[nodes, 1] = start, middle
            spans[nodes + 1, 0], spans[nodes + 1, 1] = middle, end
            tree.children[node] = nodes
            nodes += 2
        node += 1
    _resize_tree(tree, nodes, classes)


@kernel
def _resize_tree(tree: Tree, nodes: int, classes: int) -> None:
    resize(tree, "children", nodes)
    resize(tree, "columns", nodes)
    resize(tree, "thresholds", nodes)
    resize(tree, "counts", nodes, classes)


@inlined
def _draw(forest: Forest, choices: int) -> int:
    forest.draws += 1
    return scramble(forest.draws) * choices >> 31


@inlined
def _accumulate_merits(forest: Forest, work: Workspace) -> None:
    resize(work, "running_merits", len(forest.merits))
    total = 0.0
    for column in range(len(forest.merits)):
        total += forest.merits[column]
        work.running_merits[column] = total


@inlined
def _draw_column(forest: Forest, running_merits: Floats) -> int:
    target = running_merits[-1] * _draw(forest, 1 << 24) / (1 << 24)
    low, high = 0, len(running_merits) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if running_merits[middle] < target else (low, middle)
    return low


@inlined
def _count(memory: Memory, rows: Vector[np.int32], counts: Floats, classes: int) -> None:
    fill(counts, classes, 0.0)
    for i in range(len(rows)):
        counts[memory.labels[rows[i]]] += 1


@kernel
def _choose_split(
    forest: Forest, tree: Tree, node: int, memory: Memory, rows: Vector[np.int32], work: Workspace
) -> bool:
    """Keep the best of some random splits, by Gini's measure. Say whether any gains."""
    classes, counts = tree.counts.shape[1], work.rival_scores
    _count(memory, rows, counts, classes)
    unsplit = dot(counts, counts, classes) / len(rows)
    best = unsplit + 1e-3
    tries = min(COLUMN_TRIES, len(rows))  # among a few rows, more tries only find more flukes
    for attempt in range(tries + min(THRESHOLD_TRIES, len(rows) // 8)):
        refining = attempt >= tries and best > unsplit + 1e-3
        column = (
            np.int64(tree.columns[node]) if refining else _draw_column(forest, work.running_merits)
        )
        values = memory.values[column]
        first, second = rows[_draw(forest, len(rows))], rows[_draw(forest, len(rows))]
        threshold = np.float32(values[first] / 2 + values[second] / 2)
        purity = _purity(values, threshold, memory.labels, rows, counts, work.scores, classes)
        if purity > best:
            best, tree.columns[node], tree.thresholds[node] = purity, column, threshold
    if best > unsplit + CHANCE_GAIN:
        forest.merits[tree.columns[node]] += best - unsplit - CHANCE_GAIN
    return best > unsplit + 1e-3


@inlined
def _purity(
    values: Floats,
    threshold: np.float32,
    labels: Vector[np.uint8],
    rows: Vector[np.int32],
    counts: Floats,
    above: Floats,
    classes: int,
) -> float:
    fill(above, classes, 0.0)
    high = 0
    for i in range(len(rows)):
        is_high = values[rows[i]] > threshold
        above[labels[rows[i]]] += np.float32(is_high)
        high += is_high
    if high == 0 or high == len(rows):
        return 0.0
    low_squares = np.float32(0)
    for label in range(classes):
        low_squares += (counts[label] - above[label]) ** 2
    return dot(above, above, classes) / high + float(low_squares) / (len(rows) - high)


@inlined
def _partition(rows: Vector[np.int32], values: Floats, threshold: np.float32) -> int:
    """Put the low rows first, and count them."""
    low = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[low] = rows[low], row
        low += not values[row] > threshold
    return low

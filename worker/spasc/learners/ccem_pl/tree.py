"""Grows a cluster tree from a partly labelled batch (algorithm 1), and asks it."""

from spasc.compiled import inlined, kernel, resize
from spasc.learners.ccem_pl import kmeans
from spasc.learners.ccem_pl.model import Node, Tree, Workspace
from spasc.learners.geometry import NO_LABEL, Floats, majority, nearest_labelled
from spasc.learners.window import Batch

# A node's precision is its majority's share of its labelled rows, and its purity that of all its
# rows. So purity is measured against the share of the batch that has a label.
LEAST_PRECISION = 0.95
LEAST_PURITY = 0.5
LARGEST_VIRTUAL_LEAF = 10
SMALLEST_REAL_LEAF = 2


@inlined
def real_label(tree: Tree, point: Floats) -> int:
    return _nearest_label(tree, 0, tree.real, point)


@inlined
def virtual_label(tree: Tree, point: Floats) -> int:
    """Only for a tree that has a virtual leaf."""
    return _nearest_label(tree, tree.real, len(tree.labels), point)


@inlined
def _nearest_label(tree: Tree, first: int, end: int, point: Floats) -> int:
    labels = tree.labels[first:end]
    return int(labels[nearest_labelled(tree.centres[first:end], labels, point)])


@kernel
def grow(tree: Tree, batch: Batch, work: Workspace) -> None:
    """The batch must have a label. Nodes are split level by level, until leaves run out."""
    rows = len(batch.labels)
    kmeans.prepare(batch, work)
    resize(work, "label_counts", batch.classes)
    resize(work, "order", rows)
    resize(work, "regrouped", rows)
    for row in range(rows):
        work.order[row] = row
    resize(work, "nodes", 0)
    _add_node(work, 0, rows)
    index, leaves = 0, 1
    while index < len(work.nodes):
        if _label_node(work.nodes[index], batch, work) and leaves < work.most_leaves:
            leaves += _split(index, batch, work.most_leaves - leaves + 1, work) - 1
        index += 1
    _keep_leaves(tree, batch, work, SMALLEST_REAL_LEAF, True)
    if len(tree.labels) == 0:
        _keep_leaves(tree, batch, work, 1, True)
    tree.real = len(tree.labels)
    _keep_leaves(tree, batch, work, 1, False)
    for leaf in range(tree.real, len(tree.labels)):
        tree.labels[leaf] = real_label(tree, tree.centres[leaf])


@inlined
def _add_node(work: Workspace, start: int, end: int) -> None:
    index = len(work.nodes)
    resize(work, "nodes", index + 1)
    work.nodes[index].start, work.nodes[index].end = start, end


@kernel
def _label_node(node: Node, batch: Batch, work: Workspace) -> bool:
    """Give the node its majority label. Return whether it should be split (lines 4 to 14)."""
    counts, size, labelled = work.label_counts, node.end - node.start, 0
    for label in range(batch.classes):
        counts[label] = 0
    for row in work.order[node.start : node.end]:
        if batch.labels[row] != NO_LABEL:
            counts[batch.labels[row]] += 1
            labelled += 1
    node.label = majority(counts)
    if labelled == 0:
        return size > LARGEST_VIRTUAL_LEAF
    most = int(counts[node.label])
    imprecise = most < LEAST_PRECISION * labelled
    return imprecise or most * len(batch.labels) < LEAST_PURITY * batch.labelled * size


@kernel
def _split(index: int, batch: Batch, most: int, work: Workspace) -> int:
    """Return the number of children, or 1 if k-means cannot part the node's rows."""
    start, end = work.nodes[index].start, work.nodes[index].end
    rows = work.order[start:end]
    count = kmeans.cluster(batch, rows, most, work)
    if work.sizes[work.members[rows[0]]] == len(rows):
        return 1
    work.nodes[index].split = True
    known, filled = len(work.nodes), 0
    for cluster in range(count):
        first = filled
        for row in rows:
            if work.members[row] == cluster:
                work.regrouped[filled] = row
                filled += 1
        if filled > first:
            _add_node(work, start + first, start + filled)
    for at in range(len(rows)):
        rows[at] = work.regrouped[at]
    return len(work.nodes) - known


@kernel
def _keep_leaves(tree: Tree, batch: Batch, work: Workspace, smallest: int, real: bool) -> None:
    leaf = count = len(tree.labels)
    for index in range(len(work.nodes)):
        count += _is_kept(work.nodes[index], smallest, real)
    resize(tree, "labels", count)
    resize(tree, "centres", count, batch.points.shape[1])
    for index in range(len(work.nodes)):
        node = work.nodes[index]
        if _is_kept(node, smallest, real):
            tree.labels[leaf] = node.label
            for at in range(node.start, node.end):
                point = batch.points[work.order[at]]
                kmeans.add_to_mean(tree.centres[leaf], point, at - node.start + 1)
            leaf += 1


@inlined
def _is_kept(node: Node, smallest: int, real: bool) -> bool:
    return not node.split and (node.label != NO_LABEL) == real and node.end - node.start >= smallest

"""The parts of `spasc-plus` against plain references, and its kernels with bounds checks on."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spasc.learners.options import LearnerOptions
from spasc.learners.plus import memory, scaler, stack
from spasc.learners.plus.workspace import PARTS, make_workspace

ALL_PARTS = (1 << PARTS) - 1
seeded = settings(max_examples=25, deadline=None, derandomize=True)


def test_the_scaler_finds_each_columns_mean_and_deviation_around_gaps():
    rng = np.random.default_rng(0)
    rows = (rng.random((400, 3)) * [1, 1e-12, 1e25] + [50, 0, 0]).astype(np.float32)
    rows[:2] = rows.min(axis=0), rows.max(axis=0)  # so that no later step is limited
    rows[2:][rng.random((398, 3)) < 0.3] = np.nan
    found = scaler.Scaler()
    with np.errstate(all="ignore"):
        for row in rows:
            scaler.observe(found, row)
    exact = rows.astype(float)
    np.testing.assert_allclose(found.columns[scaler.MEAN], np.nanmean(exact, axis=0), rtol=1e-4)
    np.testing.assert_allclose(found.columns[scaler.SPREAD], np.nanstd(exact, axis=0), rtol=1e-3)


@seeded
@given(st.integers(2, 256), st.integers(0, 1000))
def test_a_memo_of_fixed_size_gives_back_the_leading_probabilities(classes, seed):
    work, weigher = make_workspace(LearnerOptions()), stack.Stack()
    stack.start_stack(weigher, False)
    work.opinions[:] = np.random.default_rng(seed).normal(0, 0.6, work.opinions.shape)
    shares, memo = np.zeros(classes, np.float32), np.zeros(stack.MEMO_BYTES, np.uint8)
    stack.combine(weigher.weights, work.opinions, ALL_PARTS, classes, shares)
    stack.write_memo(work.opinions, ALL_PARTS, shares, classes, memo, work)
    for label in np.argsort(-shares)[:2]:
        recalled = stack.assess(weigher, memo, label, work.contrast)
        assert recalled == pytest.approx(shares[label], rel=0.25, abs=0.01)


@seeded
@given(st.integers(1, 40), st.lists(st.integers(0, 4), min_size=1, max_size=150))
def test_the_memory_keeps_whole_rows_and_always_the_newest(capacity, labels):
    work, kept = make_workspace(LearnerOptions(clusters=capacity)), memory.Memory()
    for number, label in enumerate(labels):
        memory.remember(kept, np.float32([number, label]), label, 0, number, work)
    rows = slice(kept.rows)
    assert kept.rows == min(capacity, len(labels))
    assert len(labels) - 1 in kept.numbers[rows]
    np.testing.assert_array_equal(kept.values[:, rows], [kept.numbers[rows], kept.labels[rows]])
    counts = np.bincount(kept.labels[rows], minlength=len(kept.class_rows))
    np.testing.assert_array_equal(kept.class_rows, counts)


def test_a_common_class_does_not_push_a_rare_one_out_of_the_memory():
    work, kept = make_workspace(LearnerOptions(clusters=32)), memory.Memory()
    for number, label in enumerate([1] * 5 + [0] * 300):
        memory.remember(kept, np.float32([number]), label, 0, number, work)
    assert kept.class_rows.tolist() == [27, 5]


def churn(seed):
    """A stream whose columns, classes, words and rule all change, with late and revised labels."""
    from spasc import Classifier

    rng = np.random.default_rng(seed)
    classifier = Classifier(pool_size=1 + seed % 4, clusters=[None, 1, 70][seed % 3])
    widest, classes = [0, 3, 20, 130][seed % 4], [2, 2, 30][seed % 3]
    truths = []
    for event in range(2500):
        point = rng.normal(size=widest + 2)
        known = 2 + (classes - 2) * event // 2500
        truths.append((int(point[event // 400 % 2] > 0) + event // 900) % known)
        features = {f"x{i}": point[i] for i in range(min(widest, 2 + event // 15))}
        if widest:
            features["kind"] = str(rng.integers(1 + event // 300))
        text = f"a{point[0]:.1f} b{point[1]:.1f} {event}" if seed % 2 or not widest else None
        made = classifier.predict("ada", event, features or None, text=text)
        assert made.confidence is None or 0 < made.confidence <= 1
        late = max(event - int(rng.integers(30)), 0)
        classifier.learn("ada", late, truths[late] if event % 50 else int(rng.integers(known)))


def test_no_kernel_reads_or_writes_out_of_bounds():
    script = f"from {__name__} import churn\nfor seed in range(12): churn(seed)"
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

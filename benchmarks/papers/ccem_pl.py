"""Section 6 of the CCEM-PL paper."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from spasc import Classifier
from spasc.compiled import entry
from spasc.learners.ccem_pl.ensemble import renew, vote
from spasc.learners.ccem_pl.model import Ensemble, make_workspace
from spasc.learners.geometry import NO_LABEL
from spasc.learners.options import LearnerOptions
from tests.support.tools import jars, java

from ..accuracy.streams import from_folder
from ..speed.report import Report
from .scoring import SEEDS, replayed, spread

HERE = Path(__file__).parent
LABEL_SHARE, CHUNK, TREES = 0.6, 300, 5
# MOA's description of each, and the paper's figure for it with Hoeffding trees, if it prints one.
PEERS = {
    "AWE": (f"meta.AccuracyWeightedEnsemble -n {TREES} -c {CHUNK}", None),
    "AUE": (f"meta.AccuracyUpdatedEnsemble -n {TREES} -c {CHUNK}", "83.08"),
    "Leveraging Bagging": (f"meta.LeveragingBag -s {TREES}", "86.17"),
    "OzaBagAdwin": (f"meta.OzaBagAdwin -s {TREES}", None),
}


@entry
def _learn_and_predict(ensemble, work, points):
    renew(ensemble, work, work.batch)
    shares = np.zeros((len(points), work.batch.classes), np.float32)
    for row in range(len(points)):
        vote(ensemble, work, points[row], shares[row])
    return shares


def looking_ahead(points, classes, revealed):
    """Each tree grows from one chunk's labelled rows and all the next chunk's, without labels."""
    ensemble, work = Ensemble(), make_workspace(LearnerOptions(pool_size=TREES))
    batch, made = work.batch, []
    for start in range(CHUNK, len(points), CHUNK):
        known = start - CHUNK + np.flatnonzero(revealed[start - CHUNK : start])
        coming = points[start : start + CHUNK]
        batch.points = np.vstack([points[known], coming])
        batch.labels = np.r_[classes[known], np.full(len(coming), NO_LABEL)]
        batch.labelled, batch.classes = len(known), classes.max() + 1
        made.append(_learn_and_predict(ensemble, work, coming).argmax(axis=1))
    return np.mean(np.concatenate(made) == classes[CHUNK:])


def moa(description, points, classes, revealed, batch):
    """MOA predicts `batch` rows, and then learns those of them whose labels are revealed."""
    with tempfile.NamedTemporaryFile("w") as file:
        np.savetxt(file, np.column_stack([points, classes, revealed]), "%d", ",")
        file.flush()
        program = [java(), "-cp", jars(HERE / "moa.pom.xml"), HERE / "Peers.java"]
        made = subprocess.check_output([*program, description, file.name, str(batch)])
    return np.mean(np.array(made.split(), int)[CHUNK:] == classes[CHUNK:])


def accuracy(folder):
    (stream,) = from_folder(folder, ["spam"])
    points = stream.numbers().astype(np.float32)
    classes = np.unique(stream.labels, return_inverse=True)[1]
    masks = [np.random.default_rng(seed).random(len(points)) < LABEL_SHARE for seed in SEEDS]
    print("\nCCEM-PL and its peers: accuracy (%) on spam\n")
    report = Report("method            ", "paper", "paper's protocol   ", "live               ")
    ahead = [looking_ahead(points, classes, mask) for mask in masks]
    live = replayed(stream, CHUNK, learner="ccem-pl", pool_size=TREES, label_share=LABEL_SHARE)
    report.row("CCEM-PL", "89.68", spread(ahead), spread(live))
    for name, (description, published) in PEERS.items():
        by_chunk = [moa(description, points, classes, np.ones(len(points)), CHUNK)]
        live = [moa(description, points, classes, mask, 1) for mask in masks]
        report.row(name, published, spread(by_chunk), spread(live))


def size(_folder):
    """As large as the paper's Spam-Enron: 0/1 words from 40 topics, whose classes drift."""
    rows, width, chunk, trees, part = 125_000, 2044, 500, 15, 5000
    rng = np.random.default_rng(0)
    topics, classes = rng.beta(0.3, 6, (40, width)), rng.integers(2, size=40)
    classifier = Classifier(learner="ccem-pl", window=chunk, pool_size=trees)
    seconds, right = 0, 0
    for _ in range(rows // part):
        classes[rng.integers(40)] ^= 1
        drawn = rng.integers(40, size=part)
        points = (rng.random((part, width), np.float32) < topics[drawn]).astype(np.float32)
        labels = classes[drawn] ^ (rng.random(part) < 0.05)
        shown = np.ma.masked_array(labels, rng.random(part) >= LABEL_SHARE)
        start = time.perf_counter()
        made = classifier.predict_many(points, shown)
        seconds += time.perf_counter() - start
        right += np.sum(made.labels == labels)
    print("\nCCEM-PL on a generated stream, through the Python API\n")
    report = Report("rows   ", "features", "trees", "seconds", "accuracy (%)")
    kept = classifier.inspect("default").pool_size
    report.row(f"{rows:,}", f"{width:,}", str(kept), f"{seconds:.1f}", spread([right / rows]))

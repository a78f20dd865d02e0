"""Scores our learners, through the code behind `spasc replay`."""

import dataclasses
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spasc.learners import plus
from spasc.learners.plus.workspace import make_workspace
from spasc.offline.options import ReplayOptions
from spasc.offline.replay import replay

from .streams import LABEL_SHARE


def summary(stream, without=(), **options):
    """`without` lists the parts of `spasc-plus` to leave out."""

    def workspace(learner_options):
        work = make_workspace(learner_options)
        work.left_out = sum(1 << part for part in without)
        return work

    with mock.patch.object(plus, "LEARNER", dataclasses.replace(plus.LEARNER, workspace=workspace)):
        return replay(stream.file, ReplayOptions(**{"label_share": LABEL_SHARE} | options))


def accuracy(stream, seeds=None, **options):
    """In per cent, averaged over the seeds."""
    runs = [summary(stream, seed=seed, **options) for seed in seeds or stream.seeds]
    return 100 * np.mean([run["accuracy"] for run in runs])


def calibration_error(stream, seed):
    """The expected gap between confidence and accuracy, in ten equal bins."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "predictions.csv")
        summary(stream, seed=seed, predictions=file)
        as_text = csv.ConvertOptions(column_types={"prediction": pa.string()})
        made = csv.read_csv(file, convert_options=as_text)
    confidences = made["confidence"].to_numpy()
    given = ~np.isnan(confidences)
    gaps = ((made["prediction"].to_numpy() == stream.labels) - confidences)[given]
    bins = np.minimum(confidences[given] * 10, 9).astype(int)
    return np.abs(np.bincount(bins, gaps)).sum() / len(gaps)

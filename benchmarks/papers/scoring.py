"""Both papers count accuracy after the first window, on which nothing has been learnt."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spasc.offline.options import ReplayOptions
from spasc.offline.replay import replay

SEEDS = range(5)


def replayed(stream, window, **options):
    """The accuracy of `spasc replay`, for each seed."""
    as_text, scores = csv.ConvertOptions(column_types={"prediction": pa.string()}), []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "predictions.csv")
        for seed in SEEDS:
            replay(
                stream.file, ReplayOptions(window=window, seed=seed, predictions=file, **options)
            )
            made = csv.read_csv(file, convert_options=as_text)["prediction"].to_numpy()
            scores.append(np.mean((made == stream.labels)[window:]))
    return scores


def spread(scores):
    low, mean, high = (100 * summary(scores) for summary in (np.min, np.mean, np.max))
    return f"{mean:.1f}" + (f" ({low:.1f} to {high:.1f})" if len(scores) > 1 else "")

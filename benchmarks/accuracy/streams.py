"""The streams' files, and the protocol that every contender is scored by."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

SCORED = (
    "electricity",
    "email_data",
    "hyperplanes",
    "insects",
    "kddcup99",
    "noaa_weather",
    "outdoor",
    "recurring_planes",
    "spam",
    "usenet1",
)
LABEL_SHARE = 0.2
DELAYS = (0, 100)
SHORT = 10_000  # rows; a shorter stream is scored over three seeds


class Stream:
    def __init__(self, file):
        self.file, self.name = file, file.name.partition(".")[0]
        labels = csv.ConvertOptions(include_columns=["label"], column_types={"label": pa.string()})
        self.labels = self._read(labels)["label"].to_numpy()
        self.seeds = range(3 if len(self.labels) < SHORT else 1)

    def _read(self, conversion=None):
        parsing = csv.ParseOptions(newlines_in_values=True)
        return csv.read_csv(self.file, csv.ReadOptions(block_size=1 << 28), parsing, conversion)

    def revealed(self, seed):
        """The rows whose labels `spasc replay --label-share` reveals."""
        return np.random.default_rng(seed).random(len(self.labels)) < LABEL_SHARE

    def numbers(self):
        """The features for a peer: categories are one-hot, and NaN is missing."""
        columns = []
        for column in self._read().drop_columns("label").columns:
            if pa.types.is_string(column.type):
                columns += [pc.equal(column, value).to_numpy() for value in column.unique()]
            else:
                columns.append(column.to_numpy())
        return np.column_stack(columns).astype(float)


def from_folder(folder, names=SCORED):
    return [Stream(folder / f"{name}.csv.gz") for name in names]


def written_to(folder, makers):
    """Generated streams go through files too, so that they take the path that users' files do."""
    streams = []
    for name, make in makers.items():
        features, classes = make()
        columns = {f"x{i}": pa.array(x, from_pandas=True) for i, x in enumerate(features.T)}
        csv.write_csv(pa.table(columns | {"label": classes}), folder / f"{name}.csv")
        streams.append(Stream(folder / f"{name}.csv"))
    return streams

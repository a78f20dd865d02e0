"""Runs other libraries' learners, at their defaults, on the labels that `spasc replay` reveals.

A peer is made from a stream's width and number of classes. `encode` turns a row into its input.
"""

import csv
from collections import defaultdict

import numpy as np


class River:
    def __init__(self, model):
        self.predict, self.learn = model.predict_one, model.learn_one

    def encode(self, row):
        return {column: value for column, value in enumerate(row.tolist()) if value == value}


class VowpalWabbit:
    def __init__(self, classes):
        from vowpalwabbit import Workspace

        self._model = Workspace(oaa=classes, quiet=True)

    def encode(self, row):
        return "| " + " ".join(f"x{i}:{row[i]}" for i in np.flatnonzero(np.nan_to_num(row)))

    def predict(self, text):
        return self._model.predict(text) - 1

    def learn(self, text, label):
        self._model.learn(f"{label + 1} {text}")


class Moa:
    def __init__(self, name, width, classes, **options):
        from capymoa import classifier, ssl
        from capymoa.core import Instance, LabeledInstance
        from capymoa.stream import Schema

        self._plain, self._labelled = Instance.from_array, LabeledInstance.from_array
        columns = [f"x{column}" for column in range(width)] + ["label"]
        self._schema = Schema.from_custom(
            columns, "label", {"label": list(map(str, range(classes)))}
        )
        self._unsupervised = hasattr(ssl, name)
        self._model = getattr(ssl if self._unsupervised else classifier, name)(
            self._schema, **options
        )

    def encode(self, row):
        return row

    def predict(self, row):
        instance = self._plain(self._schema, row)
        label = self._model.predict(instance)
        if self._unsupervised:
            self._model.train_on_unlabeled(instance)
        return label

    def learn(self, row, label):
        self._model.train(self._labelled(self._schema, row, label))


def make_peer(name, width, classes, seed):
    from river import dummy, forest, linear_model, preprocessing, tree

    return {
        "river-softmax": lambda: River(
            preprocessing.StandardScaler() | linear_model.SoftmaxRegression()
        ),
        "river-arf": lambda: River(forest.ARFClassifier(seed=seed)),
        "river-hat": lambda: River(tree.HoeffdingAdaptiveTreeClassifier(seed=seed)),
        "river-last-label": lambda: River(dummy.NoChangeClassifier()),
        "vw-oaa": lambda: VowpalWabbit(classes),
        "moa-ht": lambda: Moa("HoeffdingTree", width, classes),
        "moa-arf30": lambda: Moa(
            "AdaptiveRandomForestClassifier", width, classes, ensemble_size=30
        ),
        "moa-levbag": lambda: Moa("LeveragingBagging", width, classes, ensemble_size=10),
        "moa-samknn": lambda: Moa("SAMkNN", width, classes),
        "moa-sleade": lambda: Moa("SLEADE", width, classes),
    }[name]()


RIVER = ("river-softmax", "river-arf", "river-hat")
PEERS = (
    *RIVER,
    *("river-last-label", "vw-oaa"),
    *("moa-ht", "moa-arf30", "moa-levbag", "moa-samknn", "moa-sleade"),
)


def right_answers(peer, numbers, labels, revealed, delay):
    right, waiting = 0, {}
    for row, label in enumerate(labels):
        features = peer.encode(numbers[row])
        right += peer.predict(features) == label
        if revealed[row]:
            waiting[row + delay] = features, label
        if row in waiting:
            peer.learn(*waiting.pop(row))
    return right


def accuracy(name, stream, delay):
    """In per cent, averaged over the stream's seeds."""
    numbers, codes = stream.numbers(), {}
    labels = [codes.setdefault(label, len(codes)) for label in stream.labels]
    right = [
        right_answers(
            make_peer(name, numbers.shape[1], len(codes), seed),
            numbers,
            labels,
            stream.revealed(seed),
            delay,
        )
        for seed in stream.seeds
    ]
    return 100 * np.mean(right) / len(labels)


def recorded(file):
    """Each peer's accuracy, by (stream, delay), from a CSV file with those four columns."""
    scores = defaultdict(dict)
    if file.exists():
        for row in csv.DictReader(file.read_text().splitlines()):
            scores[row["stream"], int(row["delay"])][row["peer"]] = float(row["accuracy"])
    return scores

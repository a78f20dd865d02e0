"""SPASC in plain NumPy, from the paper's equations. It keeps every row, and takes no shortcut."""

import math
from collections import Counter

import numpy as np

from spasc.learners.geometry import draw


class ClusterClassifier:
    def __init__(self, batch, clusters, seed):
        self.settled = [[] for _ in range(min(clusters, len(batch)))]
        self.means = [None] * len(self.settled)
        dealt = [0] * len(batch)
        for row in range(len(batch)):
            other = draw(seed, row, row + 1)
            dealt[row], dealt[other] = dealt[other], row % len(self.settled)
        self.maximise(batch, dealt)
        self.update(batch)

    def update(self, batch):
        for _ in range(10):
            self.maximise(batch, [self.expect(x, label) for x, label in batch])
        self.settled = self.members

    def expect(self, x, label):
        """Equations 25, 34 and 35."""
        everyone = range(len(self.means))
        alike = [q for q in everyone if label is not None and self.majority(q) == label]
        return self.nearest(x, alike or everyone)

    def maximise(self, batch, assignment):
        """Equation 41."""
        self.members = [list(rows) for rows in self.settled]
        for row, q in zip(batch, assignment, strict=True):
            self.members[q].append(row)
        for q, rows in enumerate(self.members):
            if rows:
                self.means[q] = np.mean([x for x, _ in rows], axis=0)
        self.counts = [Counter(y for _, y in rows if y is not None) for rows in self.members]

    def majority(self, q):
        return max(sorted(self.counts[q]), key=self.counts[q].get, default=None)

    def nearest(self, x, among=None):
        among = among or [q for q, counts in enumerate(self.counts) if counts]
        return min(among, key=lambda q: np.sum((x - self.means[q]) ** 2))

    def classify(self, x):
        return self.majority(self.nearest(x))

    def posterior(self, x, label, classes):
        counts = self.counts[self.nearest(x)]
        return (counts[label] + 0.1 / classes) / (counts.total() + 0.1)

    def error(self, labelled):
        return np.mean([self.classify(x) != label for x, label in labelled])


class Spasc:
    """Classes are numbered in the order in which they first come. Each batch needs a label."""

    def __init__(self, assignment, clusters, pool_size, beta):
        self.assignment, self.clusters, self.most, self.beta = assignment, clusters, pool_size, beta
        self.pool, self.weights, self.batch_means, self.rows = [], [], [], []
        self.current = self.classes = 0

    def best(self, scores):
        tied = [j for j, score in enumerate(scores) if math.isclose(score, max(scores))]
        return self.current if self.current in tied else tied[0]

    def predict(self, x):
        """The concept, and each class's probability."""
        j = self.best(self.weights)
        return j, [self.pool[j].posterior(x, c, self.classes) for c in range(self.classes)]

    def learn(self, x, label):
        """Equation 2."""
        self.classes = max(self.classes, label + 1)
        for j, member in enumerate(self.pool):
            self.weights[j] *= self.beta ** (member.classify(x) != label)

    def update(self, batch, seed):
        """Procedure 3."""
        labelled = [(x, label) for x, label in batch if label is not None]
        mean = np.mean([x for x, _ in batch], axis=0)
        self.rows += [x for x, _ in batch]
        if self.assignment == "bayesian":
            similarities = self.bayesian(mean, len(batch), labelled) if self.pool else []
            threshold = (len(batch) + len(labelled)) * math.log(0.65)
        else:
            similarities, threshold = [1 - member.error(labelled) for member in self.pool], 0.95
        if self.pool and (max(similarities) > threshold or len(self.pool) == self.most):
            self.current = self.best(similarities)
            self.pool[self.current].update(batch)
        else:
            self.current = len(self.pool)
            self.pool.append(ClusterClassifier(batch, self.clusters, seed))
            self.batch_means.append([])
        self.batch_means[self.current].append(mean)
        self.weights = [self.beta ** (2 * member.error(labelled)) for member in self.pool]

    def bayesian(self, mean, k, labelled):
        """Equation 17."""
        variance = 10 * np.var(self.rows, axis=0).max()
        gaps = np.array([mean - np.mean(means, axis=0) for means in self.batch_means])
        densities = np.exp(-(gaps**2).sum(axis=1) / (2 * variance))
        return [
            sum(math.log(member.posterior(x, label, self.classes)) for x, label in labelled)
            + k * math.log(p)
            for member, p in zip(self.pool, densities / densities.sum(), strict=True)
        ]

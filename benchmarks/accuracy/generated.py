"""Streams of kinds that the scored ones lack. Each function returns (features, classes)."""

import numpy as np
from river import datasets
from river.datasets import synth

ROWS = 10_000


def take(*generators):
    """Equal stretches of each River generator in turn, so each seam is an abrupt drift."""
    rows = [row for generator in generators for row in generator.take(ROWS // len(generators))]
    features = np.array([list(x.values()) for x, _ in rows], dtype=float)
    return features, np.array([int(y) for _, y in rows])


def loan_rules():
    """A survey with sharp rules, which change twice."""
    return take(*(synth.Agrawal(rule, seed=rule, perturbation=0.05) for rule in (1, 2, 4, 1)))


def survey():
    """Answers from 1 to 5, of which four decide; 5% are missing."""
    rng = np.random.default_rng(1)
    x = rng.integers(1, 6, (ROWS, 25)).astype(float)
    y = np.where(x[:, 3] >= 4, x[:, 7] <= 2, np.where(x[:, 11] == 3, 2, x[:, 19] >= 4))
    x[rng.random(x.shape) < 0.05] = np.nan
    return x, y


def random_tree():
    return take(synth.RandomTree(3, 4, n_classes=4, n_num_features=10, max_tree_depth=6))


def stagger():
    return take(*(synth.STAGGER(rule, seed=i) for i, rule in enumerate((0, 1, 2, 0, 1))))


def sea():
    return take(*(synth.SEA(variant, noise=0.1, seed=variant) for variant in range(4)))


def sine():
    return take(*(synth.Sine(rule, seed=rule, has_noise=True) for rule in range(4)))


def led():
    return take(synth.LED(seed=1, noise_percentage=0.1, irrelevant_features=True))


def waveform():
    return take(synth.Waveform(seed=1, has_noise=True))


def moving_blobs():
    return take(synth.RandomRBFDrift(1, 2, 5, 10, n_centroids=50, change_speed=0.0005))


def sensors():
    """Activities in runs, read by 48 correlated sensors whose baselines wander."""
    rng = np.random.default_rng(2)
    y = np.repeat(rng.integers(0, 6, ROWS), rng.geometric(1 / 25, ROWS))[:ROWS]
    hidden = rng.normal(size=(6, 8))[y] * 0.7 + rng.normal(size=(ROWS, 8))
    wander = np.cumsum(rng.normal(0, 0.03, (ROWS, 48)), axis=0)
    return np.tanh(hidden / 2) @ rng.normal(size=(8, 48)) + wander + rng.normal(
        size=wander.shape
    ), y


def images():
    """Ten glyphs of 16 x 16 pixels, shifted and noisy."""
    rng = np.random.default_rng(3)
    glyphs = np.kron(rng.random((10, 4, 4)) < 0.4, np.ones((4, 4)))
    y = rng.integers(0, 10, ROWS)
    shifted = [np.roll(glyphs[k], rng.integers(-2, 3, 2), (0, 1)).ravel() for k in y]
    return np.clip(200 * np.array(shifted) + rng.normal(0, 60, (ROWS, 256)), 0, 255).round(), y


def rare_class():
    """Two in a hundred are positive, and lie in two pockets."""
    rng = np.random.default_rng(4)
    y = rng.random(ROWS) < 0.02
    pockets = rng.normal(0, 1.1, (2, 20))[rng.integers(0, 2, ROWS)]
    return rng.normal(size=(ROWS, 20)) + pockets * y[:, None], y.astype(int)


def many_classes():
    """A hundred classes with a long tail."""
    rng = np.random.default_rng(5)
    shares = 1 / np.arange(3, 103)
    y = rng.choice(100, ROWS, p=shares / shares.sum())
    return rng.normal(size=(100, 24))[y] + rng.normal(size=(ROWS, 24)), y


def odd_scales():
    """Scales from 1e-9 to 1e9, heavy tails, offsets, constants, a counter and wild values."""
    rng = np.random.default_rng(6)
    hidden = rng.normal(size=(ROWS, 12))
    y = hidden @ rng.normal(size=12) > 0.5
    x = np.hstack([np.exp(2.5 * hidden[:, :6]), hidden[:, 6:] + 1000]) * np.logspace(-9, 9, 12)
    x[rng.random(x.shape) < 0.001] = 1e30
    return np.column_stack([x, np.full(ROWS, 7.0), 1.7e9 + 60 * np.arange(ROWS)]), y.astype(int)


def checkerboard():
    """No single feature says anything."""
    x = np.random.default_rng(7).random((ROWS, 5))
    return x, (x[:, :2] * 3).astype(int).sum(axis=1) % 2


def bundled(dataset):
    """A small real set that ships with River."""
    rows = list(dataset)
    classes = np.unique([y for _, y in rows], return_inverse=True)[1]
    return np.array([list(x.values()) for x, _ in rows], dtype=float), classes


BUNDLED = {
    "bananas": lambda: bundled(datasets.Bananas()),
    "image_segments": lambda: bundled(datasets.ImageSegments()),
    "phishing": lambda: bundled(datasets.Phishing()),
}
GENERATED = {
    make.__name__: make
    for make in (
        loan_rules,
        survey,
        random_tree,
        stagger,
        sea,
        sine,
        led,
        waveform,
        moving_blobs,
        sensors,
        images,
        rare_class,
        many_classes,
        odd_scales,
        checkerboard,
    )
}

"""Two classifiers over tokens, which share one bounded table: softmax regression and naive Bayes.

Both cost time by an event's tokens alone.
"""

import math

import numpy as np

from spasc.compiled import Vector, assign, clear, inlined, kernel, resize
from spasc.compiled.raw import address_of, prefetch
from spasc.learners.plus.linear import find_errors
from spasc.learners.plus.vectors import Floats, add_scaled, copy, f32, fill, softmax
from spasc.learners.plus.workspace import BAYES, WORDS, Words, Workspace

MAX_CELLS = 1 << 18  # slots times classes; a full table forgets its rarest tokens
MAX_SLOTS = 1 << 16
PROBES = 8
WORD_PRIOR = 3.0  # the variance of a token's weight
BIAS_RATE = 0.7
SMOOTHING = 0.3  # counts added to each token, shared among the classes by their size


@kernel
def score_words(
    words: Words, classes: int, work: Workspace, regression: Floats, bayes: Floats
) -> None:
    fill(regression, classes, 0.0)
    fill(bayes, classes, 0.0)
    known, found, everything = len(words.totals), 0, 0.0
    if known == 0:
        return
    for token in range(work.tokens):
        _prefetch_home(words, work.token_keys[token])
    products, rarities = work.products, work.scores
    for label in range(known):
        everything += words.totals[label] + 1
    for label in range(known):
        products[label], rarities[label] = 1, everything / (words.totals[label] + 1)
    for token in range(work.tokens):
        slot = _find(words.keys, work.token_keys[token])
        if slot < 0:
            continue
        found += 1
        for label in range(known):
            regression[label] += words.weights[slot, label] * work.token_amounts[token]
            products[label] *= words.counts[slot, label] * rarities[label] + f32(SMOOTHING)
        if found % 16 == 0:  # a logarithm now and then is enough to prevent overflow
            _take_logarithms(work, known, bayes)
    _take_logarithms(work, known, bayes)
    # Tokens are far from independent, so their evidence grows more slowly than their number.
    damping = 1 / math.sqrt(max(found, 1))
    for label in range(known):
        bayes[label] = damping * bayes[label] + words.biases[label]


@inlined
def _take_logarithms(work: Workspace, classes: int, sums: Floats) -> None:
    for label in range(classes):
        sums[label] += math.log(work.products[label])
        work.products[label] = 1


@kernel
def learn_words(words: Words, label: int, classes: int, work: Workspace) -> None:
    _make_room(words, classes, work.tokens, work.spare_words)
    _learn_biases(words, label, classes, work)
    if len(work.slots) < work.tokens:
        resize(work, "slots", work.tokens)
    errors, variance = work.scores, 0.0
    fill(errors, classes, 0.0)
    for token in range(work.tokens):
        slot = work.slots[token] = _claim(words, work.token_keys[token])
        amount = work.token_amounts[token]
        words.counts[slot, label] += 1
        variance += WORD_PRIOR * (1 - words.explained[slot]) * amount**2
        for other in range(classes):
            errors[other] += words.weights[slot, other] * amount
    words.totals[label] += work.tokens
    _, certainty = find_errors(classes, label, variance, work)
    for token in range(work.tokens):
        slot = work.slots[token]
        gain = (1 - words.explained[slot]) * work.token_amounts[token]
        words.explained[slot] += WORD_PRIOR * certainty * gain**2
        for other in range(classes):
            words.weights[slot, other] += WORD_PRIOR * gain * errors[other]


@inlined
def _learn_biases(words: Words, label: int, classes: int, work: Workspace) -> None:
    """Naive Bayes leans towards the class whose vocabulary it knows best. Learn to offset that."""
    bayes = work.rival_opinions[BAYES]
    score_words(words, classes, work, work.rival_opinions[WORDS], bayes)
    softmax(bayes, classes)
    bayes[label] -= 1
    words.labels += 1
    add_scaled(words.biases, bayes, classes, -BIAS_RATE / math.sqrt(words.labels))


@inlined
def _prefetch_home(words: Words, key: int) -> None:
    slot = key & (len(words.keys) - 1)
    prefetch(address_of(words.keys[slot:]))
    prefetch(address_of(words.weights[slot]))
    prefetch(address_of(words.counts[slot]))


@inlined
def _find(keys: Vector[np.uint32], key: int) -> int:
    for probe in range(PROBES):
        slot = (key + probe) & (len(keys) - 1)
        if keys[slot] == key:
            return slot
        if keys[slot] == 0:
            break
    return -1


@kernel
def _claim(words: Words, key: int) -> int:
    """The token's slot. A new token takes a free one, or else that of the rarest nearby."""
    rarest, fewest = 0, np.inf
    for probe in range(PROBES):
        slot = (key + probe) & (len(words.keys) - 1)
        if words.keys[slot] == key:
            return slot
        if words.keys[slot] == 0:
            rarest = slot
            words.used += 1
            break
        count = 0.0
        for label in range(len(words.totals)):
            count += words.counts[slot, label]
        if count < fewest:
            rarest, fewest = slot, count
    words.keys[rarest], words.explained[rarest] = key, 0
    for label in range(len(words.totals)):
        words.weights[rarest, label] = words.counts[rarest, label] = 0
    return rarest


@kernel
def _make_room(words: Words, classes: int, tokens: int, spare: Words) -> None:
    """Move the tokens to a table of the right size, if this one is not."""
    slots = max(len(words.keys), PROBES)
    while slots * 2 < (words.used + tokens) * 3 and slots < MAX_SLOTS:
        slots *= 2
    while slots * classes > MAX_CELLS:
        slots //= 2
    if slots == len(words.keys) and classes == len(words.totals):
        return
    assign(spare, words)
    clear(words)
    resize(words, "keys", slots)
    resize(words, "explained", slots)
    resize(words, "weights", slots, classes)
    resize(words, "counts", slots, classes)
    resize(words, "totals", classes)
    resize(words, "biases", classes)
    words.labels = spare.labels
    copy(words.biases, spare.biases, len(spare.totals))
    copy(words.totals, spare.totals, len(spare.totals))
    for old in range(len(spare.keys)):
        if spare.keys[old]:
            new = _claim(words, spare.keys[old])
            words.explained[new] = spare.explained[old]
            copy(words.weights[new], spare.weights[old], len(spare.totals))
            copy(words.counts[new], spare.counts[old], len(spare.totals))

"""One member of the pool: the classifiers that hold what a concept has learnt."""

import math

from spasc.compiled import Int32, Struct, inlined, kernel
from spasc.learners.plus.forest import Forest, count_in_leaves, score_forest
from spasc.learners.plus.linear import Linear, learn_linear, make_room, score_linear
from spasc.learners.plus.vectors import Floats
from spasc.learners.plus.words import learn_words, score_words
from spasc.learners.plus.workspace import BAYES, FOREST, LINEAR, WORDS, Words, Workspace

LINEAR_PRIOR = 3.0  # a weight's variance, times the root of the number of columns
LINEAR_FORGETTING = 0.00003
VOCABULARY = 50  # tokens, from which a stream is taken to be text
CORRELATED_AFTER = 48  # labels; a full covariance is too dear for a stream that may stay small


class Concept(Struct):
    id: Int32
    labels: Int32
    linear: Linear
    words: Words
    forest: Forest


@kernel
def score_concept(
    concept: Concept, values: Floats, classes: int, work: Workspace, opinions: Floats
) -> int:
    """Give the opinions on the event in hand. Return a bit for each part that has one."""
    score_linear(concept.linear, work.inputs, classes, opinions[LINEAR])
    parts = 1 << LINEAR
    if work.tokens:
        score_words(concept.words, classes, work, opinions[WORDS], opinions[BAYES])
        parts |= 1 << WORDS | 1 << BAYES
    if len(concept.forest.trees):
        score_forest(concept.forest, values, classes, opinions[FOREST], work)
        parts |= 1 << FOREST
    return parts & ~work.left_out


@kernel
def teach(concept: Concept, values: Floats, label: int, classes: int, work: Workspace) -> None:
    """Learn the event in hand."""
    concept.labels = min(concept.labels + 1, 1 << 30)
    classes = max(classes, 2)
    make_room(concept.linear, len(work.inputs), classes, concept.labels > CORRELATED_AFTER)
    prior = LINEAR_PRIOR / math.sqrt(max(len(values), 8))
    learn_linear(concept.linear, work.inputs, label, prior, LINEAR_FORGETTING, work)
    if work.tokens:
        learn_words(concept.words, label, classes, work)
    count_in_leaves(concept.forest, values, label, classes)


@inlined
def is_wordy(concept: Concept) -> bool:
    return concept.words.used > VOCABULARY


@inlined
def mirror(label: int, mirrored: bool) -> int:
    """The label with the first two classes exchanged, if `mirrored`."""
    return label ^ 1 if mirrored and label < 2 else label


@inlined
def mirror_scores(scores: Floats) -> None:
    scores[0], scores[1] = scores[1], scores[0]

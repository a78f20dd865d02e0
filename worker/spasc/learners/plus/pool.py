"""The concepts at rest, and the evidence that one of them, or none, fits better than the active.

Each rival keeps a CUSUM of its gain in log-likelihood over the active concept. The rivals are
the resting concepts, the *mirror* of each concept (the same rule with its two classes
exchanged), and the base rates, whose win means that the rule is new.
"""

import math
from typing import Annotated

import numpy as np

from spasc.compiled import (
    Fixed,
    Float32,
    Struct,
    Vector,
    clear,
    inlined,
    kernel,
    resize,
    swap,
)
from spasc.learners.interface import NEW, RECURRING, Step, report_drift
from spasc.learners.plus.concept import Concept, mirror, mirror_opinions, score_concept
from spasc.learners.plus.stack import Stack, combine, learn_weights, start_stack, write_memo
from spasc.learners.plus.vectors import Floats, copy, f32, fill
from spasc.learners.plus.workspace import CLASSIFIERS, CONCEPT_PARTS, MIRRORS, Workspace, uses

UNNAMED = -1  # the id of a mirror that has never been active

RECURRING_EVIDENCE = 7.0  # in nats, as are the next four
MIRROR_EVIDENCE = 9.0
NEW_EVIDENCE = 9.0
DOUBT = 2.5  # from here on, labels are held back from the active concept
HEDGE = 3.5  # this far short of winning, a rival has half the say in predictions
NOISE = 0.1  # the share of labels that may defy any concept, which limits one label's evidence
TWINS = 0.25
NEW_HEDGE = 1.0


class Member(Struct):
    """What the pool knows of a concept. The pairs are for the concept and its mirror."""

    concept: Concept  # empty while it is active: the model holds it then
    judge: Stack  # weighs the concept's own parts
    ids: Annotated[Vector[np.int32], Fixed(2)]
    evidence: Annotated[Vector[np.float32], Fixed(2)]
    last_active: int
    # Running sums of its distance from the active concept, and of theirs from the base rates.
    apart: Float32
    bold: Float32


class Pool(Struct):
    members: list[Member]
    active: int
    mirrored: bool
    named: int  # concepts so far
    novelty: Float32  # the base rates' evidence
    # The rival that is nearest to winning. A member of -1 stands for a new concept.
    rival: int
    rival_mirrored: bool
    shortfall: Float32
    doubt: Float32  # the most evidence that any rival has


@kernel
def start_pool(pool: Pool) -> None:
    resize(pool, "members", 1)
    _start_member(pool, pool.members[0])
    _clear_evidence(pool)


@kernel
def _start_member(pool: Pool, member: Member) -> None:
    clear(member)
    start_stack(member.judge)
    member.ids[0], member.ids[1] = pool.named, UNNAMED
    member.concept.id = pool.named
    pool.named += 1


@inlined
def active_id(pool: Pool) -> int:
    return int(pool.members[pool.active].ids[int(pool.mirrored)])


@kernel
def size(pool: Pool) -> int:
    concepts = 0
    for index in range(len(pool.members)):
        concepts += 1 + (pool.members[index].ids[1] != UNNAMED)
    return concepts


@kernel
def weigh_evidence(
    pool: Pool, active: Concept, base_rates: Floats, step: Step, work: Workspace
) -> None:
    """Let every rival say how likely the label in hand was."""
    classes, own, theirs = step.classes, work.verdict, work.rival_scores
    parts = score_concept(active, step.values, classes, work, work.opinions)
    judge = pool.members[pool.active].judge
    combine(judge.weights, work.opinions, parts, classes, own)
    chance = base_rates[step.label]
    noise = NOISE * (chance + 0.5 / classes) / 1.5
    label = mirror(step.label, pool.mirrored)
    to_beat = (1 - NOISE) * own[label] + noise
    pool.novelty = max(pool.novelty + math.log(((1 - NOISE) * chance + noise) / to_beat), 0)
    pool.rival, pool.shortfall, pool.doubt = -1, NEW_EVIDENCE - pool.novelty, pool.novelty
    for index in range(len(pool.members)):
        member = pool.members[index]
        if index == pool.active:
            copy(theirs, own, classes)
        else:
            said = score_concept(member.concept, step.values, classes, work, work.rival_opinions)
            combine(member.judge.weights, work.rival_opinions, said, classes, theirs)
            _compare(member, own, theirs, base_rates, classes)
        for side in range(2):
            is_active = index == pool.active and side == pool.mirrored
            may_name = (
                index == pool.active and classes == 2 and work.pool_size > 1 and uses(work, MIRRORS)
            )
            if not is_active and (member.ids[side] != UNNAMED or may_name):
                likelihood = (1 - NOISE) * theirs[mirror(step.label, side == 1)] + noise
                _add_evidence(pool, index, side, math.log(likelihood / to_beat))
    if pool.doubt < DOUBT:
        write_memo(work.opinions, parts, own, classes, work.memo, work)
        learn_weights(judge, work.memo, label, work)


@inlined
def _add_evidence(pool: Pool, index: int, side: int, gain: float) -> None:
    member = pool.members[index]
    evidence = member.evidence[side] = max(member.evidence[side] + gain, 0)
    needed = MIRROR_EVIDENCE if member.ids[side] == UNNAMED else RECURRING_EVIDENCE
    pool.doubt = max(pool.doubt, evidence)
    if needed - evidence < pool.shortfall:
        pool.rival, pool.rival_mirrored, pool.shortfall = index, side == 1, needed - evidence


@inlined
def _compare(member: Member, own: Floats, theirs: Floats, base_rates: Floats, classes: int) -> None:
    member.apart *= 0.99
    member.bold *= 0.99
    for label in range(classes):
        member.apart += (own[label] - theirs[label]) ** 2
        member.bold += (own[label] - base_rates[label]) ** 2 + (
            theirs[label] - base_rates[label]
        ) ** 2


@kernel
def hedge(pool: Pool, active: Concept, parts: int, step: Step, work: Workspace) -> None:
    """Move `work.opinions` towards the leading rival's, as far as it is likely to be right."""
    if pool.doubt < 1:
        return
    share = f32(1 / (1 + math.exp(pool.shortfall - HEDGE)))
    said = 0
    if pool.rival >= 0:
        rival = active if pool.rival == pool.active else pool.members[pool.rival].concept
        said = score_concept(rival, step.values, step.classes, work, work.rival_opinions)
        if pool.rival_mirrored:
            mirror_opinions(work.rival_opinions, CONCEPT_PARTS)
    else:
        share *= f32(NEW_HEDGE)
    for part in range(CLASSIFIERS):
        if parts >> part & 1:
            ours, theirs = work.opinions[part], work.rival_opinions[part]
            for label in range(step.classes):
                ours[label] += share * ((theirs[label] if said >> part & 1 else 0) - ours[label])


@kernel
def switch(pool: Pool, active: Concept, step: Step, work: Workspace) -> None:
    """Make the winning rival the active concept, and report it."""
    previous, kind = active_id(pool), NEW
    pool.members[pool.active].last_active = step.events
    swap(active, pool.members[pool.active].concept)
    if pool.rival < 0:
        pool.active, pool.mirrored = len(pool.members), False
        resize(pool, "members", pool.active + 1)
        _start_member(pool, pool.members[pool.active])
    else:
        pool.active, pool.mirrored = pool.rival, pool.rival_mirrored
        if active_id(pool) == UNNAMED:
            pool.members[pool.active].ids[1] = pool.named
            pool.named += 1
        else:
            kind = RECURRING
    swap(active, pool.members[pool.active].concept)
    while size(pool) > work.pool_size and len(pool.members) > 1:
        _drop(pool, _longest_at_rest(pool))
    _clear_evidence(pool)
    report_drift(step, kind, active_id(pool), previous)


@kernel
def _clear_evidence(pool: Pool) -> None:
    pool.novelty, pool.doubt, pool.rival, pool.shortfall = 0, 0, -1, NEW_EVIDENCE
    for index in range(len(pool.members)):
        member = pool.members[index]
        fill(member.evidence, 2, 0.0)
        member.apart = member.bold = 10  # so that twins must agree for a good while


@inlined
def _longest_at_rest(pool: Pool) -> int:
    oldest = 1 if pool.active == 0 else 0
    for index in range(len(pool.members)):
        if (
            index != pool.active
            and pool.members[index].last_active < pool.members[oldest].last_active
        ):
            oldest = index
    return oldest


@kernel
def _drop(pool: Pool, index: int) -> None:
    last = len(pool.members) - 1
    swap(pool.members[index], pool.members[last])
    resize(pool, "members", last)
    if pool.active == last:
        pool.active = index


@kernel
def merge_twins(pool: Pool) -> None:
    """Drop a resting concept that has come to say what the active one says."""
    for index in range(len(pool.members)):
        member = pool.members[index]
        if index != pool.active and member.apart < TWINS * member.bold:
            _drop(pool, index)
            _clear_evidence(pool)
            return

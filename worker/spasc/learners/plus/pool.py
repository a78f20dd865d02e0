"""A stream's concepts, and how one takes over from another.

A concept's *mirror* is the same rule with the first two classes exchanged. It is a concept of its
own to the user, but shares the original's classifiers, so each learns from the other's labels.
"""

from typing import Annotated

import numpy as np

from spasc.compiled import Fixed, Float32, Struct, Vector, clear, inlined, kernel, resize, swap
from spasc.learners.interface import NEW, RECURRING, Step, report_drift
from spasc.learners.plus.concept import Concept, is_wordy
from spasc.learners.plus.stack import Stack, start_stack
from spasc.learners.plus.vectors import fill
from spasc.learners.plus.workspace import Workspace

UNNAMED = -1  # the id of a mirror that has never been active
NO_MEMBER = -1
FLEETING = 24  # labels; a new concept that gives way sooner is not kept
TWINS = 0.25  # two concepts are one if their distance is under this share of their boldness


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
    referee: Stack  # weighs the active ensemble's opinions on a label as it comes
    tenure: int  # labels since the last drift
    last_tenure: int
    on_trial: bool  # the active concept has never been active before
    last_label: int
    streak: int  # of labels of that class
    novelty: Float32  # the base rates' evidence
    # The rival that is nearest to winning. NO_MEMBER stands for a new concept.
    rival: int
    rival_mirrored: bool
    shortfall: Float32
    doubt: Float32  # the most evidence that any rival has
    doubting: bool


@kernel
def start_pool(pool: Pool, wordy: bool) -> None:
    start_stack(pool.referee, wordy)
    resize(pool, "members", 1)
    _start_member(pool, pool.members[0], wordy)
    _clear_evidence(pool)


@kernel
def _start_member(pool: Pool, member: Member, wordy: bool) -> None:
    clear(member)
    start_stack(member.judge, wordy)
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
def switch(pool: Pool, active: Concept, step: Step, work: Workspace) -> None:
    """Make the winning rival the active concept, and report it."""
    previous, kind = active_id(pool), NEW
    left, left_mirror = pool.active, pool.mirrored
    pool.members[pool.active].last_active = step.events
    swap(active, pool.members[pool.active].concept)
    if pool.rival == NO_MEMBER:
        pool.active, pool.mirrored = len(pool.members), False
        resize(pool, "members", pool.active + 1)
        _start_member(pool, pool.members[pool.active], is_wordy(pool.members[left].concept))
    else:
        pool.active, pool.mirrored = pool.rival, pool.rival_mirrored
        if active_id(pool) == UNNAMED:
            pool.members[pool.active].ids[1] = pool.named
            pool.named += 1
        else:
            kind = RECURRING
    swap(active, pool.members[pool.active].concept)
    if pool.on_trial and pool.tenure < FLEETING and kind == RECURRING:  # a false start
        if left_mirror:
            pool.members[left].ids[1] = UNNAMED
        elif left != pool.active:
            _drop(pool, left)
    pool.last_tenure, pool.tenure, pool.on_trial = pool.tenure, 0, kind == NEW
    while size(pool) > work.pool_size and len(pool.members) > 1:
        _drop(pool, _longest_at_rest(pool))
    _clear_evidence(pool)
    report_drift(step, kind, active_id(pool), previous)


@kernel
def _clear_evidence(pool: Pool) -> None:
    pool.novelty, pool.doubt, pool.rival, pool.shortfall = 0, 0, NO_MEMBER, np.inf
    pool.doubting = False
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

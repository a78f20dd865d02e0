"""Lets labels decide whether the concept has changed.

Each rival keeps a CUSUM of its gain in log-likelihood over the whole active ensemble. The rivals
are the resting concepts, the active concept's mirror, and the base rates: if even those do better,
the rule is new. Labels are judged as they come, by models that have not yet learnt them, so a
delay postpones the verdict and does not change it.
"""

import math

from spasc.compiled import inlined, kernel
from spasc.learners.interface import Step
from spasc.learners.plus.concept import Concept, mirror, mirror_scores, score_concept
from spasc.learners.plus.pool import NO_MEMBER, UNNAMED, Member, Pool
from spasc.learners.plus.stack import Stack, combine, learn_weights, write_memo
from spasc.learners.plus.vectors import Floats, f32
from spasc.learners.plus.workspace import CLASSIFIERS, CONCEPT_PARTS, MIRRORS, Workspace, uses

# What a rival needs to win, and the marks on the way, in nats.
RECURRING_EVIDENCE = 7.0
NEW_EVIDENCE = 7.2
MIRROR_EVIDENCE = 9.0  # the first time
SETTLING = 0.7  # more, for each e-fold by which concepts outlast the usual tenure
WINNING_LEAD = 4.0  # by which a concept must also beat the base rates
BLOCKING_LEAD = -1.5  # while it is this close to them, they cannot win either
MIRROR_BLOCKING_LEAD = 1.0
DOUBT = 2.5  # from here on, labels are held back from the active concept
CALM = 0.3  # until the evidence has fallen to this
HEDGE = 4.3  # this far short of winning, a rival has half the say in predictions

SHORT_TENURE, USUAL_TENURE = 50, 200  # labels
BALANCED = 0.2  # the least share of either class with which a mirror is tried
NOISE = 0.09  # the share of labels that may defy any concept, which limits one label's evidence
STREAK = 5  # labels of one class in a row, after which each counts for less


@kernel
def weigh_evidence(pool: Pool, parts: int, base_rates: Floats, step: Step, work: Workspace) -> None:
    """Let every rival say how likely the label was. `work.opinions` holds the ensemble's."""
    label, classes, own, theirs = step.label, step.classes, work.verdict, work.rival_verdict
    _conclude(pool.referee, parts, label, classes, not pool.doubting, own, work)
    noise = NOISE * (base_rates[label] + 0.5 / classes) / 1.5
    to_beat = own[label] + noise
    own_parts = parts & ((1 << CONCEPT_PARTS) - 1)
    judge = pool.members[pool.active].judge
    _conclude(judge, own_parts, label, classes, not pool.doubting, own, work)

    # Labels that come in a run of one class are far from independent.
    pool.streak = pool.streak + 1 if label == pool.last_label else 1
    pool.last_label = label
    pool.novelty = _add(pool, pool.novelty, (base_rates[label] + noise) / to_beat)
    pool.rival, pool.doubt = NO_MEMBER, pool.novelty
    pool.shortfall = NEW_EVIDENCE + max(_steadiness(pool), 0) - pool.novelty
    if pool.members[pool.active].ids[1] != UNNAMED or _may_mirror(base_rates, work):
        _support(pool, pool.active, not pool.mirrored, (own[mirror(label, True)] + noise) / to_beat)
    for index in range(len(pool.members)):
        member = pool.members[index]
        if index == pool.active:
            continue
        said = score_concept(member.concept, step.values, classes, work, work.rival_opinions)
        combine(member.judge.weights, work.rival_opinions, said, classes, theirs)
        _compare(member, own, theirs, base_rates, classes, pool.mirrored)
        _support(pool, index, False, (theirs[label] + noise) / to_beat)
        if member.ids[1] != UNNAMED:
            _support(pool, index, True, (theirs[mirror(label, True)] + noise) / to_beat)
    pool.doubting = pool.doubt > (CALM if pool.doubting else DOUBT)


@inlined
def _steadiness(pool: Pool) -> float:
    """More evidence to ask for: the longer concepts last, the less likely one is to end now."""
    return SETTLING * math.log(max(pool.tenure, pool.last_tenure, SHORT_TENURE) / USUAL_TENURE)


@inlined
def _may_mirror(base_rates: Floats, work: Workspace) -> bool:
    """Where one class is rare, a burst of it would pass for an exchange of the two."""
    balanced = len(base_rates) == 2 and min(base_rates[0], base_rates[1]) > BALANCED
    return balanced and work.pool_size > 1 and uses(work, MIRRORS)


@kernel
def _conclude(
    stack: Stack, parts: int, label: int, classes: int, learn: bool, out: Floats, work: Workspace
) -> None:
    """Combine the opinions, and let the stack learn from the label at once."""
    combine(stack.weights, work.opinions, parts, classes, out)
    if learn:
        write_memo(work.opinions, parts, out, classes, work.memo, work)
        learn_weights(stack, work.memo, label, work)


@inlined
def _add(pool: Pool, evidence: float, likelihood_ratio: float) -> float:
    gain = math.log(likelihood_ratio)
    return max(evidence + (gain / max(pool.streak / STREAK, 1) if gain > 0 else gain), 0.0)


@kernel
def _support(pool: Pool, index: int, mirrored: bool, likelihood_ratio: float) -> None:
    member, side = pool.members[index], int(mirrored)
    evidence = _add(pool, member.evidence[side], likelihood_ratio)
    member.evidence[side] = evidence
    pool.doubt = max(pool.doubt, evidence)
    untried, lead = member.ids[side] == UNNAMED, evidence - pool.novelty
    shortfall = (MIRROR_EVIDENCE if untried else RECURRING_EVIDENCE) + _steadiness(pool) - evidence
    if lead < WINNING_LEAD and (untried or index != pool.active):
        shortfall = max(shortfall, 0.01)  # it may only be less wrong than the active concept
    blocking = MIRROR_BLOCKING_LEAD if untried else BLOCKING_LEAD
    if shortfall < pool.shortfall or (pool.rival == NO_MEMBER and lead > blocking):
        pool.rival, pool.rival_mirrored, pool.shortfall = index, mirrored, shortfall


@inlined
def _compare(
    member: Member, own: Floats, theirs: Floats, base_rates: Floats, classes: int, mirrored: bool
) -> None:
    member.apart *= 0.99
    member.bold *= 0.99
    for label in range(classes):
        ours, usual = own[mirror(label, mirrored)], base_rates[label]
        member.apart += (ours - theirs[label]) ** 2 + 1e-9
        member.bold += (ours - usual) ** 2 + (theirs[label] - usual) ** 2 + 1e-9


@kernel
def hedge(pool: Pool, active: Concept, parts: int, step: Step, work: Workspace) -> None:
    """Move `work.opinions` towards the leading rival's, as far as it is likely to be right."""
    if pool.doubt < 1:
        return
    share = f32(1 / (1 + math.exp(pool.shortfall - HEDGE)))
    said = 0
    if pool.rival != NO_MEMBER:
        rival = active if pool.rival == pool.active else pool.members[pool.rival].concept
        said = score_concept(rival, step.values, step.classes, work, work.rival_opinions)
        if pool.rival_mirrored:
            for part in range(CONCEPT_PARTS):
                mirror_scores(work.rival_opinions[part])
    for part in range(CLASSIFIERS):
        if parts >> part & 1:
            ours, theirs = work.opinions[part], work.rival_opinions[part]
            for label in range(step.classes):
                ours[label] += share * ((theirs[label] if said >> part & 1 else 0) - ours[label])

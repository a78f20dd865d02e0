"""Decides which of the costly parts are awake. One that sleeps costs no time.

Each is given a trial. It stays awake while the stack finds that it adds to the others, and
otherwise sleeps, three times as long each time, until its next trial.
"""

from typing import Annotated

import numpy as np

from spasc.compiled import Fixed, Struct, Vector, inlined, kernel
from spasc.learners.plus.stack import Memo, Stack, reset_weight, set_weight, significance, spoke
from spasc.learners.plus.workspace import CLASSIFIERS

FIRST_WAIT = 24  # labels, as are the next three
TRIAL = 96  # that a part has spoken on, from one review to the next
FIRST_NAP = 192
LONGEST_NAP = 4096
NAP_GROWTH = 3
TRIAL_WEIGHT = 0.12
NEEDED = 0.5  # standard deviations of weight, to stay awake
PROVEN = 2.5  # and to be given more memory, and credit
CREDIT = 3  # poor reviews that a proven part survives


class Rota(Struct):
    awake: int  # a bit for each part
    # Labels until the part's next review if it is awake, and until its next trial if not.
    countdown: Annotated[Vector[np.int32], Fixed(CLASSIFIERS)]
    credit: Annotated[Vector[np.int32], Fixed(CLASSIFIERS)]
    nap: Annotated[Vector[np.int32], Fixed(CLASSIFIERS)]


@inlined
def start_rota(rota: Rota, classes: int) -> None:
    """A linear model needs many labels for many classes, so those get help at once."""
    for part in range(CLASSIFIERS):
        rota.countdown[part] = 0 if classes > 2 else FIRST_WAIT


@inlined
def hasten_trials(rota: Rota) -> None:
    """A new concept may need other parts than the old one did."""
    for part in range(CLASSIFIERS):
        rota.countdown[part] = min(rota.countdown[part], TRIAL)


@inlined
def is_awake(rota: Rota, part: int) -> bool:
    return rota.awake >> part & 1 == 1


@inlined
def is_proven(rota: Rota, part: int) -> bool:
    return bool(rota.credit[part] > 0)


@kernel
def review(rota: Rota, part: int, stack: Stack, memo: Memo) -> bool:
    """Count a label for one part, which may wake it. Return whether it has fallen asleep."""
    awake = is_awake(rota, part)
    if not awake or (len(memo) > 0 and spoke(memo, part)):
        rota.countdown[part] -= 1
    if rota.countdown[part] > 0:
        return False
    rota.countdown[part] = TRIAL
    if not awake:
        rota.awake |= 1 << part
        reset_weight(stack, part, TRIAL_WEIGHT)
        return False
    earned = significance(stack, part)
    if earned > PROVEN:
        rota.nap[part], rota.credit[part] = 0, CREDIT
    elif earned < NEEDED:
        rota.credit[part] -= 1
    if rota.credit[part] >= 0:
        return False
    rota.credit[part] = 0
    rota.awake &= ~(1 << part)
    rota.nap[part] = min(max(NAP_GROWTH * rota.nap[part], FIRST_NAP), LONGEST_NAP)
    rota.countdown[part] = rota.nap[part]
    set_weight(stack, part, 0.0)
    return True

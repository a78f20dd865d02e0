from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.engine import Driver, drifting_records, event, label

LEARNERS = ["spasc-plus", "spasc", "ccem-pl"]


def noise(rng, count):
    """Other streams, of other shapes, with all that can go wrong."""
    for number in range(count):
        stream, value = f"noise-{rng.integers(4)}", int(rng.integers(9))
        yield [
            event(stream, number, [1e30 * value, None] * (value + 1), label=value),
            event(stream, number, {f"n{value}": value, "kind": str(number)}, time=2**62),
            event(stream, number, None, text=f"word{value} 世界 {number}", label=value % 2),
            label(stream, number - value, value, time=-5),
        ][rng.integers(4)]


@pytest.mark.parametrize("learner", LEARNERS)
@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32), cuts=st.lists(st.integers(0, 1500), max_size=30), move=st.booleans()
)
def test_a_streams_outputs_depend_on_its_own_records_alone(learner, seed, cuts, move):
    rng, own = np.random.default_rng(seed), drifting_records(seed, streams=1, events=600)
    alone = Driver(learner=learner, window=20)
    alone.feed(*own)

    mixed, others = list(own), noise(rng, 600)
    for record in others:
        mixed.insert(rng.integers(len(mixed) + 1), record)
    among = Driver(learner=learner, window=20)
    for start, end in pairwise([0, *sorted(cuts), len(mixed)]):
        among.feed(*mixed[start:end])
        if move:  # out of memory and back, as a restart or a rebalance would
            checkpoints = among.shard.take_checkpoints(among.shard.position, 1 << 30)
            for checkpoint in checkpoints:
                among.shard.unload(checkpoint.stream_id)
                if checkpoint.packed:
                    among.shard.load(checkpoint.packed)

    assert [made for made in among.predictions if made["stream_id"] == "s0"] == alone.predictions
    assert [drift for drift in among.drifts if drift["stream_id"] == "s0"] == alone.drifts

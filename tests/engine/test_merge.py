import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spasc.engine.merge import LOOKAHEAD, Lane, merge


def merged(inputs, rng):
    """The (input, index) pairs in the order that they go, when they arrive in random runs."""
    arrived, done, order = [0, 0], [0, 0], []
    while done != [len(times) for times in inputs]:
        arrived[rng.integers(2)] += int(rng.integers(1, 700))
        lanes = [
            Lane(
                times[done[i] : arrived[i]],
                arrived[i] < len(times),
                past=times[: done[i]][-LOOKAHEAD:],
            )
            for i, times in enumerate(inputs)
        ]
        for index in merge(lanes):
            lane = int(index >= len(lanes[0].times))
            order.append((lane, done[lane]))
            done[lane] += 1
    return order


@settings(max_examples=50, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), spread=st.sampled_from([3, 500, 10**6]), odd=st.integers(0, 40))
def test_a_backlog_goes_by_timestamp_however_it_arrives_and_despite_odd_ones(seed, spread, odd):
    rng = np.random.default_rng(seed)
    inputs = [np.sort(rng.integers(spread, size=size)) for size in (2000, 900)]
    strays = {(int(rng.integers(2)), int(rng.integers(900))) for _ in range(odd)}
    expected = sorted(
        (time, lane, index) for lane in (0, 1) for index, time in enumerate(inputs[lane])
    )
    for lane, index in strays:
        inputs[lane][index] = rng.choice([-(10**15), 10**15])
    order = [place for place in merged(inputs, rng) if place not in strays]
    assert order == [(lane, index) for _, lane, index in expected if (lane, index) not in strays]


def test_a_quiet_input_holds_nothing_up_but_one_with_a_backlog_does():
    features, nothing = Lane(np.arange(5), more_coming=False), np.empty(0, np.int64)
    assert merge([features, Lane(nothing, more_coming=False)]).tolist() == [0, 1, 2, 3, 4]
    assert merge([features, Lane(nothing, more_coming=True)]).tolist() == []
    assert len(merge([Lane(np.arange(LOOKAHEAD + 9), more_coming=True)])) == 9

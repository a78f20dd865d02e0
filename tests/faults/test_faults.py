import pytest

from tests.faults import harness
from tests.support.broker import Broker
from tests.support.worker import Pipeline

LIVE = harness.freeze, harness.corrupt_disk, harness.restart_broker, harness.scale_out_or_in
BACKLOG = harness.kill, harness.wipe_disk, harness.rebalance_during_restore


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), harness.BROKER_PROPERTIES) as broker:
        yield broker


@pytest.mark.parametrize(
    ("live", "faults", "events"), [(True, LIVE, 40_000), (False, BACKLOG, 150_000)]
)
def test_nothing_is_lost_or_doubled(broker, tmp_path, live, faults, events):
    with Pipeline(broker.address, tmp_path, harness.PARTITIONS) as pipeline:
        run = harness.Round(broker, pipeline, seed=0, events=events, live=live)
        run.run(faults)
    assert run.injected.total() == len(faults)

import pytest

from tests.faults import harness
from tests.support.broker import Replicas
from tests.support.worker import Pipeline

LIVE = harness.freeze, harness.corrupt_disk, harness.restart_broker, harness.scale_out_or_in
BACKLOG = harness.kill, harness.wipe_disk, harness.kill_broker, harness.rebalance_during_restore


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Replicas(tmp_path_factory.mktemp("brokers")) as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("live", "faults", "events"), [(True, LIVE, 40_000), (False, BACKLOG, 150_000)]
)
def test_nothing_is_lost_or_doubled(cluster, tmp_path, live, faults, events):
    with Pipeline(cluster.address, tmp_path, harness.PARTITIONS) as pipeline:
        run = harness.Round(cluster, pipeline, seed=0, events=events, live=live)
        run.run(faults)
    assert run.injected.total() == len(faults)

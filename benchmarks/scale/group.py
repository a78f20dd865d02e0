import contextlib
import tempfile
from pathlib import Path

from tests.support.worker import Pipeline


@contextlib.contextmanager
def fresh_pipeline(cluster, workload=None):
    """A new group, on the workload's backlog if one is given. Its topics are deleted afterwards."""
    with (
        tempfile.TemporaryDirectory() as folder,
        cluster.fresh_group() as group,
        Pipeline(cluster.address, Path(folder), partitions=4, group=group) as pipeline,
    ):
        if workload:
            pipeline.topics["features"], pipeline.topics["labels"] = cluster.backlog(workload)
        yield pipeline

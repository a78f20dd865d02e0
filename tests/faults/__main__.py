"""The long fault run: python -m tests.faults [--faults 200] [--events 5000000] [--seed 0]."""

import argparse
import itertools
import random
import tempfile
from collections import Counter
from pathlib import Path

from tests.faults.harness import FAULTS, PARTITIONS, Round, kill_broker, restart_broker
from tests.support.broker import Replicas
from tests.support.worker import Pipeline

FAULTS_A_ROUND = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--events", type=int, default=5_000_000)
parser.add_argument("--seed", type=int, default=0)
wanted = parser.parse_args()

round_events = wanted.events * min(FAULTS_A_ROUND, wanted.faults) // wanted.faults
slowest = restart_broker, kill_broker
weights = [1 if fault in slowest else 2 for fault in FAULTS]
injected, events = Counter(), 0
for seed in itertools.count(wanted.seed):
    if injected.total() >= wanted.faults and events >= wanted.events:
        break
    with (
        tempfile.TemporaryDirectory() as folder,
        Replicas(folder) as cluster,
        Pipeline(cluster.address, Path(folder), PARTITIONS) as pipeline,
    ):
        run = Round(cluster, pipeline, seed, round_events, live=seed % 2 == 0)
        run.run(random.Random(seed).choices(FAULTS, weights, k=FAULTS_A_ROUND))
    injected, events = injected + run.injected, events + round_events
    kind = "live" if run.live else "backlog"
    print(f"Seed {seed}, {kind}: {run.injected.total()} faults, all is well.", flush=True)
print(f"Nothing lost or doubled in {events:,} events and {injected.total()} faults:")
print(", ".join(f"{count} {name}" for name, count in injected.most_common()))

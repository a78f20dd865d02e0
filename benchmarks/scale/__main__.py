"""Measures the worker's memory with very many streams, and the time that a takeover takes."""

import argparse
import contextlib
import tempfile

from benchmarks.scale import memory, takeover
from benchmarks.speed.cluster import Cluster
from tests.support.broker import Broker

parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
parser.add_argument("what", choices=["million", "churn", "takeover"])
parser.add_argument("--scale", type=float, default=1, help="multiplies the size, or the time")
parser.add_argument("--brokers", help="a scratch cluster (default: start a broker)")
wanted = parser.parse_args()

with contextlib.ExitStack() as opened:
    if not (address := wanted.brokers):
        folder = opened.enter_context(tempfile.TemporaryDirectory())
        address = opened.enter_context(Broker(folder, jvm_options=["-Xmx1g"])).address
    run = {"million": memory.million, "churn": memory.churn, "takeover": takeover.compare}
    run[wanted.what](Cluster(address), wanted.scale)

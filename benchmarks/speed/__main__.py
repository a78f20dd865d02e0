"""Measures the worker beside its peers, on one broker, and prints Markdown tables."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

from tests.support.broker import Broker
from tests.support.tools import MissingTool

from . import latency, offline, startup, throughput
from .cluster import Cluster
from .contenders import CONTENDERS, Failed
from .workload import STANDARD, WORKLOADS

MODES = ("throughput", "latency", "startup", "offline")
PAIR = ["relay", "spasc"]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("mode", nargs="?", choices=[*MODES, "all"], default="throughput")
    add("--workloads", nargs="+", choices=[*WORKLOADS, "all"], default=["standard"])
    add(
        "--contenders",
        nargs="+",
        choices=CONTENDERS,
        help="default: all for the standard workload's throughput, else the relay and the worker",
    )
    add("--scale", type=float, default=1, help="multiplies events and streams; 0.1 is a quick run")
    add("--repeats", type=int, default=1, help="throughput: runs of each, to take the median of")
    add("--seconds", type=float, default=30, help="latency, startup: how long to watch")
    add("--rate", type=float, help="latency: events a second (default: half the top rate)")
    add("--replay", nargs="+", type=Path, default=[], help="offline: more labelled files to time")
    add("--brokers", help="a scratch cluster, which keeps the backlogs (default: start a broker)")
    return parser.parse_args()


@contextlib.contextmanager
def cluster_at(address):
    if address:
        yield Cluster(address)
        return
    with tempfile.TemporaryDirectory() as folder, Broker(folder, jvm_options=["-Xmx1g"]) as broker:
        yield Cluster(broker.address)


def run(mode, cluster, options):
    match mode:
        case "throughput":
            titles = WORKLOADS if "all" in options.workloads else options.workloads
            workloads = {title: WORKLOADS[title].scaled(options.scale) for title in titles}

            def contenders_for(title):
                return options.contenders or (CONTENDERS if title == "standard" else PAIR)

            return throughput.compare(cluster, workloads, contenders_for, options.repeats)
        case "latency":
            workload, contenders = STANDARD.scaled(options.scale), options.contenders or PAIR
            return latency.compare(cluster, workload, contenders, options.seconds, options.rate)
        case "startup":
            return startup.compare(cluster, options.seconds)
        case "offline":
            return offline.compare(cluster, options.scale, options.replay)


def main():
    options = parse_arguments()
    failed = False
    try:
        with cluster_at(options.brokers) as cluster:
            for mode in MODES if options.mode == "all" else [options.mode]:
                failed |= run(mode, cluster, options).failed
                print()
    except (MissingTool, Failed) as problem:
        sys.exit(str(problem))
    sys.exit(int(failed))


if __name__ == "__main__":
    main()

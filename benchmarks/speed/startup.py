"""How soon the worker is ready, and what it costs while nothing arrives."""

import statistics
import subprocess
import tempfile
import time
import urllib.request
from functools import partial

from tests.support.tools import free_ports

from .contenders import SPASC, Failed, Job, running, spasc
from .report import Report
from .workload import STANDARD

READY_SECONDS = 600


def compare(cluster, idle_seconds):
    report = Report("what                              ", "measured      ")
    help_seconds = statistics.median(seconds_of([SPASC, "--help"]) for _ in range(5))
    report.row("spasc --help", f"{help_seconds:.2f} s")

    with tempfile.TemporaryDirectory() as kernels:
        for title in "first start, which compiles", "later start":
            with cluster.fresh_group() as group:
                topics = cluster.create(*(f"{group}-{k}" for k in ("features", "labels", "out")))
                job = Job(cluster.address, group, *topics, STANDARD)
                ready, idle, memory = _start(job, {"NUMBA_CACHE_DIR": kernels}, idle_seconds)
            report.row(title, f"{ready:.1f} s")
    report.row("idle", f"{idle:.1%} of a core")
    report.row("idle memory", f"{memory / 1e6:.0f} MB")
    return report


def seconds_of(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def _start(job, environment, idle_seconds):
    (port,) = free_ports(1)
    start = time.perf_counter()
    with running(partial(spasc, port=port), job, environment) as worker:
        while not _is_ready(port):
            worker.check()
            if time.perf_counter() - start > READY_SECONDS:
                raise Failed("the worker never became ready")
            time.sleep(0.05)
        ready = time.perf_counter() - start
        time.sleep(1)
        before = worker.cpu_seconds()
        time.sleep(idle_seconds)
        return ready, (worker.cpu_seconds() - before) / idle_seconds, worker.resident_bytes()


def _is_ready(port):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz", timeout=5):
            return True
    except OSError:
        return False

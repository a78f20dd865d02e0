"""The programs that are measured, each as a process of its own."""

import contextlib
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from tests.support.tools import cache_entry, free_ports, jars, java, program

from .workload import Workload

PEERS = Path(__file__).with_name("peers")
SPASC = str(Path(sys.executable).with_name("spasc"))


@dataclass(frozen=True)
class Job:
    """What every contender is told."""

    brokers: str
    group: str
    features: str
    labels: str
    predictions: str
    workload: Workload
    commit_ms: int = 100
    registry: str | None = None

    def arguments(self):
        topics = self.features, self.labels, self.predictions
        return [self.brokers, self.group, *topics, self.commit_ms]


def spasc(job, folder, *flags, port=None):
    settings = {
        "brokers": job.brokers,
        "group": job.group,
        "features-topic": job.features,
        "labels-topic": job.labels,
        "predictions-topic": job.predictions,
        "drift-topic": f"{job.group}-drift",
        "dead-letters-topic": f"{job.group}-dead-letters",
        "commit-interval": f"{job.commit_ms}ms",
        "metrics-port": port or free_ports(1)[0],
        "state-dir": folder / "state",
    }
    if job.workload.format != "json":
        settings["schema-registry"] = job.registry
    return [SPASC, "run", *(f"--{name}={value}" for name, value in settings.items()), *flags]


def spasc_with(learner):
    return lambda job, folder: spasc(job, folder, f"--learner={learner}")


def relay(job, folder):
    return [
        sys.executable,
        "-m",
        f"{__package__}.peers.relay",
        *job.arguments(),
        job.workload.format,
    ]


def kafka_streams(job, folder, *, models):
    program("javac", "a Java development kit (Debian: default-jdk-headless)")
    jvm = [java(), "-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-cp", jars(PEERS / "trees.pom.xml")]
    shape = job.workload.width, job.workload.classes
    return [*jvm, PEERS / "Trees.java", *job.arguments(), models, folder, *shape]


def quix_streams(job, folder, *, models):
    python = _environment(PEERS / "softmax.requirements.txt")
    return [python, PEERS / "softmax.py", *job.arguments(), models, folder]


def _environment(requirements):
    """Quix Streams needs an older Kafka client than ours, so it gets a Python of its own."""
    folder = cache_entry(requirements)
    python, complete = folder / "bin" / "python", folder / "complete"
    if not complete.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        complete.touch()
    return python


CONTENDERS = {
    "relay": relay,
    "spasc": spasc,
    "spasc:spasc": spasc_with("spasc"),
    "spasc:ccem-pl": spasc_with("ccem-pl"),
    "kafka-streams:heap": partial(kafka_streams, models="heap"),
    "kafka-streams:stored": partial(kafka_streams, models="stored"),
    "quix:heap": partial(quix_streams, models="heap"),
    "quix:stored": partial(quix_streams, models="stored"),
}


class Failed(Exception):
    """A contender stopped, stalled or gave wrong output, so it has no figure."""


class Running:
    def __init__(self, process, log):
        self._process = process
        self.log = log

    def check(self):
        if (status := self._process.poll()) is not None:
            raise Failed(f"exited with status {status}:\n{self.log.read_text()[-2000:]}")

    def cpu_seconds(self):
        times = self._process.cpu_times()
        return times.user + times.system

    def resident_bytes(self):
        return self._process.memory_info().rss


@contextlib.contextmanager
def running(contender, job, environment=None):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [str(part) for part in contender(job, Path(folder))]
        process = psutil.Popen(
            command, stdout=log, stderr=log, env=os.environ | (environment or {})
        )
        try:
            yield Running(process, Path(log.name))
        finally:
            if process.poll() is None:
                process.kill()
            process.wait()

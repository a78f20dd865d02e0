"""Finds a real Kafka for the tests, and reports the tests that the machine could not run."""

import contextlib
import os
from collections import Counter, defaultdict
from itertools import chain

import pytest

from tests.support.broker import SINGLE_NODE, Broker
from tests.support.tools import MissingTool


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    """The address of a broker that all tests share, so each needs topics of its own."""
    if address := os.environ.get("SPASC_TEST_BROKERS"):
        yield address
    elif docker_answers():
        with kafka_container() as container:
            yield container.get_bootstrap_server()
    else:
        try:
            broker = Broker(tmp_path_factory.mktemp("broker"))
        except MissingTool as missing:
            raise MissingTool(f"{missing}; or start Docker; or set SPASC_TEST_BROKERS") from None
        with broker:
            yield broker.address


def docker_answers():
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=5)) as engine:
            return engine.ping()
    except (docker.errors.DockerException, OSError):
        return False


def kafka_container():
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer().with_kraft()
    for name, value in SINGLE_NODE.items():
        container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", str(value))
    return container


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing tool leaves a test out. In CI it stays the failure that it is."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingTool):
        cure, file = str(call.excinfo.value), item.location[0]
        report.cure = cure
        if os.environ.get("CI", "").lower() not in ("true", "1"):
            report.outcome, report.longrepr = "skipped", (file, item.location[1] + 1, cure)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    yield
    left_out = defaultdict(Counter)
    for report in chain.from_iterable(terminalreporter.stats.values()):
        if hasattr(report, "cure"):
            left_out[report.cure][report.location[0]] += 1
    for cure, files in left_out.items():
        terminalreporter.section(f"tests left out: {files.total()}", yellow=True)
        for file, count in files.items():
            terminalreporter.line(f"{file}: {count}")
        terminalreporter.line(cure, bold=True)

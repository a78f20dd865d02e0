"""TLS, SCRAM and the ACLs of docs/security.md, which these tests read from the page itself."""

import json
import os
import re
import time
from pathlib import Path

import numpy as np
import pytest

from spasc.errors import SpascError
from spasc.kafka.options import WorkerOptions
from spasc.kafka.topics import InternalTopics
from spasc.kafka.worker import Worker
from tests.support.broker import create_topics
from tests.support.secure_broker import SecureBroker, self_signed
from tests.support.worker import Pipeline, spasc, wait_for

PAGE = (Path(__file__).parents[2] / "docs" / "security.md").read_text()
PASSWORD = "plum-Tr33-orchard"

ACLS = [
    (kind, pattern, name, operation)
    for kind, pattern, name, operations in re.findall(
        r"^\| ([a-z ]+) \| (literal|prefixed) \| `(.+)` \| (.+) \|$", PAGE, re.MULTILINE
    )
    for operation in operations.split(", ")
]
INTERNAL_TOPICS = {
    name: dict(re.findall(r"`(\S+)=(\S+)`", settings))
    for name, settings in re.findall(r"^\| `(spasc-\w+)` \|(.+)$", PAGE, re.MULTILINE)
}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with SecureBroker(tmp_path_factory.mktemp("secure")) as broker:
        yield broker


class Tenant(Pipeline):
    """A group with a login of the same name. The test itself acts as the administrator."""

    def __init__(self, broker, folder):
        super().__init__(broker.address, folder)
        self.broker, self.config = broker, folder / "spasc.toml"
        example = re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1]
        example = example.replace("/etc/kafka/ca.pem", str(broker.certificate))
        self.config.write_text(example.replace('"spasc"', f'"{self.group}"'))
        self.login = ["--config", self.config, "--brokers", broker.secure_address]

    def own(self, name):
        """This group's name for one on the page."""
        return self.topics.get(name) or name.replace("spasc", self.group)

    def create_internal_topics(self):
        for name, config in INTERNAL_TOPICS.items():
            create_topics(self.brokers, [self.own(name)], 2, config)

    def grant(self, acls):
        def constant(words):
            return re.sub(r"(?<=[a-z]) ?(?=[A-Z]|id$)", "_", words).upper()

        bindings = [
            (constant(kind), pattern, self.own(name), constant(operation))
            for kind, pattern, name, operation in acls
        ]
        self.broker.add_user(self.group, PASSWORD, bindings)

    def options(self):
        login = {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": self.group,
            "sasl.password": PASSWORD,
            "ssl.ca.location": str(self.broker.certificate),
        }
        topics = {f"{name.replace('-', '_')}_topic": own for name, own in self.topics.items()}
        return WorkerOptions(
            brokers=self.broker.secure_address,
            kafka=login,
            group=self.group,
            metrics_port=0,
            state_dir=self.folder / "disk",
            **topics,
        )

    def send_a_bit_of_everything(self):
        """Events that drift, some on the wrong shard, and a dead letter. Gives their number."""
        points = np.random.default_rng(0).normal(size=(800, 2))
        events = [
            {"stream_id": "ada", "event_id": n, "features": [x, y], "label": (x > 0) == (n < 400)}
            for n, (x, y) in enumerate(points.tolist())
        ]
        self.send("features", events)
        stray = {"stream_id": "bob", "features": [1]}
        for partition in range(2):
            self.send("features", [stray | {"event_id": partition}], partition=partition)
        self.send("labels", [{"stream_id": "bob", "event_id": 0, "label": "x"}, (b"bob", b"{")])
        return len(events) + 2

    def is_trimmed(self, name):
        records = self.read(self.own(name))
        return all(record.offset() > 0 for record in records)


@pytest.fixture
def tenant(broker, tmp_path, monkeypatch):
    monkeypatch.setenv("SPASC_KAFKA_SASL_PASSWORD", PASSWORD)
    with Tenant(broker, tmp_path) as tenant:
        yield tenant


def test_the_page_gives_the_settings_of_the_internal_topics():
    assert InternalTopics("spasc").recommended == INTERNAL_TOPICS


def test_the_documented_acls_are_enough(tenant):
    tenant.create_internal_topics()
    tenant.grant(ACLS)
    flags = [*tenant.login, "--label-wait=2s", "--log-level=debug"]
    first = tenant.start(*flags).wait_until_ready()
    count = tenant.send_a_bit_of_everything()
    assert len(tenant.events("predictions", count)) == count
    assert tenant.events("drift", 1)
    wait_for(lambda: tenant.read("dead-letters"))
    wait_for(lambda: tenant.is_trimmed("spasc-forward") and tenant.is_trimmed("spasc-log"))
    assert PASSWORD not in first.get("/metrics")
    first.stop()

    second = tenant.start(*flags, disk="empty").wait_until_ready()
    second.wait_for_metric("spasc_streams", 2)
    shown = spasc("inspect", "ada", *tenant.login, "--group", tenant.group, "--json")
    assert json.loads(shown.stdout)["events"] == 800, shown.stderr
    assert spasc("forget", "ada", *tenant.login, "--group", tenant.group).returncode == 0
    second.wait_for_metric("spasc_streams", 1)
    second.stop()
    assert PASSWORD not in first.log + second.log


@pytest.mark.parametrize("missing", ACLS, ids=lambda acl: f"{acl[3]} on {acl[0]} {acl[2]}")
def test_a_missing_acl_is_named(tenant, missing):
    kind, _, name, operation = missing
    tenant.create_internal_topics()
    tenant.grant(acl for acl in ACLS if acl != missing)
    deadline = time.monotonic() + 30
    with pytest.raises(SpascError) as denial, Worker(tenant.options()) as worker:
        while time.monotonic() < deadline:
            worker.step()
    assert re.search(rf"{operation} on the {kind}\D* {tenant.own(name)}", str(denial.value))


def test_send_needs_only_to_write_the_inputs(tenant, tmp_path):
    tenant.grant([("topic", "literal", name, "Write") for name in ("features", "labels")])
    (tmp_path / "rows.csv").write_text("x,label\n1,a\n2,b\n")
    sent = spasc("send", tmp_path / "rows.csv", *tenant.input_flags, *tenant.login)
    assert sent.returncode == 0, sent.stderr
    assert len(tenant.read("features")) == len(tenant.read("labels")) == 2


def test_a_login_from_the_environment_with_create_makes_the_topics(tenant):
    tenant.grant([*ACLS, *(("topic", "literal", name, "Create") for name in INTERNAL_TOPICS)])
    login = tenant.options().kafka
    login["ssl.ca.pem"] = Path(login.pop("ssl.ca.location")).read_text()
    variables = {f"SPASC_KAFKA_{k.upper().replace('.', '_')}": v for k, v in login.items()}
    worker = tenant.start("--brokers", tenant.broker.secure_address, env=os.environ | variables)
    worker.wait_until_ready().stop()


def test_a_topic_that_may_not_be_created_is_described(tenant):
    tenant.grant(ACLS)
    log = tenant.start(*tenant.login).failure()
    assert "Grant the ACL Create" in log
    assert "2 partitions, cleanup.policy=compact" in log


def test_a_wrong_password_is_reported_and_not_shown(tenant):
    tenant.grant(ACLS)
    wrong = f"{PASSWORD}-mistyped"
    log = tenant.start(*tenant.login, "-X", f"sasl.password={wrong}", "-X", "debug=all").failure()
    assert "refused the login" in log
    assert PASSWORD not in log


def test_a_broker_with_another_certificate_is_not_trusted(tenant, tmp_path):
    tenant.grant(ACLS)
    _, other = self_signed(tmp_path)
    log = tenant.start(*tenant.login, "-X", f"ssl.ca.location={other}").failure()
    assert "certificate verify failed" in log


@pytest.mark.parametrize(
    "mistake",
    [
        ["--help"],
        ["-X", f"sasl.pasword={PASSWORD}"],
        ["-X", PASSWORD],
        ["-X", "sasl.password", PASSWORD],
        [f"--sasl-password={PASSWORD}"],
        ["--sasl-password", PASSWORD],
    ],
    ids=range(6),
)
def test_help_and_usage_errors_show_no_secret(broker, mistake):
    flags = ["--brokers", broker.secure_address, "--metrics-port=0", *mistake]
    done = spasc("run", *flags, env={"SPASC_KAFKA_SASL_PASSWORD": PASSWORD + "2"})
    assert done.returncode == (0 if "--help" in mistake else 2)
    assert PASSWORD not in done.stdout + done.stderr

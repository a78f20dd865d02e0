"""The deployment files pass their own validators, and agree with the worker."""

import argparse
import runpy
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from spasc.cli.commands import load_command
from spasc.cli.run import Settings
from spasc.cli.settings import add_flags, read_settings, settings_of
from spasc.units import Size
from tests.support.tools import program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
KUSTOMIZATION = yaml.safe_load((DEPLOY / "kubernetes" / "kustomization.yaml").read_text())
MANIFESTS = {
    manifest["kind"]: manifest
    for manifest in yaml.safe_load_all((DEPLOY / "kubernetes" / "worker.yaml").read_text())
}
(CONTAINER,) = MANIFESTS["Deployment"]["spec"]["template"]["spec"]["containers"]


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def parsed(settings_class, flags):
    parser = argparse.ArgumentParser()
    add_flags(parser, settings_class)
    return read_settings(settings_class, parser.parse_args(flags), set)


def settings_from(environment, monkeypatch):
    assert environment.keys() <= {setting.variable for setting in settings_of(Settings)}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    return parsed(Settings, [])


# Grafana 11 and 12 provision dashboards in the first format, which the SDK is moving on from.
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_dashboard_is_what_its_source_builds():
    source = runpy.run_path(DEPLOY / "grafana" / "build.py")
    assert source["OUTPUT"].read_text() == source["build"](), "run deploy/grafana/build.py"


def test_prometheus_accepts_its_settings_and_rules():
    promtool = program("promtool", "Prometheus (Debian: prometheus)")
    passes(promtool, "check", "config", DEPLOY / "prometheus" / "prometheus.yml")


def test_the_compose_file_follows_the_compose_specification():
    schema = "--builtin-schema=vendor.compose-spec"
    passes(sys.executable, "-m", "check_jsonschema", schema, ROOT / "docker-compose.yml")


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", [])]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_compose_mounts_folders_that_exist():
    mounts = [mount for service in COMPOSE.values() for mount in service.get("volumes", [])]
    folders = [ROOT / mount.partition(":")[0] for mount in mounts if mount.startswith(".")]
    assert folders
    assert all(folder.is_dir() for folder in folders)


def test_compose_points_the_workers_and_prometheus_at_the_right_ports(monkeypatch):
    settings = settings_from(COMPOSE["worker"]["environment"], monkeypatch)
    advertised = COMPOSE["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"INSIDE://{settings.brokers}" in advertised.split(",")

    (job,) = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["dns_sd_configs"][0]["port"] == settings.metrics_port


def test_the_compose_feed_is_a_command_that_feeds_the_workers_broker():
    name, *flags = COMPOSE["feed"]["command"]
    settings = parsed(load_command(name).Settings, flags)
    assert settings.feed_only
    assert settings.brokers == COMPOSE["worker"]["environment"]["SPASC_BROKERS"]


@pytest.mark.parametrize("version", ["1.30", "1.37"])
@pytest.mark.parametrize("kind", MANIFESTS)
def test_the_manifests_follow_the_kubernetes_schemas(kind, version):
    assert kubernetes_validate.validate(MANIFESTS[kind], version, strict=True) == version


def test_the_pod_has_room_and_ports_for_its_settings(monkeypatch):
    literals = KUSTOMIZATION["configMapGenerator"][0]["literals"]
    settings = settings_from(dict(literal.split("=") for literal in literals), monkeypatch)
    assert (
        settings.memory_limit.bytes < Size.parse(CONTAINER["resources"]["limits"]["memory"]).bytes
    )
    assert CONTAINER["ports"] == [{"name": "metrics", "containerPort": settings.metrics_port}]

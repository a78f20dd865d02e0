"""A real Prometheus scrapes two real workers, and answers every query that we ship."""

import contextlib
import json
import math
import re
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.deploy.test_alerts import ALERTS, RULES
from tests.support.tools import free_ports, program
from tests.support.worker import Pipeline, wait_for

DASHBOARD = json.loads(
    (Path(__file__).parents[2] / "deploy" / "grafana" / "dashboards" / "spasc.json").read_text()
)
PANEL_QUERIES = {
    f"{panel['title']}: {target.get('legendFormat', 'now')}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}
AWKWARD_ID = 'o\'brien "the" <b>\\n'
STREAMS = [AWKWARD_ID, *(f"user-{number}" for number in range(7))]
EVENTS_EACH = 800


class Prometheus:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/api/v1/query"

    def query(self, expression):
        """Each series' labels and value. The dashboard's variables get what Grafana would give."""
        variables = {"$job": "spasc", "$__rate_interval": "10m", "$stream": "user-0|user-1"}
        for name, value in variables.items():
            expression = expression.replace(name, value)
        form = urllib.parse.urlencode({"query": expression}).encode()
        with urllib.request.urlopen(self._url, form, timeout=30) as reply:
            found = json.load(reply)["data"]["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def value(self, expression):
        with contextlib.suppress(OSError):  # while it starts
            return next((value for _, value in self.query(expression)), None)


@contextlib.contextmanager
def scraping(workers, folder):
    (port,) = free_ports(1)
    targets = [f"127.0.0.1:{worker.port}" for worker in workers]
    config = {
        "global": {"scrape_interval": "500ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "spasc", "static_configs": [{"targets": targets}]}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [
        program("prometheus", "Prometheus (Debian: prometheus)"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'samples'}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=warn",
    ]
    with subprocess.Popen(command) as server:
        try:
            yield Prometheus(port)
        finally:
            server.kill()


def send_drifting_streams(pipeline, round_):
    """Each stream's rule turns over halfway. Gives the true labels, by stream and event."""
    rng, truth = np.random.default_rng(round_), {}
    for stream in STREAMS:
        events = []
        for number, (x, y) in enumerate(rng.normal(size=(EVENTS_EACH, 2)).tolist()):
            event_id = round_ * EVENTS_EACH + number
            label = truth[stream, event_id] = (
                "up" if (x > 0) == (number < EVENTS_EACH // 2) else "down"
            )
            events.append(
                {"stream_id": stream, "event_id": event_id, "features": [x, y], "label": label}
            )
        pipeline.send("features", events)
    return truth


@pytest.fixture(scope="module")
def watched(brokers, tmp_path_factory):
    """Prometheus after two rounds of traffic, and the accuracy that the output topic shows."""
    folder = tmp_path_factory.mktemp("watched")
    with Pipeline(brokers, folder, partitions=4) as pipeline:
        workers = [pipeline.start("--watch-streams=user-0,user-1", disk=disk) for disk in "ab"]
        with scraping(workers, folder) as prometheus:
            for worker in workers:
                worker.wait_until_ready()
            wait_for(
                lambda: all(w.metric("spasc_shards") == 2 and w.get("/readyz") for w in workers)
            )
            wait_for(lambda: prometheus.value("count(spasc_shards == 2)") == 2)
            # A class has no series until its first label, so it has a rate from the second round.
            truth = {}
            for round_ in range(2):
                truth |= send_drifting_streams(pipeline, round_)
                wait_for(lambda t=truth: prometheus.value("sum(spasc_scored_total)") == len(t))
            everything = f"count(spasc_stream_labels == {2 * EVENTS_EACH})"
            wait_for(lambda: prometheus.value(everything) == len(STREAMS))

            predictions = pipeline.events("predictions", len(truth))
            right = [p["label"] == truth[p["stream_id"], p["event_id"]] for p in predictions]
            yield prometheus, np.mean(right)


@pytest.mark.parametrize("title", PANEL_QUERIES)
def test_each_panel_has_data(watched, title):
    prometheus, _ = watched
    values = [value for _, value in prometheus.query(PANEL_QUERIES[title])]
    assert values
    assert all(map(math.isfinite, values))


def test_each_selector_has_choices(watched):
    prometheus, _ = watched
    choices = {}
    for variable in DASHBOARD["templating"]["list"]:
        if asked := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
            choices[variable["name"]] = {found[asked[2]] for found, _ in prometheus.query(asked[1])}
    assert choices == {"job": {"spasc"}, "stream": set(STREAMS)}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_each_alert_sees_data_and_is_quiet(watched, rule):
    prometheus, _ = watched
    # With `bool`, a comparison keeps its series whether it holds or not.
    assert prometheus.query(re.sub(r" (>=|>|==) ", r" \1 bool ", rule["expr"]))
    assert not prometheus.query(rule["expr"])


def test_figures_add_up_over_the_workers(watched):
    prometheus, accuracy = watched
    assert prometheus.value("count(spasc_predictions_total > 0)") == 2
    assert prometheus.value(PANEL_QUERIES["Streams: now"]) == len(STREAMS)
    assert prometheus.value(f"sum({PANEL_QUERIES['Pool sizes: pool of {{size}}']})") == len(STREAMS)
    assert prometheus.value(PANEL_QUERIES["Shards: owned"]) == 4
    assert prometheus.value(PANEL_QUERIES["Accuracy: now"]) == pytest.approx(accuracy, abs=0.002)
    assert prometheus.value(PANEL_QUERIES["Label coverage: coverage"]) == pytest.approx(1)

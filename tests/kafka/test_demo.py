import re
import signal
import subprocess
import sys
import urllib.request

from tests.support.tools import free_ports
from tests.support.worker import spasc


def numbers(pattern, text):
    return [float(each.replace(",", "")) for each in re.findall(pattern, text)[-1]]


def test_the_demo_learns_finds_drift_and_serves_metrics(tmp_path):
    (port,) = free_ports(1)
    flags = ["--users", "10", "--rate", "1500", "--metrics-port", str(port)]
    command = [sys.executable, "-m", "spasc", "demo", *flags, "--seconds", "120"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert any(re.search(r"[1-9]\d* recurring", line) for line in demo.stdout)
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                assert b"spasc_streams 10.0" in reply.read()
        finally:
            demo.send_signal(signal.SIGINT)
        ending = demo.stdout.read()
    assert demo.returncode == 0
    sent, predictions = numbers(r"Sent ([\d,]+) events.\n([\d,]+) predictions", ending)
    accuracy, majority = numbers(r"accuracy ([\d.]+)% \(majority ([\d.]+)%", ending)
    assert sent == predictions and accuracy > majority + 15


def test_the_feed_can_go_to_a_real_cluster(pipeline):
    result = spasc("demo", "--feed-only", "--seconds", 1, *pipeline.input_flags)
    assert result.returncode == 0, result.stderr
    events, labels = pipeline.events("features", 1), pipeline.events("labels", 1)
    assert f"Sent {len(events):,} events." in result.stdout
    assert {label["event_id"] for label in labels} < {event["event_id"] for event in events}

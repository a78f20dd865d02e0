"""The examples in the pages on files, labels and Python run as they are written."""

import contextlib
import doctest
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tools import free_ports, program

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.S | re.M)


def run(script, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (folder / "output").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=folder,
            env=os.environ | {"PATH": path} | variables,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.wait(240)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    text = (folder / "output").read_text()
    assert shell.wait() == 0, text
    return text


def test_the_tutorial(tmp_path):
    program("curl", "curl")
    port = str(free_ports(1)[0])
    script = "".join(blocks("tutorial.md")).replace("9108", port)
    output = run(script, tmp_path, SPASC_METRICS_PORT=port)
    replayed = re.search(r"\(([1-9]) new, ([1-9]) recurring\)", output).groups()
    assert tuple(re.findall(r"^spasc_drift_events_total\S+ (\d+)", output, re.M)) == replayed
    assert "Bob's new mail is spam" in output


@pytest.mark.parametrize(
    ("page", "shown"), [("files.md", '"events": 9000'), ("labels.md", "Average precision")]
)
def test_shell_examples(page, shown, tmp_path):
    assert shown in run(blocks("tutorial.md")[0] + "".join(blocks(page)), tmp_path)


def test_python_examples():
    result = doctest.testfile(str(DOCS / "python.md"), False, optionflags=doctest.ELLIPSIS)
    assert result.attempted and not result.failed

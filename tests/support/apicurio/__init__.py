"""A real schema registry: Apicurio, in memory, on loopback, built once from Maven Central."""

import contextlib
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from tests.support.broker import QUICK_START
from tests.support.tools import CACHE, MissingTool, cache_entry, free_ports, java, program
from tests.support.worker import wait_for

HERE = Path(__file__).parent


def _runner():
    folder = cache_entry(HERE / "pom.xml")
    if not folder.exists():
        command = [program("mvn", "Maven (Debian: maven)"), "--batch-mode", "--quiet", "package"]
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            shutil.copy(HERE / "pom.xml", scratch)
            shutil.copy(HERE / "NoSettings.java", scratch)
            build = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
            if build.returncode:
                cause = (build.stdout + build.stderr).strip().partition("\n")[0]
                raise MissingTool(f"Maven could not build Apicurio, which needs a JDK: {cause}")
            with contextlib.suppress(OSError):  # Another run may have got there first.
                Path(scratch, "target").rename(folder)
    return folder / "registry-1-runner.jar"


@contextlib.contextmanager
def apicurio(folder):
    """The URL of its Confluent-compatible API."""
    (port,) = free_ports(1)
    url, log = f"http://127.0.0.1:{port}/apis/ccompat/v6", Path(folder, "apicurio.log")
    address = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    with log.open("w") as output:
        command = [java(), *QUICK_START, *address, "-jar", _runner()]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)

    def answers():
        assert process.poll() is None, log.read_text()[-3000:]
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/subjects", timeout=30):
            return True

    try:
        wait_for(answers, 120, "Apicurio to start")
        yield url
    finally:
        process.kill()
        process.wait()

"""Programs, jars and ports that tests and benchmarks need from the machine."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spasc-worker-dev"
OLDEST_JAVA = 17


class MissingTool(Exception):
    """The machine lacks something. The message says what to install."""


def program(name, install):
    path = shutil.which(name)
    if path is None:
        raise MissingTool(f"`{name}` is not on the PATH: install {install}")
    return path


def java():
    install = f"Java {OLDEST_JAVA} or later (Debian: default-jre-headless)"
    path = program("java", install)
    banner = subprocess.run([path, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if version is None or int(version[1]) < OLDEST_JAVA:
        raise MissingTool(f"{path} is too old, or does not run: install {install}")
    return path


def cache_entry(recipe):
    """Where to keep what is made from this file, so that a changed recipe is made again."""
    digest = hashlib.sha256(recipe.read_bytes()).hexdigest()[:12]
    CACHE.mkdir(parents=True, exist_ok=True)
    return CACHE / f"{recipe.name}-{digest}"


def jars(pom):
    """The class path of a pom's dependencies, fetched from Maven Central on first use."""
    folder = cache_entry(pom)
    with (CACHE / "lock").open("a") as lock:  # two Mavens at once can spoil their shared downloads
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _fetch(pom, folder)
    return f"{folder}/*"


def _fetch(pom, folder):
    maven = program("mvn", "Maven (Debian: maven)")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        shutil.copy(pom, Path(scratch, "pom.xml"))
        command = [maven, "--batch-mode", "--quiet", "dependency:copy-dependencies"]
        fetch = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if fetch.returncode:
            cause = (fetch.stdout + fetch.stderr).strip().partition("\n")[0]
            raise MissingTool(f"Maven could not fetch the jars of {pom.name}: {cause}")
        Path(scratch, "target", "dependency").rename(folder)


def free_ports(count):
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]

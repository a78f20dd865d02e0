"""The folders under --state-dir. Workers may share it: each locks a numbered folder of its own."""

import contextlib
import fcntl
import itertools
import os
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import IO

from spasc.errors import SpascError
from spasc.paths import cache_folder

# A shard that comes back within this time reads only what is new. After it, the copy is deleted,
# so that erased streams do not live on in it.
KEPT_SECONDS = 3600


class StateFolder:
    def __init__(self, state_dir: Path | None, group: str) -> None:
        self._group = (state_dir or cache_folder() / "state") / f"group-{group}"
        try:
            self._group.mkdir(0o700, parents=True, exist_ok=True)
            folders = (self._group / f"worker-{number}" for number in itertools.count())
            self.path, self._lock = next((path, lock) for path in folders if (lock := _lock(path)))
        except OSError as error:
            raise SpascError(
                f"Cannot use {self._group}: {error.strerror}. Give a writable --state-dir."
            ) from None

    def shard(self, number: int) -> Path:
        return self.path / f"shard-{number}"

    def sweep(self, owned: Collection[int]) -> None:
        """Delete the copies that no worker has used for a while."""
        with contextlib.suppress(OSError):  # someone else may be deleting them too
            for number in owned:
                os.utime(self.shard(number))
            _delete_old(self.path)
            for path in self._group.glob("worker-*"):
                if lock := _lock(path):
                    with lock:
                        _delete_old(path)

    def close(self) -> None:
        self._lock.close()


def _lock(folder: Path) -> IO[bytes] | None:
    folder.mkdir(exist_ok=True)
    file = (folder / "lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _delete_old(folder: Path) -> None:
    for shard in folder.glob("shard-*"):
        if time.time() - shard.stat().st_mtime > KEPT_SECONDS:
            shutil.rmtree(shard)

"""The committed part of a journal, on local disk."""

import contextlib
import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO

import numpy as np

from spasc.compiled import resize
from spasc.engine.index import Index
from spasc.engine.journal import FILE_BYTES, Journal

_DISK = ThreadPoolExecutor(1, "disk")
_ZEROED_AT_ONCE = 4 << 20


class JournalFiles:
    def __init__(self, folder: Path, suffix: str) -> None:
        self._folder, self._suffix = folder, suffix
        self._descriptors: dict[int, int] = {}
        self._spilled: dict[int, IO[bytes]] = {}
        self._zeroed = 0
        self._writing: list[Future[None]] = []
        for path in folder.glob(f"[0-9]*{suffix}"):
            self._open(int(path.stem))

    def _open(self, number: int) -> int:
        if number not in self._descriptors:
            self._descriptors[number] = os.open(self._path(number), os.O_RDWR | os.O_CREAT, 0o600)
        return self._descriptors[number]

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}{self._suffix}"

    def write(self, position: int, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            number, offset = divmod(position, FILE_BYTES)
            written = os.pwrite(self._open(number), rest[: FILE_BYTES - offset], offset)
            position, rest = position + written, rest[written:]

    def start_writing(self, pieces: Sequence[tuple[int, memoryview]]) -> None:
        """Write on another thread. Bytes past the committed end are never read, so this need not
        wait for their commit."""
        self._writing += [_DISK.submit(self.write, *piece) for piece in pieces]

    def finish_writing(self) -> None:
        writing, self._writing = self._writing, []
        wait(writing)
        for write in writing:
            write.result()

    def attach(self, journal: Journal) -> None:
        """Have the engine read from the files that there are now."""
        first, last = min(self._descriptors, default=0), max(self._descriptors, default=-1)
        journal.files = np.array([self._descriptors.get(n, -1) for n in range(first, last + 1)])
        journal.first_file = first

    def trim(self, position: int) -> None:
        """Get rid of the bytes before `position`."""
        for number in [n for n in self._descriptors if n < position // FILE_BYTES]:
            os.close(self._descriptors.pop(number))
            self._path(number).unlink(missing_ok=True)
        # A quiet shard takes long to fill a file, and erased events must not stay that long.
        start = max(self._zeroed, position - position % FILE_BYTES)
        self._zeroed = min(position, start + _ZEROED_AT_ONCE)
        self.write(start, bytes(max(self._zeroed - start, 0)))

    def spill(self, indexes: Sequence[Index], most_bytes: int) -> None:
        """Move the oldest parts of the indexes to disk, until the rest fits in `most_bytes`."""
        generations = [generation for index in indexes for generation in index.generations]
        for descriptor in self._spilled.keys() - {generation.file for generation in generations}:
            self._spilled.pop(descriptor).close()
        size = sum(generation.slots.nbytes for generation in generations)
        for generation in (older for index in indexes for older in index.generations[:-1]):
            if size > most_bytes and (slots := generation.slots).size:
                file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                file.write(slots.data)
                file.flush()
                self._spilled[file.fileno()], generation.file = file, file.fileno()
                size -= slots.nbytes
                resize(generation, "slots", 0)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.finish_writing()
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])
        while self._spilled:
            self._spilled.popitem()[1].close()

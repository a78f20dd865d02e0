"""The file format of priors and snapshots: a signature, a version, and checksummed frames.

Each frame is MessagePack. The first is a header, and an empty one ends the file, so a file that is
cut anywhere is known to be.
"""

import contextlib
import itertools
import os
import struct
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from spasc.engine.options import EngineOptions
from spasc.errors import UsageError
from spasc.state.shape import FORMAT, Shape, check_format

T = TypeVar("T")

_SIGNATURE = b"\x89SPASC\r\n"
_VERSION = struct.Struct("<H")
_FRAME = struct.Struct("<III")  # its number, its size, and its checksum


def _checksum(frame: bytes) -> int:
    """Not 0 for an empty frame, so that a run of zeros does not pass for the end of the file."""
    return zlib.crc32(frame, 1)


class Header(msgspec.Struct):
    kind: str  # "prior" or "snapshot"
    shape: Shape
    id: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)


@contextlib.contextmanager
def writing(path: Path, header: Header) -> Iterator[Callable[[object], None]]:
    """Gives a function that adds a frame. The file appears whole, or not at all."""
    numbers = itertools.count()

    def add(frame: object) -> None:
        data = b"" if frame is None else msgspec.msgpack.encode(frame)
        file.write(_FRAME.pack(next(numbers), len(data), _checksum(data)) + data)

    try:
        with tempfile.TemporaryDirectory(prefix=".spasc-", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)  # it holds users' data
            with draft.open("wb") as file:
                file.write(_SIGNATURE + _VERSION.pack(FORMAT))
                add(header)
                yield add
                add(None)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


class Archive:
    def __init__(self, path: Path, kind: str) -> None:
        self.path, self._kind = path, kind
        self.header = self.decode(next(self._all_frames(), b""), Header)
        if self.header.kind != kind:
            raise UsageError(f"{path} is a {self.header.kind}, and a {kind} is needed here.")

    def check(self, options: EngineOptions) -> None:
        """Raise unless the file was made with these settings."""
        what = f"The {self._kind} {self.path}"
        self.header.shape.check(options, what, "another file", UsageError)

    def frames(self) -> Iterator[bytes]:
        return itertools.islice(self._all_frames(), 1, None)

    def decode(self, frame: bytes, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(frame, type=kind)
        except ValueError as error:
            raise self._damaged(f"is corrupt ({error})") from None

    def _all_frames(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file:
                if file.read(len(_SIGNATURE)) != _SIGNATURE:
                    raise UsageError(f"{self.path} is not a {self._kind} that spasc wrote.")
                (version,) = _VERSION.unpack(self._read(file, _VERSION.size))
                check_format(version, str(self.path), UsageError)
                if version == 0:
                    raise self._damaged("is corrupt (it has no version)")
                for expected in itertools.count():
                    number, size, crc = _FRAME.unpack(self._read(file, _FRAME.size))
                    frame = self._read(file, size)
                    if (number, crc) != (expected, _checksum(frame)):
                        raise self._damaged(f"is corrupt (frame {expected} fails its checksum)")
                    if not frame:
                        return
                    yield frame
        except OSError as error:
            raise UsageError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _read(self, file: IO[bytes], size: int) -> bytes:
        if file.tell() + size > os.fstat(file.fileno()).st_size:
            raise self._damaged("is cut short, or corrupt")
        return file.read(size)

    def _damaged(self, how: str) -> UsageError:
        return UsageError(f"The {self._kind} {self.path} {how}. Copy it, or make it, again.")

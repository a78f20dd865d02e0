"""A shard's local copy of its two topics. It holds committed state only, and may be lost.

Nothing here is synced to disk. Instead all that is read back is checked, against checksums and the
digest in the head, and a copy that fails is fetched again.
"""

import contextlib
import errno
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from spasc.engine.journal import FIRST_POSITION
from spasc.errors import DamagedStateError, SpascError
from spasc.state.journal_files import JournalFiles
from spasc.state.records import PRIOR_KEY, STREAM_PREFIX, Block, Head, Stored
from spasc.state.shelf_files import ShelfFiles

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 0;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -512;
CREATE TABLE IF NOT EXISTS prior (only INTEGER PRIMARY KEY, crc, packed);
CREATE TABLE IF NOT EXISTS blocks (
    start INTEGER PRIMARY KEY, end, time, log_offset, parity,
    CHECK (parity = start + end + time + log_offset)
);
CREATE TABLE IF NOT EXISTS stamp (only INTEGER PRIMARY KEY, crc, json);
"""
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class Stamp(msgspec.Struct):
    """What the copy is of, and how far it goes."""

    topic_ids: str
    state_offset: int = 0
    log_offset: int = 0
    head: Head | None = None
    checkpoints: tuple[int, int] = FIRST_POSITION, FIRST_POSITION  # their start and end


_decode_stamp = msgspec.json.Decoder(Stamp).decode


class UnusableCopyError(DamagedStateError):
    """The fault is known to lie in the local copy."""


@contextlib.contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    """A full disk stops the worker. Any other fault in the copy is damage."""
    try:
        yield
    except (OSError, sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_FULL or getattr(error, "errno", 0) in _NO_ROOM:
            raise SpascError(
                f"The disk that holds {folder} is full ({error}). Make room, or give another "
                "--state-dir. Nothing is lost: Kafka has the state."
            ) from None
        raise UnusableCopyError(f"the local copy in {folder} cannot be used: {error}") from None


def wipe(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


class Cache:
    def __init__(self, folder: Path, topic_ids: str) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder = folder
        with contextlib.ExitStack() as opened:
            self._db = sqlite3.connect(folder / "shard.sqlite", check_same_thread=False)
            opened.callback(self._db.close)
            self._db.executescript(_SCHEMA)
            if self._db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise UnusableCopyError(f"the local copy in {folder} is corrupt")
            row = self._db.execute("SELECT crc, json FROM stamp").fetchone()
            self.stamp = _decode_stamp(_checked(*row)) if row else Stamp(topic_ids)
            if self.stamp.topic_ids != topic_ids:
                raise DamagedStateError("the local copy is of other topics")
            self.journal, shelved = (
                opened.enter_context(contextlib.closing(JournalFiles(folder, suffix)))
                for suffix in (".journal", ".checkpoints")
            )
            self.checkpoints = ShelfFiles(shelved, *self.stamp.checkpoints)
            self.close = opened.pop_all().close

    def commit(self) -> None:
        self.stamp.checkpoints = self.checkpoints.start, self.checkpoints.end
        json = msgspec.json.encode(self.stamp)
        self._db.execute("INSERT OR REPLACE INTO stamp VALUES (1, ?, ?)", (zlib.crc32(json), json))
        self._db.commit()

    def put(self, checkpoints: Iterable[Stored]) -> None:
        newest = {stored.key: stored for stored in checkpoints}
        if prior := newest.pop(PRIOR_KEY, None):
            self._db.execute(
                "INSERT OR REPLACE INTO prior VALUES (1, ?, ?)", (prior.crc, prior.packed or b"")
            )
        if newest:
            self.checkpoints.put(
                [(key.removeprefix(STREAM_PREFIX), s.time, s.packed) for key, s in newest.items()]
            )

    def prior(self) -> bytes | None:
        row = self._db.execute("SELECT crc, packed FROM prior").fetchone()
        return _checked(*row) or None if row else None

    def add_block(self, block: Block, log_offset: int) -> None:
        values = *block, log_offset, sum(block) + log_offset
        self._db.execute("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?)", values)

    def first_block_after(self, time: int, position: int) -> int | None:
        """The start of the first block from `position` on that was processed after `time`."""
        query = """
            SELECT start FROM blocks WHERE time > ?1
            AND start >= coalesce((SELECT max(start) FROM blocks WHERE start <= ?2), 0)
            ORDER BY start LIMIT 1
        """
        row = self._db.execute(query, (time, position)).fetchone()
        return max(row[0], position) if row else None

    def trim(self, position: int) -> int:
        """Drop the blocks that end by `position`. Return the log offset of the first one kept."""
        self._db.execute("DELETE FROM blocks WHERE start < ?1 AND end <= ?1", (position,))
        self.commit()
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # it may hold the ids of erased streams
        self.journal.trim(position)
        self.checkpoints.trim()
        row = self._db.execute("SELECT log_offset FROM blocks ORDER BY start LIMIT 1").fetchone()
        return int(row[0]) if row else self.stamp.log_offset


def _checked(crc: int, packed: object) -> bytes:
    if not isinstance(packed, bytes) or zlib.crc32(packed) != crc:
        raise DamagedStateError("a record in the local copy fails its checksum")
    return packed

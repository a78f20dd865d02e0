"""A shard's local copy of its two topics. It holds committed state only, and may be lost.

Nothing here is synced to disk. Instead all that is read back is checked, against checksums and the
digest in the head, and a copy that fails is fetched again.
"""

import contextlib
import errno
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from spasc.engine.checkpoints import DIGEST_MODULUS
from spasc.errors import DamagedStateError, SpascError
from spasc.state.journal_files import JournalFiles
from spasc.state.records import PRIOR_KEY, STREAM_PREFIX, Block, Head, Stored

_SCHEMA = """
PRAGMA page_size = 4096;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 0;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -8192;
CREATE TABLE IF NOT EXISTS stored (
    key BLOB PRIMARY KEY, seen, time, pool_size, crc, parity, packed,
    CHECK (parity = seen + time + pool_size)
);
CREATE TABLE IF NOT EXISTS blocks (
    start INTEGER PRIMARY KEY, end, time, log_offset, parity,
    CHECK (parity = start + end + time + log_offset)
);
CREATE TABLE IF NOT EXISTS stamp (only INTEGER PRIMARY KEY, crc, json);
"""
_UPSERT = """
INSERT INTO stored VALUES (?1, ?2, ?3, ?4, ?5, ?2 + ?3 + ?4, ?6) ON CONFLICT (key) DO UPDATE
SET seen = ?2, time = ?3, pool_size = ?4, crc = ?5, parity = ?2 + ?3 + ?4, packed = ?6
"""
_KEYS_AT_ONCE = 500
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class Stamp(msgspec.Struct):
    """What the copy is of, and how far it goes."""

    topic_ids: str
    state_offset: int = 0
    log_offset: int = 0
    head: Head | None = None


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
            # A damaged index would not fail: it would make a stream look new.
            if self._db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise UnusableCopyError(f"the local copy in {folder} is corrupt")
            row = self._db.execute("SELECT crc, json FROM stamp").fetchone()
            self.stamp = _decode_stamp(_checked(*row)) if row else Stamp(topic_ids)
            if self.stamp.topic_ids != topic_ids:
                raise DamagedStateError("the local copy is of other topics")
            self.journal = JournalFiles(folder)
            opened.callback(self.journal.close)
            self.close = opened.pop_all().close

    def commit(self) -> None:
        json = msgspec.json.encode(self.stamp)
        self._db.execute("INSERT OR REPLACE INTO stamp VALUES (1, ?, ?)", (zlib.crc32(json), json))
        self._db.commit()

    def put(self, checkpoints: Iterable[Stored]) -> None:
        # In key order, the index is walked once.
        newest = sorted({stored.key: stored for stored in checkpoints}.values())
        self._db.executemany(_UPSERT, [stored for stored in newest if stored.packed])
        erased = [(stored.key,) for stored in newest if not stored.packed]
        self._db.executemany("DELETE FROM stored WHERE key = ?", erased)

    def streams(self, stream_ids: Iterable[bytes]) -> list[bytes]:
        """The checkpoints of those streams that have one."""
        keys, found = [STREAM_PREFIX + stream_id for stream_id in sorted(stream_ids)], []
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            found += self._packed(keys[start : start + _KEYS_AT_ONCE])
        return found

    def prior(self) -> bytes | None:
        return next(iter(self._packed([PRIOR_KEY])), None)

    def _packed(self, keys: Sequence[bytes]) -> list[bytes]:
        query = f"SELECT crc, packed FROM stored WHERE key IN ({','.join('?' * len(keys))})"
        return [_checked(*row) for row in self._db.execute(query, keys)]

    def all_streams(self) -> Iterator[tuple[bytes, bytes]]:
        query = "SELECT key, crc, packed FROM stored WHERE key != ?"
        for key, crc, packed in self._db.execute(query, (PRIOR_KEY,)):
            yield key.removeprefix(STREAM_PREFIX), _checked(crc, packed)

    def census(self) -> tuple[int, dict[int, int]]:
        """The digest of the checkpoints, and how many have a pool of each size."""
        query = "SELECT pool_size, count(*), sum(seen % ?) FROM stored WHERE key != ? GROUP BY 1"
        rows = self._db.execute(query, (DIGEST_MODULUS, PRIOR_KEY)).fetchall()
        return sum(digest for _, _, digest in rows), {size: count for size, count, _ in rows}

    def stored_before(self, time: int, after_row: int, rows: int) -> tuple[list[bytes], int]:
        """Look at some rows for streams last stored before `time`. Also return where to go on."""
        query = "SELECT rowid, key, time FROM stored WHERE rowid > ? ORDER BY rowid LIMIT ?"
        found = self._db.execute(query, (after_row, rows)).fetchall()
        idle = [key for _, key, stored in found if stored < time and key != PRIOR_KEY]
        next_row = found[-1][0] if len(found) == rows else 0
        return [key.removeprefix(STREAM_PREFIX) for key in idle], next_row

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
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # it may hold erased streams
        self.journal.trim(position)
        row = self._db.execute("SELECT log_offset FROM blocks ORDER BY start LIMIT 1").fetchone()
        return int(row[0]) if row else self.stamp.log_offset


def _checked(crc: int, packed: object) -> bytes:
    if not isinstance(packed, bytes) or zlib.crc32(packed) != crc:
        raise DamagedStateError("a record in the local copy fails its checksum")
    return packed

"""Reads CSV, TSV, JSON Lines and Parquet files, a block at a time, as Arrow tables."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spasc.errors import UsageError
from spasc.offline.vocabulary import label_text

BLOCK_BYTES = 2 << 20  # no line may be longer; a record's limit is half of it
_LINES_ABOVE_HEADER = 50
_WIDEST_PATTERN = 500  # columns; the regular expression engine takes no more
_DELIMITERS = ",;\t|"


class Block(NamedTuple):
    table: pa.Table
    progress: float  # the share of the file that has been read
    delimiter: str = ""
    open_ended: bool = False  # later blocks may bring more columns


def same_name(first: str, second: str) -> bool:
    return first.strip().casefold() == second.strip().casefold()


def read_blocks(path: Path, label_column: str, encoding: str) -> Iterator[Block]:
    """The cells of CSV and TSV come as text."""
    if not path.is_file():
        raise UsageError(f"{path} {'is not a plain file' if path.exists() else 'does not exist'}.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".ods", ".zip"):
        raise UsageError(f"Cannot read {suffix} files. Give CSV, TSV, JSON Lines or Parquet.")
    try:
        if suffix in (".parquet", ".pq"):
            yield from _parquet(path)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            yield from _json_lines(path, encoding)
        else:
            yield from _delimited(path, label_column, encoding)
    except (
        pa.ArrowException,
        OSError,
        OverflowError,
        UnicodeError,
        LookupError,
        csv.Error,
    ) as error:
        cause = str(error).rstrip(".")
        if isinstance(error, UnicodeError) or "UTF8" in cause:
            cause = f"it is not {encoding} text. Give --encoding, such as cp1252 or utf-16"
        elif "straddl" in cause:
            cause = f"a row is longer than {BLOCK_BYTES >> 20} MiB, or a quote is never closed"
        raise UsageError(f"Cannot read {path}: {cause}.") from None


class _Bytes:
    """A file's content, unzipped."""

    def __init__(self, path: Path) -> None:
        self._file, self._size = pa.OSFile(str(path)), path.stat().st_size
        zipped = path.suffix.lower() == ".gz"
        ending = self._file.read_at(4, max(self._size - 4, 0))
        self._unzipped_size = int.from_bytes(ending, "little") if zipped else self._size
        self._file.seek(0)
        self.stream = pa.input_stream(self._file, compression="gzip" if zipped else None)

    def lines(self, encoding: str) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.stream, encoding)

    def progress(self, used: float = math.inf) -> float:
        """Both estimates can only be high: Arrow reads ahead, and gzip's size wraps at 4 GiB."""
        return float(min(self._file.tell() / self._size, used / max(self._unzipped_size, 1)))


def _delimited(path: Path, label_column: str, encoding: str) -> Iterator[Block]:
    line, delimiter, names = _find_header(path, label_column, encoding)
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f"{delimiter} \t"):
            return "skip"
        ragged.append(row)
        return "error"

    content = _Bytes(path)
    try:
        reader = pyarrow.csv.open_csv(
            content.stream,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=BLOCK_BYTES, skip_rows=line, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        for count, batch in enumerate(reader, 1):
            progress = content.progress(count * BLOCK_BYTES)
            yield Block(pa.Table.from_batches([batch]), progress, delimiter)
    except pa.ArrowInvalid:
        for row in ragged:
            raise UsageError(
                f"{path}, line {row.number}: there are {row.actual_columns} cells, but the header "
                f"has {row.expected_columns}. A cell that holds {delimiter!r} must start and end "
                f"with a quote. The line starts: {row.text[:60]!r}"
            ) from None
        raise


def swallowed_rows(block: Block) -> Iterator[str]:
    """The columns in which a stray quote seems to have made one cell of the rows that follow."""
    table, mark = block.table, re.escape(block.delimiter)
    like_prose = table.num_columns == 2 and block.delimiter == ","
    if not block.delimiter or like_prose or table.num_columns > _WIDEST_PATTERN:
        return
    row = rf"[^{mark}\n]*({mark}[^{mark}\n]*){{{table.num_columns - 1}}}\n"
    for name, column in zip(table.column_names, table.columns, strict=True):
        if b"\n" in bytes(column.chunk(0).buffers()[-1] or b""):
            swallowing = pc.match_substring_regex(column, rf"^[^\n]*\n({row})+[^\n]*$")
            yield from [name] if pc.any(swallowing).as_py() else []


def _find_header(path: Path, label_column: str, encoding: str) -> tuple[int, str, list[str]]:
    """The header is the line that names the label column, and that also shows the delimiter."""
    with _Bytes(path).lines(encoding) as file:
        head = file.read(BLOCK_BYTES).removeprefix("\ufeff").split("\n")[:_LINES_ABOVE_HEADER]
    if not any(map(str.strip, head)):
        raise UsageError(f"{path} is empty.")
    readings = (
        (number, delimiter, next(csv.reader([line], delimiter=delimiter)))
        for (number, line), delimiter in itertools.product(enumerate(head), _DELIMITERS)
        if label_column.strip().casefold() in line.casefold()
    )
    for number, delimiter, names in readings:
        if len(names) > 1 and any(same_name(name, label_column) for name in names):
            return number, delimiter, names
    raise UsageError(
        f"{path} has no header with a column {label_column!r} beside the features. Name the "
        f"column of labels with --label-column. The file starts: {head[0][:200]!r}"
    )


def _json_lines(path: Path, encoding: str) -> Iterator[Block]:
    """Each block has columns of its own, since names may come and go."""
    content, number, decode = _Bytes(path), 0, msgspec.json.Decoder(dict[str, Any]).decode
    with content.lines(encoding) as file:
        while lines := file.readlines(BLOCK_BYTES):
            objects = []
            for line in lines:
                number += 1
                try:
                    objects += [decode(line.removeprefix("\ufeff"))] if line.strip() else []
                except (msgspec.DecodeError, RecursionError) as error:
                    raise UsageError(
                        f"{path}, line {number:,}: {error}. Each line must be one JSON object, "
                        f"with null for a missing value. The line starts: {line[:60]!r}"
                    ) from None
            names = dict.fromkeys(itertools.chain.from_iterable(objects))
            columns = {name: _column([each.get(name) for each in objects]) for name in names}
            yield Block(_flatten(pa.table(columns)), content.progress(), open_ended=True)


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):  # values of several types are read as CSV's are
        if all(isinstance(value, dict | None) for value in values):
            names = list(dict.fromkeys(itertools.chain.from_iterable(filter(None, values))))
            parts = [_column([(value or {}).get(name) for value in values]) for name in names]
            return pa.StructArray.from_arrays(parts, names)
        if any(isinstance(value, dict | list) for value in values):
            raise
        return pa.array([None if value is None else label_text(value) for value in values])


def _parquet(path: Path) -> Iterator[Block]:
    from pyarrow import parquet

    with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        rows, done = max(BLOCK_BYTES // 8 // max(file.metadata.num_columns, 16), 256), 0
        unnamed_index = [name for name in file.schema_arrow.names if name.startswith("__index_")]
        for batch in file.iter_batches(rows, use_threads=False):
            done += len(batch)
            table = pa.Table.from_batches([batch]).drop_columns(unnamed_index)
            yield Block(_flatten(table), done / file.metadata.num_rows)


def _flatten(table: pa.Table) -> pa.Table:
    """A column for each part of an object (`a.b`) or a list (`a.0`)."""
    if not any(pa.types.is_nested(kind) for kind in table.schema.types):
        return table
    names, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        prefix = "" if name == "features" else f"{name}."  # as in a feature event
        for part, cells in _parts(name, column.combine_chunks()):
            names.append(prefix + part if part else name)
            columns.append(cells)
    return _flatten(pa.table(columns, names))


def _parts(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if pa.types.is_struct(column.type):
        yield from zip(column.type.names, column.flatten(), strict=True)
    elif pa.types.is_map(column.type):
        raise UsageError(f"The column {name!r} holds maps. Give each feature a column of its own.")
    elif pa.types.is_nested(column.type):
        width = pc.max(pc.list_value_length(column)).as_py() or 0
        padded = pc.list_slice(column, 0, max(width, 1), return_fixed_size_list=True)
        yield from ((str(index), pc.list_element(padded, index)) for index in range(width))
    else:
        yield "", column

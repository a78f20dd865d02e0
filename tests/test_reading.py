"""A file gives the same result however it was saved, or a message that names the cause."""

import gzip
import json
import unicodedata
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from spasc.offline import reading
from spasc.offline.options import FileOptions
from spasc.offline.source import Source
from tests.support.files import TIMED, csv_text, replay, sample_rows, write_csv

ROWS = sample_rows()
CLEAN = csv_text(ROWS)


def changed(change, names=None, **dialect):
    rows = [{k: change(v) if k in (names or row) else v for k, v in row.items()} for row in ROWS]
    return csv_text(rows, **dialect)


def with_commas(value):
    return str(value).replace(".", ",") if isinstance(value, float) else value


def epoch(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def nested(row):
    inputs = {name: row[name] for name in ("size", "city", "count", "new", "gap")}
    return {name: row[name] for name in row if name not in inputs} | {"features": inputs}


TIMES = ("time", "known")
SAVED = {
    "tabs.tsv": csv_text(ROWS, delimiter="\t"),
    "decimal-commas.csv": changed(with_commas, delimiter=";"),
    "byte-order-mark.csv": "\ufeff" + CLEAN,
    "windows.CSV": CLEAN.replace("\n", "\r\n"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "blank-lines.csv": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,,,,,\n", 9),
    "title.csv": '\ufeffMail with a label, by "user"\r\n\r\n' + CLEAN.replace("\n", "\r\n"),
    "header-case.csv": CLEAN.replace("label", " Label ", 1).replace("user", "USER", 1),
    "question-marks.csv": changed(lambda value: "?" if value is None else value),
    "na.csv": changed(lambda value: "NA" if value is None else value),
    "padded.csv": changed(lambda value: f" {'' if value is None else value} "),
    "trailing-separator.csv": CLEAN.replace("\n", ",\n"),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN),
    "epoch-seconds.csv": changed(epoch, TIMES),
    "epoch-milliseconds.csv": changed(lambda text: int(epoch(text) * 1000), TIMES),
    "zones.csv": changed(lambda text: text + ("Z" if "T1" in text else ""), TIMES),
    "lines.jsonl": "\ufeff" + json_lines(ROWS) + "\n",
    "nested.ndjson": json_lines(map(nested, ROWS)),
    "mixed-types.jsonl": json_lines(map(nested, ROWS)).replace("null", '"?"'),
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    clean = replay(write_csv(tmp_path_factory.mktemp("clean") / "clean.csv", ROWS), *TIMED)
    assert (clean.status, clean.messages, len(clean.rows)) == (0, "", len(ROWS))
    return clean.summary, clean.rows


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", SAVED)
def test_another_way_to_save_gives_the_same(name, zipped, expected, tmp_path):
    path, content = tmp_path / (name + ".gz" * zipped), SAVED[name].encode()
    path.write_bytes(gzip.compress(content) if zipped else content)
    result = replay(path, *TIMED)
    assert (result.summary, result.rows) == expected, result.messages


def test_parquet_gives_the_same(expected, tmp_path):
    rows = [row | {name: datetime.fromisoformat(row[name]) for name in TIMES} for row in ROWS]
    table = pa.Table.from_pylist(rows)
    table = table.set_column(3, "city", table["city"].dictionary_encode())
    pyarrow.parquet.write_table(table, tmp_path / "rows.parquet")
    result = replay(tmp_path / "rows.parquet", *TIMED)
    assert (result.summary, result.rows) == expected, result.messages


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (CLEAN.encode("cp1252"), ["--encoding", "cp1252"]),
        (CLEAN.encode("utf-16"), ["--encoding", "utf-16"]),
        (changed(with_commas).encode(), ["--decimal-mark", "comma"]),
        (
            changed(lambda text: f"{datetime.fromisoformat(text):%d/%m/%Y %H:%M}", TIMES).encode(),
            ["--time-format", "%d/%m/%Y %H:%M"],
        ),
        (changed(lambda text: epoch(text) / 86400, TIMES).encode(), ["--time-format", "d"]),
    ],
    ids=["cp1252", "utf-16", "commas", "day-first", "days"],
)
def test_what_is_ambiguous_asks_for_its_option(content, flags, expected, tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(content)
    refused = replay(path, *TIMED)
    assert refused.status == 2 and flags[0] in refused.messages
    result = replay(path, *TIMED, *flags)
    assert (result.summary, result.rows) == expected


def with_cell(row, name, value):
    return csv_text([*ROWS[:row], ROWS[row] | {name: value}, *ROWS[row + 1 :]])


WRONG = {
    "word.csv": (with_cell(250, "size", "about 3"), "data row 251, column 'size': 'about 3'"),
    "first.csv": (with_cell(0, "count", "#DIV/0!"), "data row 1, column 'count': '#DIV/0!'"),
    "huge.csv": (with_cell(7, "count", "1e39"), "data row 8, column 'count': '1e39' is beyond"),
    "money.csv": (changed(lambda value: f"${value}", ["count"]), "column 'count': '$"),
    "thousands.csv": (changed(lambda value: f"{value:,}", ["count"], delimiter=";"), "'count'"),
    "no-user.csv": (with_cell(3, "user", ""), "data row 4, column 'user': an empty cell"),
    "long-label.csv": (with_cell(3, "label", "é" * 129), "limit of 256 bytes"),
    "unsorted.csv": (with_cell(200, "time", "2024-01-01"), "data row 201, column 'time'"),
    "no-date.csv": (with_cell(200, "known", "2025-02-30"), "data row 201, column 'known'"),
    "ragged.csv": (CLEAN + "a,b\n", "line 302: there are 2 cells, but the header has 9"),
    "no-label.csv": (CLEAN.replace("label", "class", 1), "--label-column"),
    "no-column.csv": (CLEAN.replace("user", "who", 1), "no column 'user' (--stream-column)"),
    "twice.csv": (CLEAN.replace("gap", "size", 1), "2 columns named 'size'"),
    "empty.csv": ("", "is empty"),
    "header.csv": (CLEAN.splitlines()[0] + "\n", "has no rows"),
    "not-zipped.csv.gz": (CLEAN, "Cannot read"),
    "text.parquet": (CLEAN, "Cannot read"),
    "sheet.xlsx": (CLEAN, "Give CSV"),
    "broken.jsonl": (json_lines(ROWS) + '{"size": NaN}', "line 301"),
    "no-label.jsonl": (json_lines(ROWS).replace('"label"', '"class"'), "--label-column"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_file_names_the_cause(name, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 8192)
    content, cause = WRONG[name]
    (tmp_path / name).write_text(content, "utf-8")
    result = replay(tmp_path / name, *TIMED)
    assert result.status == 2 and cause in result.messages
    assert not (tmp_path / "predictions.out").exists()


def test_a_cut_archive_is_refused(tmp_path):
    (path := tmp_path / "cut.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-200])
    assert replay(path, *TIMED).status == 2


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        (changed(lambda value: value % 4 or "more", ["count"]), "'count' is read as a category"),
        (changed(lambda value: f"id-{value}", ["size"]), "nearly each row has a new value"),
        (with_cell(1, "label", "Spam"), "look alike"),
        (with_cell(1, "label", "NA"), "'NA' are read as unlabelled"),
        (
            csv_text([row | {"city": "@"} for row in ROWS])
            .replace("@", '"', 1)
            .replace("@", "x", 2)
            .replace("@", '"', 1),
            "quote",
        ),
    ],
    ids=["few-values", "ids", "case", "na", "open-quote"],
)
def test_a_doubtful_reading_is_never_silent(content, doubt, tmp_path):
    (path := tmp_path / "rows.csv").write_text(content, "utf-8")
    result = replay(path, *TIMED)
    assert result.status == 0 and doubt in result.messages


def test_cells_have_the_right_values(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "a;flag;zip;city;label\n-1,5;TRUE;0150;oslo;1.0\n2e3;false;7;?;true\n?;;;None;01\n"
    )
    source = Source(path, FileOptions(category_columns=("zip",)))
    (chunk,) = source.chunks()
    assert str(chunk.features.numbers.tolist()) == "[[-1.5, 1.0], [2000.0, 0.0], [nan, nan]]"
    assert chunk.features.categories == {"zip": ["0150", "7", None], "city": ["oslo", None, "None"]}
    assert repr(source.classes.decode(chunk.labels)) == "[1, 'true', '01']"


def test_json_names_may_come_and_go(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 1)
    rows = [{"a": None, "features": [1, 2]}, {"a": "x", "b": {"c": 3}, "label": "2025-01-01"}]
    (path := tmp_path / "rows.jsonl").write_text(json_lines(rows))
    source = Source(path, FileOptions())
    first, second = (chunk.features for chunk in source.chunks())
    assert (first.names, first.numbers[0, 1:].tolist()) == (["a", "0", "1"], [1, 2])
    assert (second.names, second.categories) == (["b.c"], {"a": ["x"]})
    assert source.classes.labels == ["2025-01-01"]

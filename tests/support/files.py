"""Small labelled files, and `spasc replay` called as a user would call it."""

import contextlib
import csv
import io
import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from spasc.cli import main


def sample_rows(count=300, users=3, seed=0):
    """Numbers, a gap, a flag and a category. Times tie, and labels take up to three days."""
    random, rows = np.random.default_rng(seed), []
    for row in range(count):
        size, city = round(random.normal(), 3), str(random.choice(["Zürich", "Rome, GA", "oslo"]))
        time = datetime(2025, 1, 1) + timedelta(hours=row // 2)
        rows.append(
            {
                "user": f"u{random.integers(users)}",
                "time": time.isoformat(),
                "size": size,
                "city": city,
                "count": int(random.integers(3000)),
                "new": bool(random.integers(2)),
                "gap": None if row % 5 == 0 else round(random.random(), 2),
                "known": (time + timedelta(hours=int(random.integers(72)))).isoformat(),
                "label": None
                if row % 11 == 0
                else "spam"
                if size + (city == "oslo") > 0.3
                else "ham",
            }
        )
    return rows


UNTIMED = ["--stream-column", "user", "--ignore-columns", "time,known"]
TIMED = ["--stream-column", "user", "--time-column", "time", "--label-time-column", "known"]


def csv_text(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def write_csv(path, rows):
    path.write_text(csv_text(rows), "utf-8")
    return path


@dataclass
class Replayed:
    status: int
    messages: str
    summary: dict | None
    rows: list[dict] | None


def spasc(*arguments):
    """The exit status, the output and the messages."""
    output, messages = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(messages):
        status = main(list(map(str, arguments)))
    return status, output.getvalue(), re.sub(r"Compiling the kernels.*\n", "", messages.getvalue())


def replay(path, *flags):
    out = path.parent / "predictions.out"
    status, output, messages = spasc("replay", path, "--json", "--predictions", out, *flags)
    if status:
        return Replayed(status, messages, None, None)
    with out.open(newline="", encoding="utf-8") as file:
        return Replayed(status, messages, json.loads(output), list(csv.DictReader(file)))

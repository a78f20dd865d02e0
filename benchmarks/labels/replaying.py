"""Runs `spasc replay` on an Arrow table."""

import contextlib
import io

import pyarrow.csv
import pyarrow.parquet

from spasc.cli import main


def replay(folder, table, *flags):
    """The file of predictions, as a table."""
    file, out = folder / "events.parquet", folder / "predictions.csv"
    pyarrow.parquet.write_table(table, file)
    with contextlib.redirect_stdout(io.StringIO()):
        status = main(list(map(str, ["replay", file, "--predictions", out, *flags])))
    if status:
        raise SystemExit(status)
    return pyarrow.csv.read_csv(out)

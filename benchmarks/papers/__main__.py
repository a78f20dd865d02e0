"""Runs SPASC and CCEM-PL as their papers did, and prints our figures beside theirs."""

import argparse
import sys
from pathlib import Path

from tests.support.tools import MissingTool

from . import ccem_pl, spasc

TABLES = {"spasc": spasc.accuracy, "ccem-pl": ccem_pl.accuracy, "size": ccem_pl.size}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds spam, kddcup99 and hyperplanes, as .csv.gz"
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    arguments = parser.parse_args()
    try:
        for name in arguments.tables:
            TABLES[name](arguments.folder)
    except (MissingTool, FileNotFoundError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

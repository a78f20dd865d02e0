"""python -m benchmarks.files agreement | scale DATA_FOLDER"""

import argparse
import tempfile
from pathlib import Path

from . import agreement, scale

COMMANDS = {"agreement": agreement, "scale": scale}

parser = argparse.ArgumentParser(prog="python -m benchmarks.files")
parser.add_argument("command", choices=COMMANDS)
parser.add_argument("data", type=Path, help="a folder with spam, kddcup99 and wisdm_users .csv.gz")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    report = COMMANDS[arguments.command].compare(Path(folder), arguments.data)
raise SystemExit(report.failed)

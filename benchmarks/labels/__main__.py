"""python -m benchmarks.labels fraud | prior DATA_FOLDER"""

import argparse
import tempfile
from pathlib import Path

from . import fraud, prior

parser = argparse.ArgumentParser(prog="python -m benchmarks.labels")
commands = parser.add_subparsers(dest="command", required=True)
one_sided = commands.add_parser("fraud", help=fraud.__doc__)
one_sided.add_argument("--payments", type=int, nargs="+", default=[100_000, 300_000, 1_500_000])
one_sided.add_argument("--seeds", type=int, default=2)
new_users = commands.add_parser("prior", help=prior.__doc__)
new_users.add_argument("data", type=Path, help="a folder with wisdm_users.csv.gz")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    if arguments.command == "fraud":
        fraud.compare(Path(folder), arguments.payments, arguments.seeds)
    else:
        prior.compare(Path(folder), arguments.data / "wisdm_users.csv.gz")

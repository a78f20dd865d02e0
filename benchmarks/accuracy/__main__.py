"""Measures the learners' predictions. docs/accuracy.md has the results and the method."""

import argparse
import tempfile
from pathlib import Path

from . import ablation, cost, peers, sensitivity, streams, tables

MODES = ("table", "calibration", "drift", "others", "ablation", "unlabelled", "figures", "cost")


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.csv.gz files, and peers.csv")
    parser.add_argument("mode", nargs="?", choices=MODES, default="table")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=peers.PEERS,
        metavar="PEER",
        help=f"run these again, or all if none is named: {', '.join(peers.PEERS)}",
    )
    parser.add_argument("--streams", nargs="+", metavar="NAME", help="only these streams")
    parser.add_argument("--learners", nargs="+", default=["spasc-plus", "spasc", "ccem-pl"])
    parser.add_argument("--out", type=Path, default="sensitivity.png", help="for the figures")
    return parser.parse_args()


def main(args, scratch):
    def scored():
        return streams.from_folder(args.data, args.streams or streams.SCORED)

    def others():
        from .generated import BUNDLED, GENERATED

        makers = GENERATED | BUNDLED
        return streams.written_to(scratch, {name: makers[name] for name in args.streams or makers})

    rerun = peers.PEERS if args.peers == [] else args.peers
    match args.mode:
        case "table":
            recorded = peers.recorded(args.data / "peers.csv")
            tables.compare(scored(), recorded, rerun or (), learners=args.learners)
        case "others":
            tables.compare(others(), {}, rerun or peers.RIVER, delays=[0])
        case "calibration":
            tables.calibration(scored())
        case "drift":
            tables.drift(args.data)
        case "ablation":
            ablation.each_part(scored(), others(), *streams.from_folder(args.data, ["enron1_text"]))
        case "unlabelled":
            ablation.unlabelled_events(scored())
        case "figures":
            sensitivity.draw(args.data, args.out)
        case "cost":
            cost.measure(args.data)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(parse(), Path(scratch))

"""`replay`'s time and memory on a file, and on ten copies of it."""

import gzip
import os
import subprocess
import sys
import time

from benchmarks.speed.report import Report

SPASC = [sys.executable, "-m", "spasc"]


def compare(folder, data):
    header, rows = gzip.decompress((data / "kddcup99.csv.gz").read_bytes()).split(b"\n", 1)
    report = Report("copies", "rows     ", "seconds", "CPU seconds", "peak MiB")
    subprocess.run([*SPASC, "compile"], check=True)
    for copies in (1, 3, 10):
        with gzip.open(file := folder / "copies.csv.gz", "wb", compresslevel=1) as out:
            out.writelines([header, b"\n", *[rows] * copies])
        seconds, usage = _run("replay", file, "--label-share=0.2")
        report.row(
            *(str(copies), f"{copies * len(rows.splitlines()):,}", f"{seconds:.1f}"),
            *(f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss >> 10}"),
        )
    return report


def _run(*arguments):
    start = time.perf_counter()
    process = subprocess.Popen([*SPASC, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("replay failed")
    return time.perf_counter() - start, usage

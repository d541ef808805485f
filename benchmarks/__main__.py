"""Measure tollgraph against its speed targets, and print a Markdown table. Exits 1 if one is missed."""

import argparse
import importlib
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure, hardware, table

ROWS = (
    "overhead",
    "startup",
    "commands",
    "receiver",
    "import",
    "report",
    "growth",
    "size",
    "request",
    "extremes",
    "outages",
    "hosts",
    "content",
    "search",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=ROWS, metavar="ROW", help=", ".join(ROWS))
    parser.add_argument(
        "--quick", action="store_true", help="small sizes and no peers; targets are not judged"
    )
    arguments = parser.parse_args()
    figures: dict[str, list[Figure]] = {}
    for row in arguments.only or ROWS:
        print(f"Measuring {row}, at a load of {os.getloadavg()[0]:.1f}", file=sys.stderr)
        started = time.monotonic()
        module = importlib.import_module(f"benchmarks.rows.{'import_' if row == 'import' else row}")
        with tempfile.TemporaryDirectory(prefix="tollgraph-benchmark-") as scratch:
            figures[row] = list(module.measure(Path(scratch), arguments.quick))
        for figure in figures[row]:
            print(f"  {figure.what}: {figure.shown}  {figure.readings}", file=sys.stderr)
        print(f"  took {time.monotonic() - started:.0f} s", file=sys.stderr)
    print(table(figures, judged=not arguments.quick), hardware(), sep="\n\n")
    return int(not arguments.quick and any(figure.missed for row in figures.values() for figure in row))


if __name__ == "__main__":
    sys.exit(main())

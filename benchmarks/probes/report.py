"""Times a question on a store, and then a plain group-by over its files: report STORE [compact|compare]."""

import json
import statistics
import sys
import time

import duckdb

from benchmarks.probes.memory import megabytes
from tollgraph import load
from tollgraph.cli.main import main as command_line

_GROUP_BY = (
    "SELECT response_model, count(*), sum(input_tokens), sum(output_tokens) FROM read_parquet(?) GROUP BY 1"
)


def _group_by_cpu_s(store: str) -> float:
    with duckdb.connect() as connection:
        started = time.process_time()
        connection.execute(_GROUP_BY, [f"{store}/spans/*.parquet"]).fetchall()
        return time.process_time() - started


def main(store: str, first: str = "") -> None:
    """Every run ends with a report, whose totals show that the work was done."""
    started, cpu_started = time.perf_counter(), time.process_time()
    if first == "compact":
        command_line(["compact", "--store", store], standalone_mode=False)
    traces = load(store)
    if first == "compare" and not traces.compare().variants[0].ratios.cost.value:
        raise SystemExit("compare gave no ratio.")
    totals = traces.report().totals
    readings = {
        "seconds": time.perf_counter() - started,
        "cpu_s": time.process_time() - cpu_started,
        "peak_mb": megabytes(peak=True),
        "group_by_cpu_s": statistics.median(_group_by_cpu_s(store) for _ in range(7)),
    }
    print(json.dumps(readings | {"totals": totals.model_dump()}))


if __name__ == "__main__":
    main(*sys.argv[1:])

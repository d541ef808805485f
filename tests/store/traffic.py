"""Requests with known figures, and ways to look at a store that holds them."""

import random
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from tests.support.graphs import PRICES, START, as_otlp, worked_example
from tollgraph.analysis.bill.report import build_report
from tollgraph.cli.main import main
from tollgraph.config.schema import Config
from tollgraph.profiles import buckets
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile
from tollgraph.store import compaction, merging
from tollgraph.store.imports import batching
from tollgraph.store.incoming import copy_unread
from tollgraph.store.retention import without_pruned
from tollgraph.store.store import Store
from tollgraph.store.trace_index import with_files

CONFIG = Config.model_validate({"models": PRICES})
# Of one request, which is the worked example.
SPANS, CALLS, COST_USD = 12, 7, 0.0105


def requests(count, days=10):
    """Spread evenly, and all of a request's spans on the same day."""
    return [worked_example(day=(number + 0.5) * days / count) for number in range(count)]


def day(number):
    return START + timedelta(days=number)


def flat(traces):
    return [span for trace in traces for span in trace]


def shuffled(spans, seed=1):
    return random.Random(seed).sample(spans, len(spans))


def fill(store, spans, per_file):
    for at in range(0, len(spans), per_file):
        store.add(spans[at : at + per_file])
    return store


def write_lines(path, spans):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(as_otlp(span) + "\n" for span in spans))
    return path


def ids(spans):
    return {(span.trace_id, span.span_id) for span in spans}


def _ids_in(files):
    tables = (store.read(file, ["trace_id", "span_id"]).to_pydict() for store, file in files)
    return [pair for table in tables for pair in zip(table["trace_id"], table["span_id"], strict=True)]


def visible(store):
    """The spans that a report would be made of, without the second that making one takes."""
    with tempfile.TemporaryDirectory() as scratch:
        stores = [store, copy_unread(store, Path(scratch, "unread"), CONFIG)[0]]
        return set(with_files(stores, lambda files: _ids_in(without_pruned(files, Store(scratch)))))


def on_disk(location):
    """How often each span is in the files, read with none of tollgraph's code."""
    rows = [row for path in Path(location).glob("spans/*.parquet") for row in pq.read_table(path).to_pylist()]
    return Counter((row["trace_id"], row["span_id"]) for row in rows)


def shrink_buckets(patch, spans):
    for module in (batching, buckets, compaction, merging):
        patch.setattr(module, "BUCKET_SPANS", spans)


def profile(store, config=CONFIG, cluster=None, **filters):
    return open_profile([], store.location, config, Filters(**filters), cluster=cluster)


def bill(opened):
    row = opened.row("SELECT count(*) AS requests, sum(calls) AS calls, sum(cost_usd) AS usd FROM requests")
    return row["requests"], row["calls"] or 0, pytest.approx(float(row["usd"] or 0))


def bill_of(count):
    return count, count * CALLS, count * COST_USD


def _rounded(value):
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return round(value, 10) if isinstance(value, float) else value


def report(opened):
    """Sums of floats depend on their order in the last digits."""
    return _rounded(build_report(opened).model_dump(mode="json"))


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)

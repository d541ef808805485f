"""The benchmarks' own machinery. Nothing here is timed."""

import pytest

import tollgraph
from benchmarks import wire
from benchmarks.figures import Figure, table
from benchmarks.generate import Ledger, fill, traffic
from benchmarks.reporting import checked_report
from tollgraph.ingest.formats import otlp_json, otlp_protobuf


def test_traffic_is_seeded_and_carries_on_with_new_traces():
    (first,), (again,), (later,) = traffic(250), traffic(250), traffic(250, after=250)
    assert first == again
    assert len({*first["trace_id"].to_pylist(), *later["trace_id"].to_pylist()}) == 20


def test_traffic_is_whole_requests_of_fifteen_calls(tmp_path):
    ledger = fill(tmp_path, 500)
    totals = tollgraph.load(tmp_path).report().totals
    assert (totals.requests, totals.calls, totals.unpriced_calls) == (20, 300, 0)
    assert (totals.input_tokens, totals.output_tokens) == (ledger.input_tokens, ledger.output_tokens)


def test_both_encodings_carry_the_same_spans():
    (rows,) = wire.batches(50, Ledger())
    from_json = otlp_json.decode(wire.as_json(rows), pytest.fail)
    assert len(from_json) == 50
    assert from_json == otlp_protobuf.decode(wire.as_protobuf(rows), pytest.fail)


def test_a_report_that_misses_a_call_stops_the_benchmark(tmp_path):
    ledger = fill(tmp_path, 20, "deep")
    ledger.calls += 1
    with pytest.raises(SystemExit, match="expected 11, found 10"):
        checked_report(tmp_path, ledger)


def test_the_table_marks_a_missed_target():
    figures = [Figure("slow", 1.6, at_most=1.5), Figure("fast", 200, at_least=150)]
    assert table({"row": figures}, judged=True).splitlines()[2:] == [
        "| row | slow | 1.6× | ≤ 1.5× | **no** |  |",
        "|  | fast | 200× | ≥ 150× | yes |  |",
    ]

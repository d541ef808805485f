import itertools
import json
import random

import pyarrow as pa
import pytest

import tollgraph
from tests.support.texts import agent, call, chain, prose, write
from tollgraph.analysis.content.origins import state_flow
from tollgraph.config.schema import Config
from tollgraph.ingest import prompt_origins, reading
from tollgraph.ingest.files.inputs import find_inputs
from tollgraph.store.imports import batching
from tollgraph.store.imports.files import read_piece

ASK, A, B = prose("ask", 100), prose("a", 300), prose("b", 200)
STEPS = [("one", ASK, A), ("two", ASK + A, B)]


def tables(path):
    (piece,) = reading.pieces(*find_inputs([path]))
    found, notes = read_piece(piece, Config())
    assert notes.spans == sum(table.num_rows for table in found)
    return found


def compositions(path):
    rows = pa.concat_tables(tables(path)).to_pylist()
    return {row["span_id"]: json.loads(row["composition"]) for row in rows if row["composition"]}


def test_the_order_of_spans_does_not_matter(tmp_path):
    spans = chain(1, STEPS, answer=B) + chain(2, STEPS, answer=B)
    expected = compositions(write(tmp_path / "sent.jsonl", spans))

    assert [read["share"] for facts in expected.values() for read in facts.get("reads", [])] == [0.75, 0.75]
    for order in (spans[::-1], random.Random(1).sample(spans, len(spans))):
        assert compositions(write(tmp_path / "other.jsonl", order)) == expected


@pytest.mark.parametrize("limit", [("MAX_HELD_SPANS", 16), ("MAX_HELD_CHARS", 8_000)])
def test_traces_cross_tables_in_bounded_memory(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(batching, "_TABLE_SPANS", 32)
    monkeypatch.setattr(prompt_origins, *limit)
    pairs = [zip(chain(trace, STEPS), chain(trace + 100, STEPS), strict=True) for trace in range(1, 21)]
    path = write(tmp_path / "traces.jsonl", [one for pair in itertools.chain(*pairs) for one in pair])

    assert len(tables(path)) > 5
    assert sum(table.num_rows for table in tables(path)) == 200
    assert [read["share"] for facts in compositions(path).values() for read in facts.get("reads", [])] == [
        0.75
    ] * 40


def test_traces_with_no_text_are_not_held(tmp_path, monkeypatch):
    monkeypatch.setattr(prompt_origins.OriginMeasurer, "_hold", lambda *_: pytest.fail("a span was held"))

    assert compositions(write(tmp_path / "bare.jsonl", chain(1, [("one", "", None, 9)]))) == {}


def test_prompts_without_answers_are_not_measured(tmp_path):
    assert (
        compositions(write(tmp_path / "half.jsonl", chain(1, [("one", ASK, None), ("two", A, None)]))) == {}
    )


def test_parents_in_a_cycle_are_survived(tmp_path):
    first = agent(1, None, 0, 9, "one")
    second = agent(1, first, 0, 9, "two")
    first["parentSpanId"] = second["spanId"]

    assert (
        len(compositions(write(tmp_path / "cycle.jsonl", [first, second, call(1, second, 1, ASK, A)]))) == 1
    )


def test_a_call_described_twice_is_one_source_and_a_split_trace_is_unknown(tmp_path):
    spans = chain(1, STEPS)
    first_call, first_run = spans[:2]
    nested = call(1, first_call, 1, ASK, A)
    beside = call(1, first_run, 1, ASK, A)
    stacked = write(tmp_path / "stacked.jsonl", [*spans, nested])
    stacked.write_text(
        stacked.read_text() + write(tmp_path / "other.jsonl", [beside], scope="other").read_text()
    )
    split = chain(2, STEPS)
    halves = write(tmp_path / "first.jsonl", split[:2]), write(tmp_path / "second.jsonl", split[2:])
    flow = state_flow(tollgraph.load(stacked, *halves)._profile)

    assert (flow.calls, flow.measured_calls) == (4, 2)
    assert [(state.reader, state.source, state.input_share) for state in flow.travelling] == [
        ("two", "one", 0.75)
    ]

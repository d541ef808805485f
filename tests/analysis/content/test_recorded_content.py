"""The bill by content of real agents, against shares that were worked out with a tokenizer."""

import pytest

import tollgraph
from benchmarks.recordings import RECORDINGS, as_traces

pytestmark = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recordings are absent")


def by_kind(traces):
    rows = traces.sql("SELECT kind, sum(tokens) AS tokens, sum(cost_usd) AS usd FROM content GROUP BY kind")
    return {row["kind"]: row for row in rows}


@pytest.mark.parametrize("options", [(), ("--no-text",)], ids=["text", "counts only"])
def test_tool_results_are_a_fifth_of_a_coding_agents_bill(tmp_path, options):
    kinds = by_kind(tollgraph.load(as_traces("tokbench/claude", tmp_path, *options)))
    share = kinds["tool_result"]["usd"] / 1.8201
    print(f"tool results {share:.1%}")

    assert sum(row["usd"] for row in kinds.values()) == pytest.approx(1.8201, abs=5e-5)
    assert share == pytest.approx(0.192, abs=0.03)


def test_a_support_agents_input_is_mostly_its_system_prompt_and_schemas(tmp_path):
    traces = tollgraph.load(as_traces("tau2/agent", tmp_path))
    kinds, tokens_in, tokens_out = by_kind(traces), 8_800_298, 68_897
    system, schemas = (kinds[kind]["tokens"] / tokens_in for kind in ("system", "tool_schema"))
    print(f"system {system:.1%}, schemas {schemas:.1%}")

    assert sum(row["usd"] for row in kinds.values()) == pytest.approx((2 * tokens_in + 8 * tokens_out) / 1e6)
    assert (system, schemas) == pytest.approx((0.57, 0.24), abs=0.08)
    assert "the spans state 32% of the cost shown" in " ".join(traces.report().warnings)

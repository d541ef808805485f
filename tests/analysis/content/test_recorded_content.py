"""The bill by content of real agents, against shares that were worked out with a tokenizer."""

import pytest

import tollgraph
from benchmarks.recordings import RECORDINGS, as_traces, recorded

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


def test_the_content_of_simulated_customers_sums_to_their_bill(tmp_path):
    runs = recorded("tau2/customer")
    usages = [call["usage"] for run in runs for one in run["conversations"] for call in one["calls"]]
    kinds = by_kind(tollgraph.load(as_traces("tau2/customer", tmp_path)))

    bill = sum(2 * usage["input"] + 8 * usage["output"] for usage in usages) / 1e6
    assert sum(row["usd"] for row in kinds.values()) == pytest.approx(bill)

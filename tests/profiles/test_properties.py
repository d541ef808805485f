"""What holds for any graph. Profiling has a fixed cost, so each seed makes many graphs at once."""

import random
from collections import Counter

import pytest

import tollgraph
from tests.support.graphs import PRICES_TOML, agent, as_otlp, call, micro, request, span, tool
from tollgraph.profiles.engine import CAUSES

RATES = {"small": (1, 2), "large": (10, 20), "unpriced": (0, 0)}


def random_node(rng, depth, ledger):
    times = {"at": sorted(rng.sample(range(12), 2))} if rng.random() < 0.4 else {}
    if depth > 4 or rng.random() < 0.45:
        tokens_in, tokens_out, model = rng.randint(1, 2_000), rng.randint(1, 300), rng.choice(list(RATES))
        failed = rng.random() < 0.1
        cost = tokens_in * RATES[model][0] + tokens_out * RATES[model][1]
        ledger.update(calls=int(not failed), input_tokens=tokens_in, output_tokens=tokens_out, cost=cost)
        cached = rng.choice([0, rng.randint(0, tokens_in)])
        return call(tokens_in, tokens_out, model=model, failed=failed, cache_read_tokens=cached, **times)
    children = [random_node(rng, depth + 1, ledger) for _ in range(rng.randint(0, 4))]
    if rng.random() < 0.3:
        return rng.choice(
            [tool("search", *children), tool("transfer_to_b", *children), span(*children, **times)]
        )
    return agent(
        rng.choice("abcd"),
        *children,
        failed=rng.random() < 0.15,
        handoff_kind=rng.choice([None, None, "delegate", "transfer"]),
        purpose=rng.choice([None] * 6 + ["clarification", "escalation", "subtask"]),
        **times,
    )


@pytest.fixture(scope="module", params=[1, 2])
def graphs(request, tmp_path_factory):
    rng, ledger, folder = random.Random(request.param), Counter(), tmp_path_factory.mktemp("graphs")
    lines = [as_otlp(one) for _ in range(300) for one in random_request(rng, ledger)]
    (folder / "tollgraph.toml").write_text(PRICES_TOML)
    (folder / "whole.jsonl").write_text("\n".join(lines))
    return (
        rng,
        ledger,
        folder,
        lines,
        tollgraph.load(folder / "whole.jsonl", config=folder / "tollgraph.toml"),
    )


def random_request(rng, ledger):
    spans = request(rng.choice("xyz"), *(random_node(rng, 0, ledger) for _ in range(rng.randint(1, 6))))
    # Some lose a span that is no call, as exports do.
    return [one for one in spans if one.role == "call" or rng.random() > 0.01]


def test_agents_edges_classes_and_causes_each_sum_to_the_bill(graphs):
    _, ledger, _, _, traces = graphs
    report = traces.report()

    for rows in ([report.totals], report.agents, report.edges, report.classes, report.tiers):
        for figure in ("calls", "input_tokens", "output_tokens"):
            assert sum(getattr(row, figure) for row in rows) == ledger[figure]
        assert micro(sum(row.cost_usd or 0 for row in rows)) == ledger["cost"]
    assert micro(sum(usd for _, usd in report.causes)) == ledger["cost"]
    assert all(usd > 0 for _, usd in report.causes)


def test_content_sums_to_each_request_and_to_the_bill_and_no_row_is_negative(graphs):
    _, ledger, _, _, traces = graphs
    report = traces.report()

    for rows in (report.content, report.paid_for):
        assert micro(sum(row.cost_usd or 0 for row in rows)) == pytest.approx(ledger["cost"], abs=0.1)
        assert sum(row.tokens for row in rows) == ledger["input_tokens"] + ledger["output_tokens"]
    assert traces.sql("FROM content WHERE cost_usd < 0 OR tokens < 0") == []
    wrong = """
        SELECT request_id FROM requests r
        LEFT JOIN (SELECT request_key, sum(cost_usd) AS usd FROM content GROUP BY ALL) USING (request_key)
        WHERE abs(coalesce(usd, 0) - coalesce(r.cost_usd, 0)) > 1e-8 OR (r.cost_usd IS NULL AND usd IS NOT NULL)
    """
    assert traces.sql(wrong) == []


def test_every_call_splits_exactly_and_no_part_is_negative(graphs):
    parts = [f"{cause}_usd" for cause in CAUSES]
    wrong = f"cost_usd IS DISTINCT FROM {' + '.join(parts)} OR least({', '.join(parts)}) < 0"
    assert graphs[-1].sql(f"SELECT ordinal FROM calls WHERE {wrong}") == []


def test_shuffled_split_and_repeated_spans_give_the_same_report(graphs):
    rng, _, folder, lines, traces = graphs
    mixed = [*lines, *rng.sample(lines, len(lines) // 3)]
    rng.shuffle(mixed)
    for part in range(5):
        (folder / f"part{part}.jsonl").write_text("\n".join(mixed[part::5]))

    again = tollgraph.load(*folder.glob("part*"), config=folder / "tollgraph.toml")

    assert again.report(by="path").model_dump() == traces.report(by="path").model_dump()

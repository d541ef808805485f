"""Other tools' traces, from the file to the report, against what really happened."""

import json

import pytest

import tollgraph

TOTALS = (
    *("requests", "calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"),
    *("reasoning_tokens", "cost_usd", "unpriced_calls", "calls_without_usage", "failed_attempts"),
)
NO_AGENT = {"(user)", "(unattributed)"}


def figures(totals, agents, edges):
    found = {key: totals[key] for key in TOTALS if key in totals}
    if agents is not None:
        found["agents"] = {
            name: (agent["calls"], agent["input_tokens"], agent["output_tokens"])
            for name, agent in agents.items()
            if agent["calls"] and name not in NO_AGENT
        }
    if edges is not None:
        ends = {(edge["caller"], edge["callee"]): edge["handoffs"] for edge in edges}
        found["edges"] = {pair: handoffs for pair, handoffs in ends.items() if NO_AGENT.isdisjoint(pair)}
    return found


@pytest.mark.parametrize("known_traces", ["planted", "faults", "frameworks", "public"], indirect=True)
def test_reports_match_the_truth(known_traces):
    wrong = []
    for case in known_traces:
        truth = json.loads((case / "truth.json").read_text())
        config = case / "tollgraph.toml"
        traces = tollgraph.load(
            *sorted(case.glob("trace*.json*")), config=config if config.exists() else None
        )
        report = json.loads(traces.report().model_dump_json())
        found = figures(
            report["totals"], {agent["name"]: agent for agent in report["agents"]}, report["edges"]
        )
        if "causes" in truth:
            found["causes"] = {cause: report["causes"][cause] for cause in truth["causes"]}
            if found["causes"] != pytest.approx(truth["causes"], rel=1e-4):
                wrong.append(f"{case.name}: the causes are {found['causes']}, not {truth['causes']}")
        for key, expected in figures(truth, truth.get("agents"), truth.get("edges")).items():
            close = pytest.approx(expected, rel=1e-4) if isinstance(expected, float) else expected
            if key not in truth.get("unchecked", []) and found[key] != close:
                wrong.append(f"{case.name}: {key} is {found[key]}, not {expected}")
    assert wrong == []

"""The support example, checked against the model server's ledger."""

import random
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import tollgraph
from examples.model_server import ModelServer, Reply
from examples.support.__main__ import main
from examples.support.design import DESIGNS, Design
from examples.support.run import run_scripted
from examples.support.tickets import make_tickets

CHECKOUT = Path(__file__).parents[2]
REQUESTS = 30
# USD per million tokens, in and out, from the catalogue.
PRICES = {
    "gpt-5.4-nano": (0.2, 1.25),
    "gpt-5.4-mini": (0.75, 4.5),
    "claude-sonnet-5-5": (2, 10),
    "claude-opus-5-5": (4, 20),
}


def input_at_full_price(attempt):
    """Only Sonnet caches here. A read costs a twentieth, and a write a quarter more."""
    return attempt.input_tokens - 0.95 * attempt.cache_read_tokens + 0.25 * attempt.cache_write_tokens


def bill(attempts):
    return (
        sum(
            input_at_full_price(a) * PRICES[a.model][0] + a.output_tokens * PRICES[a.model][1]
            for a in attempts
        )
        / 1e6
    )


def record(store, design):
    tollgraph.instrument(store=store)
    try:
        ledger = run_scripted(make_tickets(REQUESTS), design)
    finally:
        tollgraph.uninstrument()
    return SimpleNamespace(ledger=ledger, report=tollgraph.load(store).report())


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    return record(tmp_path_factory.mktemp("flawed"), DESIGNS["flawed"])


@pytest.fixture(scope="module")
def lean(tmp_path_factory):
    return record(tmp_path_factory.mktemp("lean"), DESIGNS["lean"])


def test_totals_equal_the_ledger(flawed):
    counted = asdict(flawed.ledger.total())

    assert counted["failed_attempts"] > 0
    assert {name: getattr(flawed.report.totals, name) for name in counted} == counted
    assert flawed.report.totals.cost_usd == pytest.approx(bill(flawed.ledger))
    assert {c.name: c.requests for c in flawed.report.classes} == {"simple": 15, "typical": 9, "complex": 6}


def test_each_agent_equals_the_ledger(flawed):
    names = ("calls", "failed_attempts", "input_tokens", "output_tokens", "reasoning_tokens")

    def figures(row):
        return {name: getattr(row, name) for name in names}

    counted = {agent: figures(totals) for agent, totals in flawed.ledger.by_agent().items()}
    assert len(counted) == 8
    assert {row.name: figures(row) for row in flawed.report.agents} == counted


def test_findings_are_the_flaws_of_the_graph_on_their_edges(flawed):
    found = {(finding.kind, finding.caller, finding.callee) for finding in flawed.report.findings}

    assert found == {
        ("fan_out", "supervisor", "billing"),  # The costliest of its branches.
        ("escalation", "supervisor", "billing"),
        ("payload", "supervisor", "drafter"),
        ("loops", "billing", "policy"),
    }
    (fan_out,) = (finding for finding in flawed.report.findings if finding.kind == "fan_out")
    assert {"billing", "shipping", "account"} <= set(fan_out.callees)
    assert min(finding.cost_usd for finding in flawed.report.findings) > 0.1 * bill(flawed.ledger)


def test_escalation_and_loops_cost_what_the_ledger_says(flawed):
    second_opinions = [a for a in flawed.ledger if a.model == "claude-opus-5-5"]
    questions = [a for a in flawed.ledger if any(m.text.startswith("Question:") for m in a.prompt.messages)]

    assert flawed.report.causes.escalation == pytest.approx(bill(second_opinions))
    assert flawed.report.causes.loops == pytest.approx(bill(questions))


def test_lean_design_has_no_finding_and_costs_under_half(flawed, lean):
    assert lean.report.findings == []
    assert lean.report.totals.cost_usd == pytest.approx(bill(lean.ledger))
    assert bill(lean.ledger) < bill(flawed.ledger) / 2


def test_cached_prompt_and_swapped_and_dropped_agents_reach_the_server(recording):
    design = Design(
        policy_has_clock=False, dropped=frozenset({"knowledge"}), models={"drafter": "gpt-5.4-mini"}
    )
    ledger = run_scripted(make_tickets(2), design)
    totals, counted = recording.report().totals, asdict(ledger.total())

    assert {name: getattr(totals, name) for name in counted} == counted
    assert {a.agent for a in ledger if a.cache_read_tokens} == {"policy"}
    assert {a.model for a in ledger if a.agent == "drafter"} == {"gpt-5.4-mini"}
    assert "knowledge" not in ledger.by_agent()


@pytest.mark.parametrize("agent", ["triage", "billing", "policy", "drafter"])
def test_desk_works_without_an_agent(agent):
    ledger = run_scripted(make_tickets(1), replace(DESIGNS["flawed"], dropped=frozenset({agent})))
    assert {"supervisor", "shipping"} <= ledger.by_agent().keys()
    assert agent not in ledger.by_agent()


def test_another_process_with_the_same_seed_sends_the_same_prompts(tmp_path):
    command = [sys.executable, "-m", "examples.support", "--requests", "3", "--store", tmp_path / "store"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=120, check=True)
    counted = asdict(run_scripted(make_tickets(3), Design()).total())
    totals = tollgraph.load(tmp_path / "store").report().totals

    assert "scripted" in result.stderr
    assert {name: getattr(totals, name) for name in counted} == counted


def test_baseline_is_one_strong_call_and_stays_out_of_the_bill(recording):
    graph = run_scripted(make_tickets(3), DESIGNS["lean"])
    baseline = run_scripted(make_tickets(3), Design(), variant="baseline")
    report = recording.report()

    assert Counter(a.model for a in baseline if a.status == 200) == {"claude-opus-5-5": 3}
    assert report.totals.requests == 3
    assert report.totals.cost_usd == pytest.approx(bill(graph))


def test_desk_survives_a_model_that_talks_nonsense(recording):
    nonsense = [
        "",
        "Question",
        "question?\n" * 9,
        "Confidence: 7.",
        "not needed",
        "billing billing",
        "{0} \0 🙂",
    ]

    def babble(prompt):
        return Reply(random.Random(prompt.last + prompt.system).choice(nonsense), finish_reason="length")

    with ModelServer(babble) as server:
        options = ["--base-url", server.url, "--model", "tiny", "--requests", "6", "--store", recording.store]
        result = CliRunner().invoke(main, options, env={"OPENAI_API_KEY": None}, catch_exceptions=False)

    assert result.exit_code == 0
    assert {(a.api, a.model) for a in server.ledger} == {("chat", "tiny")}
    assert recording.report().totals.input_tokens == server.ledger.total().input_tokens

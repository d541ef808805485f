"""`optimize` on a real client and a loopback server. A call costs a cent on `large`, and a fifth of one otherwise."""

import json
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

import tollgraph
from examples.model_server import Reply, Usage
from tests.support.trial_apps import asker, rows, solver
from tollgraph.cli.main import main

# With this margin, 12 held-out tasks can confirm a design.
WIDE = {"judge": tollgraph.exact_match, "margin": 0.2, "max_cost_usd": 10, "progress": False}


def planner_and_solver():
    ask = asker()
    return lambda question: ask("solver", f"{ask('planner', question)} {question}")


def models_used(provider):
    return [call.model for call in provider.ledger]


def test_each_agent_gets_the_cheapest_model_that_it_can_do_with_and_a_second_search_is_free(provider):
    app = planner_and_solver()
    result = tollgraph.optimize(rows(40), app, models=["sloppy"], **WIDE)

    assert (result.quality, result.changes.move) == ("holds", {"planner": "sloppy"})
    assert result.cost_ratio.value == result.forecast_cost_ratio == pytest.approx(1.2 / 2)
    assert result.promised_saving == pytest.approx(0.4)
    assert result.score_change.low > -0.2
    assert result.spent_usd == pytest.approx(provider.billed_usd())
    # Two calls write twice what one would, and half of that is on the other model.
    assert (result.single_call.alpha, result.single_call.f) == (2, 0.5)

    calls = len(provider.ledger)
    again = tollgraph.optimize(rows(40)[::-1], app, models=["sloppy"], **WIDE)
    assert (again.changes, again.spent_usd, len(provider.ledger)) == (result.changes, 0, calls)


def test_the_promise_leaves_out_the_cache_that_two_runs_of_a_task_share(provider):
    Path("tollgraph.toml").write_text(
        "[models.large]\ninput = 5\ncache_read = 0\noutput = 0\n[models.small]\ninput = 1\noutput = 0\n"
    )

    def script(prompt):
        """The reader's prompt is free the second time, and no design can do without its model."""
        is_reader, said = prompt.agent == "reader", (prompt.model, prompt.last)
        is_cached = is_reader and said in [(call.model, call.prompt.last) for call in provider.ledger]
        word = "dunno" if is_reader and prompt.model == "small" else prompt.last.split()[-1]
        return Reply(word, tokens=Usage(1_000, 10, cache_read_tokens=1_000 * is_cached))

    provider.script, ask = script, asker()
    result = tollgraph.optimize(
        rows(30), lambda text: ask("writer", ask("reader", text)), models=["small"], concurrency=1, **WIDE
    )
    assert (result.changes.move, result.shared_cache) == ({"writer": "small"}, True)
    assert 1 - result.cost_ratio.value > 0.45
    assert result.promised_saving == pytest.approx(1 - (5 + 1) / (5 + 5))


def test_a_refusing_model_is_skipped_and_the_cap_is_kept(provider):
    result = tollgraph.optimize(
        rows(200), solver(), models=["picky", "small"], **WIDE | {"max_cost_usd": 0.6}
    )
    assert result.changes.move == {"solver": "small"}
    assert [skipped.changes.move for skipped in result.skipped] == [{"solver": "picky"}]
    assert provider.billed_usd() <= 0.6


def test_a_slow_design_is_not_returned(provider):
    result = tollgraph.optimize(rows(30), solver(), models=["small"], max_latency_s=1e-6, **WIDE)
    assert (result.quality, result.changes, result.cost_ratio.value) == ("not_shown", None, None)
    assert (result.reason, result.designs[0].is_too_slow) == ("no_finalist", True)


def test_copies_of_an_input_do_not_count_as_tasks(provider):
    padded = [row | {"id": f"{row['id']}-{copy}"} for row in rows(20) for copy in range(50)]
    result = tollgraph.optimize(padded, solver(), judge=tollgraph.contains, max_cost_usd=10, models=["small"])
    assert (result.reason, result.tasks_needed, result.repeated_inputs) == ("too_few_tasks", 66, 980)
    assert not provider.ledger


def test_too_few_dollars_are_told_from_recorded_requests_before_any_run(provider):
    app = solver()
    app("Say 1")
    result = tollgraph.optimize(rows(40), app, models=["small"], **WIDE | {"max_cost_usd": 0.1})
    assert (result.reason, result.spent_usd, len(provider.ledger)) == ("too_few_dollars", 0, 1)


def test_with_nothing_recorded_three_runs_tell_that_the_dollars_are_too_few(provider):
    result = tollgraph.optimize(rows(40), solver(), models=["small"], **WIDE | {"max_cost_usd": 0.1})
    assert (result.reason, models_used(provider)) == ("too_few_dollars", ["large"] * 3)


def test_a_judge_that_fails_todays_design_stops_the_search(provider):
    result = tollgraph.optimize(rows(40), solver(), models=["small"], **WIDE | {"judge": lambda *_: False})
    assert (result.reason, set(models_used(provider))) == ("today_scores_nothing", {"large"})


def test_a_fix_that_needs_the_code_changed_is_skipped(provider):
    ask = asker()

    def insistent(question):
        with tollgraph.agent("lead"):
            ask("solver", question)
            tollgraph.handoff("solver", purpose="clarification")
            return ask("solver", question)

    result = tollgraph.optimize(rows(30), insistent, **WIDE)
    assert result.reason == "no_candidates"
    assert "from outside the app" in result.skipped[0].reason


@pytest.fixture
def command(provider, monkeypatch):
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, rows(30))))
    Path("searched.py").write_text("from tests.support.trial_apps import solver\nanswer = solver()\n")
    monkeypatch.delitem(sys.modules, "searched", raising=False)
    start = "optimize tasks.jsonl --run searched:answer"
    return lambda options: CliRunner().invoke(main, f"{start} {options}".split(), catch_exceptions=False)


def test_the_screen_ends_with_the_table_to_paste(command):
    screen = command("--judge exact --max-cost-usd 5 --margin 0.2 --models small,sloppy").stdout
    assert screen.startswith("A design holds: 80% cheaper")
    assert tomllib.loads(screen[screen.index("[rollouts") :])["rollouts"] == {
        "optimized": {"share": 0.1, "promised_saving": 0.8, "move": {"solver": "small"}}
    }


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ("--max-cost-usd 5", 2, "Give --judge"),
        ("--judge exact", 2, "Give --max-cost-usd"),
        ("--judge exact --max-cost-usd nan", 2, "Give --max-cost-usd"),
        ("--judge exact --max-cost-usd 5 --max-latency-s 0", 2, "seconds above 0"),
        ("--judge exact --max-cost-usd 5 --models smal", 2, "smal has no price"),
        ("--judge exact --max-cost-usd 5 --models small", 0, "at least 66"),
    ],
)
def test_what_cannot_work_is_said_before_any_call(command, provider, options, status, said):
    done = command(options)
    assert (done.exit_code, provider.ledger) == (status, [])
    assert said in " ".join(done.output.split())

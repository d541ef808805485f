import json
import os
import time
from collections import Counter

import anthropic
import openai
import pytest
from click.testing import CliRunner
from pytest import approx

import tollgraph
from examples.model_server import ModelServer, Reply, Usage
from examples.study.__main__ import main as study
from tollgraph.analysis.baseline.compare import compare
from tollgraph.cli.main import main
from tollgraph.experiments.judges import exact_match
from tollgraph.experiments.runner import schedule
from tollgraph.experiments.single import single_call
from tollgraph.experiments.variants import run_variants
from tollgraph.model.errors import TollgraphError

TASKS = [{"id": f"t{n}", "input": f"Say {n}", "expected": str(n)} for n in range(4)]


@pytest.fixture
def server(recording, monkeypatch):
    """Each call costs a cent. `echo` gets every answer right, and `claude-mute` none."""
    with open("tollgraph.toml", "w") as config:
        config.writelines(f"[models.{name}]\ninput = 5\noutput = 5\n" for name in ("echo", "claude-mute"))

    def script(prompt):
        return Reply(prompt.last[-1] if prompt.model == "echo" else "no", tokens=Usage(1_000, 1_000))

    with ModelServer(script) as running:
        for name, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
            monkeypatch.setenv(f"{name}_BASE_URL", running.url + path)
            monkeypatch.setenv(f"{name}_API_KEY", "none")
        yield running


def test_the_order_is_seeded_and_interleaved():
    turns = list(schedule(20, ["a", "b"], 3, seed=1))
    assert turns == list(schedule(20, ["b", "a"], 3, seed=1)) != list(schedule(20, ["a", "b"], 3, seed=2))
    assert len(set(turns)) == 120
    assert all(
        first.position == second.position for first, second in zip(turns[::2], turns[1::2], strict=True)
    )
    assert {turn.variant for turn in turns[::2]} == {"a", "b"}


def test_an_interrupted_run_resumes_and_is_in_no_ratio(server, recording):
    mute, started = single_call("claude-mute", "You are mute."), Counter()

    async def graph(question):
        started["graph"] += 1
        mute(question)
        if started["graph"] == 3:
            raise KeyboardInterrupt
        return mute(question)

    variants = {"baseline": single_call("echo", "You are echo."), "graph": graph}
    with pytest.raises(KeyboardInterrupt):
        run_variants(TASKS, variants, judge=exact_match, repeats=2)
    result = run_variants(TASKS, variants, judge=exact_match, repeats=2)

    assert (result.planned, result.resumed + result.ran, result.stopped) == (16, 16, "finished")
    assert {name: total.calls for name, total in server.ledger.by_agent().items()} == {"echo": 8, "mute": 17}
    assert result.cost_usd == approx(0.25)
    (found,) = compare(recording.traces()._profile).variants
    assert (found.ratios.cost.value, found.quality.pass_rate_change.value) == (2, -1)
    assert [(row.reason, row.requests) for row in found.left_out] == [("incomplete", 1)]


def test_it_stops_at_the_cap_and_a_higher_one_resumes(server, capsys):
    variants = {"baseline": single_call("echo")}
    result = run_variants(TASKS, variants, repeats=1, max_cost_usd=0.025)
    assert (result.stopped, result.ran, result.cost_usd, len(server.ledger)) == ("spending cap", 2, 0.02, 2)
    assert "Raise max_cost_usd to resume" in capsys.readouterr().err
    result = run_variants(TASKS, variants, repeats=1, max_cost_usd=1)
    assert (result.stopped, result.resumed, len(server.ledger)) == ("finished", 2, 4)


def test_a_cap_cannot_be_held_without_prices(server):
    with pytest.raises(TollgraphError, match="Cannot hold the spending cap: 1 call has no price"):
        run_variants(TASKS, {"baseline": single_call("mystery")}, max_cost_usd=1)
    assert len(server.ledger) == 1


def test_a_crash_fails_its_task_and_a_judge_is_not_billed_to_the_variant(server, recording):
    ask, judged_at = single_call("echo", client=openai.OpenAI()), []

    def fragile(question):
        return {"1": "one", "2": "two", "3": "three"}[ask(question)]

    def judge(answer, expected):
        judged_at.append(time.time_ns())
        return single_call("claude-mute", client=anthropic.Anthropic())(answer) == "no"

    result = run_variants(TASKS, {"graph": fragile}, judge=judge, repeats=1)
    assert (result.errors, result.cost_usd) == (1, 0.07)
    rows = recording.traces().sql("FROM requests WHERE variant = 'graph' ORDER BY start_ns")
    assert {row["task"]: (row["passed"], row["calls"]) for row in rows} == {
        "t0": (False, 1),
        **dict.fromkeys(("t1", "t2", "t3"), (True, 1)),
    }
    assert all(
        row["end_ns"] <= at for row, at in zip([r for r in rows if r["passed"]], judged_at, strict=True)
    )


def test_a_provider_that_keeps_refusing_stops_the_run(server):
    server.queue(*[Reply(status=401)] * 12)
    with pytest.raises(TollgraphError, match=r"baseline raised AuthenticationError.*fifth error in a row"):
        run_variants(TASKS, {"baseline": single_call("echo")})
    assert len(server.ledger) == 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"variants": [str]}, "names and functions"),
        ({"repeats": 0}, "repeats is 0"),
        ({"max_cost_usd": 0}, "max_cost_usd is 0"),
        ({"tasks": ["no answer"], "judge": exact_match}, "`expected`"),
        ({"tasks": "missing.csv"}, "Cannot read missing.csv"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(options, words):
    with pytest.raises(TollgraphError, match=words):
        run_variants(**{"tasks": TASKS, "variants": {"a": str}} | options)
    assert not os.listdir()


def test_the_study_runs_six_conditions_and_says_that_it_is_scripted():
    try:
        result = CliRunner().invoke(study, ["--tasks", "10", "--repeats", "1"], catch_exceptions=False)
    finally:
        tollgraph.uninstrument()
    assert result.stdout.startswith("The model is scripted")
    assert "60 of 60 runs are done" in result.stderr
    found = CliRunner().invoke(main, ["compare", "--store", ".tollgraph-study", "--format", "json"])
    variants = {variant["name"]: variant for variant in json.loads(found.stdout)["variants"]}
    calls = {
        name: (variant["tasks"], variant["ratios"]["calls"]["value"]) for name, variant in variants.items()
    }
    assert calls == {
        "cheap": (10, 1),
        "router": (10, 2),
        "pipeline": (10, 3),
        "http": (10, 3),
        "mixed": (10, 3),
    }
    assert (variants["mixed"]["r"], variants["http"]["verdict"]) == (0.04, "dearer")  # $0.40 against $10
    assert [edge["handoffs"] for edge in variants["http"]["protocol_tax"]] == [10, 10, 10]

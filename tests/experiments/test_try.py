import json
import re
import sys
from pathlib import Path

import openai
import pytest
from click.testing import CliRunner
from pytest import approx

import tollgraph
from examples.model_server import Reply, ToolCall, Usage
from tests.support.driving import CHAT_TOOLS, chat_messages
from tests.support.trial_apps import asker, rows, solver
from tollgraph.cli.main import main

APP = """
from tests.support.trial_apps import asker

ask = asker()

def answer(question):
    print("thinking")
    ask("planner", question)
    return ask("polisher", ask("solver", question))
"""


@pytest.fixture(autouse=True)
def fresh_app(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("three_agents", None)


def try_(tasks, *options):
    Path("tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows(tasks)))
    Path("three_agents.py").write_text(APP)
    arguments = ["try", "tasks.jsonl", "--run", "three_agents:answer", "--store", "store", *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_a_harmless_change_holds_and_a_harmful_one_is_worse(provider):
    options = ["--judge", "exact", "--margin", "0.1", "--move"]
    first = try_(26, *options, "planner=small")
    assert " ".join(first.stdout.split()).startswith(
        "The change holds: 27% cheaper (27 to 27%), and at most 9.9"
    )
    assert re.search(r"polisher +\$0.0100 +100% .* adds cost and no score", first.stdout)
    assert 'move = { planner = "small" }' in first.stdout
    assert "real tools" in first.stderr and "about $1.40 on 52 runs" in first.stderr
    assert provider.billed_usd() == approx(26 * (0.03 + 0.022))

    provider.ledger.clear()
    second = try_(26, *options, "solver=sloppy", "--format", "json")
    found = json.loads(second.stdout)
    assert (found["quality"], found["score_change"]["value"]) == ("worse", -0.5)
    assert found["cost_ratio"]["value"] == found["forecast_cost_ratio"] == approx(0.022 / 0.03)
    assert found["spent_usd"] == approx(provider.billed_usd()) == 26 * 0.022
    assert "about $0.57 on 26 runs" in second.stderr
    steps = [(step["agent"], step["gain"]["value"], step["adds_only_cost"]) for step in found["steps"]]
    assert steps == [("planner", 0, False), ("solver", 1, False), ("polisher", 0, True)]


def trial(tasks, app=None, **options):
    return tollgraph.try_change(
        tasks, app or solver(), **{"judge": tollgraph.exact_match, "progress": False} | options
    )


def test_runs_in_which_the_change_was_rejected_are_no_evidence_for_it(provider):
    found = trial(rows(16), move={"solver": "picky"}, margin=0.2)
    assert (found.tasks, found.unapplied_runs, found.cost_ratio.value) == (12, 4, 0.2)
    assert found.score_change.low > -0.2 and found.quality == "not_shown"
    assert found.spent_usd == approx(provider.billed_usd())


def test_unused_tools_are_named_so_that_a_rollout_can_hide_them(provider):
    client = openai.OpenAI()

    @tollgraph.agent("solver")
    def app(question):
        messages = chat_messages(question, "You are solver.")
        answer = client.chat.completions.create(model="large", messages=messages, tools=CHAT_TOOLS)
        return answer.choices[0].message.content

    trial(rows(2), app, move={"solver": "small"})
    found = trial(rows(2), app, hide_tools={"solver": "unused"})
    assert found.changes.hide_tools == {"solver": "look_up"}
    assert not provider.ledger[-1].prompt.tools


def test_copies_of_a_task_are_not_more_tasks(provider):
    copies = [row | {"id": f"{row['id']}-{copy}"} for row in rows(2) for copy in range(6)]
    found = trial(copies, move={"solver": "small"}, margin=0.2)
    assert (found.quality, found.tasks, found.repeated_inputs) == ("not_shown", 2, 10)


def test_a_crash_in_hand_changed_code_scores_nothing(provider):
    ask = asker()
    found = trial(rows(12), against=lambda question: int(ask("solver", question, "sloppy")))
    assert (found.quality, found.changed.score, found.error_runs) == ("worse", 0.5, 6)
    assert (found.cost_ratio.value, found.forecast_cost_ratio) == (0.2, None)


def test_unused_tools_are_found_from_todays_runs_and_named(provider):
    def lookup(order: int): ...

    def refund(order: int): ...

    def script(prompt):
        return Reply("0") if prompt.tool_results else Reply(tool_calls=[ToolCall("lookup", {"order": 1})])

    provider.script = script
    app = tollgraph.single_agent("large", [lookup, refund])
    found = trial(rows(2), app, hide_tools={"single agent": "unused"})
    assert found.changes.hide_tools == {"single agent": "refund"}
    assert [list(call.prompt.tools) for call in provider.ledger] == [["lookup", "refund"]] * 4 + [
        ["lookup"]
    ] * 4


def referee(provider, prefer):
    """`prefer` gets the two answers."""
    script = provider.script

    def with_referee(prompt):
        if prompt.model != "referee":
            return script(prompt)
        said = prefer(*re.findall(r"<answer_.>\n(.*)\n", prompt.last))
        return Reply(f"I have read both.\n**Verdict:** {said}", tokens=Usage(1_000, 1_000))

    provider.script = with_referee
    return tollgraph.model_judge("referee")


def test_a_model_judge_sees_both_orders_and_its_noise_is_not_held_against_the_change(provider):
    ask, seen, asked = asker(), set(), []

    def app(question):
        """On one task in four, it is right only the first time."""
        answer, is_again = ask("solver", question), question in seen
        seen.add(question)
        return "maybe" if is_again and question in ("Say 0", "Say 4", "Say 8") else answer

    def prefer(first, second):
        asked.append((first, second))
        return "B" if second.isdecimal() and not first.isdecimal() else "A"

    found = trial(
        [row["input"] for row in rows(12)], app, judge=referee(provider, prefer), move={"solver": "sloppy"}
    )
    assert (found.noise_floor, found.score_change.value, found.quality) == (0.25, -0.5, "worse")
    assert sorted(asked) == sorted((second, first) for first, second in asked)
    assert (found.cost_ratio.value, found.spent_usd) == (0.2, approx(provider.billed_usd()))


def test_a_model_that_judges_by_position_is_refused(provider):
    with pytest.raises(tollgraph.TollgraphError, match="referee cannot judge these tasks"):
        trial(rows(12), judge=referee(provider, lambda *_: "A"), move={"solver": "sloppy"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "Name something to try"),
        (["--remove-loops", "a:b"], "--against"),
        (["--move", "a=b", "--margin", "5"], "0.05 for 5 points"),
        (["--move", "a=b", "--judge", "best"], "no judge best"),
        (["--against", "three_agents:anser"], "Did you mean answer"),
    ],
)
def test_mistakes_cost_nothing(provider, options, words):
    result = try_(2, *options)
    assert (result.exit_code, words in result.stderr, provider.ledger) == (2, True, [])


def test_a_report_says_when_trials_are_mixed_with_the_apps_own_requests(provider):
    trial(rows(2), move={"solver": "small"}, store="store")
    assert not any("try or optimize" in warning for warning in tollgraph.load("store").report().warnings)

    with tollgraph.request():
        solver()(rows(1)[0]["input"])
    tollgraph.flush()
    assert any(
        warning.startswith("4 requests are from try") for warning in tollgraph.load("store").report().warnings
    )

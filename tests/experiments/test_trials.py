import asyncio
import random
import threading
from pathlib import Path

import openai
import pytest
from pytest import approx

import tollgraph
from tests.support.trial_apps import asker, rows, solver
from tollgraph.experiments import ledger
from tollgraph.experiments.designs import fingerprint
from tollgraph.experiments.loading import load_function
from tollgraph.experiments.tasks import read_tasks
from tollgraph.experiments.trials import TODAY, CannotTry, Design, Measured, Trials
from tollgraph.experiments.verdict import fewest_tasks, verdict
from tollgraph.model.changes import Changes

TASKS = read_tasks(rows(12))


def moved(model, agent="solver"):
    return Design("moved", Changes(move={agent: model}))


def graded(answer, expected):
    return 0.75 if answer == expected else 0.25


def test_runs_are_measured_and_reused_only_for_the_same_changes_task_and_judge(provider):
    app = solver()
    with Trials(TASKS, app, graded, repeats=2) as trials:
        found = trials.run([TODAY, moved("sloppy")], TASKS[:2])
        assert trials.spent_usd == approx(provider.billed_usd()) == 0.048
    figures = {name: {task: run[:2] for task, run in side.items()} for name, side in found.items()}
    assert figures == {
        "today": {"t0": (0.75, 0.01), "t1": (0.75, 0.01)},
        "moved": {"t0": (0.75, 0.002), "t1": (0.25, 0.002)},
    }

    provider.ledger.clear()
    with Trials(TASKS, app, graded, repeats=2) as trials:
        assert trials.run([TODAY, moved("sloppy")], TASKS[:2]) == found
        assert not provider.ledger
        assert trials.run([moved("small")], TASKS[1:2])["moved"]["t1"].score == 0.75
        edited = read_tasks([{"id": "t0", "input": "Say 0", "expected": "zero"}])
        assert trials.run([TODAY], edited)["today"]["t0"].score == 0.25
    with Trials(TASKS, app, tollgraph.exact_match) as trials:
        assert trials.run([TODAY], TASKS[:1])["today"]["t0"].score == 1


def test_an_edit_to_the_app_or_a_module_beside_it_is_another_app(monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("edited_app.py").write_text("def answer(question): return question")
    answer = load_function("edited_app:answer")
    before = fingerprint(answer)
    Path("result.json").write_text("{}")
    assert fingerprint(answer) == before
    Path("prompts.py").write_text("SYSTEM = 'Be brief.'")
    assert fingerprint(answer) != before


def test_small_batches_stop_at_the_cap_without_reading_the_store_each_time(provider, monkeypatch):
    readings, opened = [], ledger.open_profile
    monkeypatch.setattr(ledger, "open_profile", lambda *given: readings.append(1) or opened(*given))
    monkeypatch.setattr(ledger, "_SHARE_OF_TIME_READING", 1e-6)
    with Trials(TASKS, solver(), graded, max_cost_usd=0.095) as trials:
        found = [trials.run([TODAY], [task])["today"] for task in TASKS]
        assert (sum(map(len, found)), trials.stopped_at_cap, len(readings)) == (9, True, 1)
        assert trials.spent_usd == approx(provider.billed_usd()) == 0.09


def test_calls_that_are_made_outside_the_request_object_still_count_towards_the_cap(provider):
    ask = asker()

    def app(question):
        with tollgraph.extract(dict(tollgraph.inject())):  # as a service that the app calls would
            return ask("solver", question)

    with Trials(TASKS, app, graded, max_cost_usd=0.035) as trials:
        found = trials.run([TODAY], TASKS)["today"]
    assert [run.cost_usd for run in found.values()] == [0.01] * len(provider.ledger) == [0.01] * 3


@pytest.mark.parametrize("is_async", [False, True])
def test_several_run_at_a_time_and_each_gets_only_its_own_change(provider, is_async):
    ask, client, loops = asker(), openai.AsyncOpenAI(), set()
    together = asyncio.Barrier(3) if is_async else threading.Barrier(3, timeout=20)

    def plain(question):
        together.wait()
        return ask("solver", question)

    @tollgraph.agent("solver")
    async def streamed(question):
        loops.add(asyncio.get_running_loop())
        await asyncio.wait_for(together.wait(), 20)
        reply = await client.chat.completions.create(
            model="large", messages=[{"role": "user", "content": question}]
        )
        for character in reply.choices[0].message.content:
            yield character

    with Trials(TASKS, streamed if is_async else plain, graded, concurrency=3) as trials:
        found = trials.run([TODAY, moved("small")], TASKS[6:])
    assert [run[:2] for run in found["today"].values()] == [(0.75, 0.01)] * 6
    assert [run[:2] for run in found["moved"].values()] == [(0.75, 0.002)] * 6
    assert len(loops) == is_async


def test_a_sync_app_with_an_event_loop_inside_stays_on_one_thread(provider):
    client, threads = openai.AsyncOpenAI(), set()

    def app(question):
        threads.add(threading.current_thread())
        asked = client.chat.completions.create(
            model="large", messages=[{"role": "user", "content": question}]
        )
        return own.get_loop().run_until_complete(asked).choices[0].message.content

    with asyncio.Runner() as own, Trials(TASKS, app, graded) as trials:
        assert [run.score for run in trials.run([TODAY], TASKS)["today"].values()] == [0.75] * 12
    assert threads == {threading.current_thread()}


def test_a_change_that_matches_no_call_stops_early_and_leaves_nothing_to_reuse(provider):
    tasks, app = read_tasks(rows(50)), solver()
    for _ in range(2):
        provider.ledger.clear()
        with Trials(tasks, app, graded, concurrency=1) as trials, pytest.raises(CannotTry) as raised:
            trials.run([moved("small", "solvr")], tasks)
        assert len(provider.ledger) == 10
        raised.match(r"--move solvr=small matched no call in 10 runs.\n.*Did you mean solver\?")


@pytest.mark.parametrize(("judge", "words"), [(lambda *_: 7, "said 7"), (lambda *_: 1 / 0, "ZeroDivision")])
def test_a_broken_judge_stops_at_once(provider, judge, words):
    with (
        Trials(TASKS, solver(), judge, concurrency=1) as trials,
        pytest.raises(tollgraph.TollgraphError, match=words),
    ):
        trials.run([TODAY], TASKS)
    assert len(provider.ledger) == 1


def sides(differences):
    today = {str(n): Measured(float(difference <= 0), 2, 1) for n, difference in enumerate(differences)}
    changed = {str(n): Measured(float(difference >= 0), 1, 3) for n, difference in enumerate(differences)}
    return today, changed


@pytest.mark.parametrize(("tasks", "margin"), [(56, 0.05), (26, 0.1)])
def test_equal_scores_hold_only_with_enough_tasks(tasks, margin):
    """1.74² × margin × (1 − margin) ÷ margin², less the two added tasks."""
    assert verdict(*sides([0] * (tasks - 1)), margin).quality == "not_shown"
    assert fewest_tasks(margin) == tasks
    found = verdict(*sides([0] * tasks), margin)
    assert (found.quality, found.cost_ratio.value, found.latency_ratio.value) == ("holds", 0.5, 3)


@pytest.mark.parametrize(("lost", "won"), [(0.05, 0), (0.105, 0.055)])
def test_a_change_that_loses_the_whole_margin_seldom_holds(lost, won, monkeypatch):
    monkeypatch.setattr("tollgraph.experiments.verdict._ratio", lambda pairs: {})  # the slow part
    draw = random.Random(0).choices
    found = [
        verdict(*sides(draw([-1, 1, 0], [lost, won, 1 - lost - won], k=150)), 0.05) for _ in range(1_000)
    ]
    assert 0 < sum(one.quality == "holds" for one in found) <= 50

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.graphs import PRICES_TOML, agent, call, profile_of, request
from tollgraph.analysis.history.retrace import propose

APP = """
import os, tollgraph

@tollgraph.agent("writer")
def answer(question):
    for _ in range(int(os.environ["CALLS"])):
        with tollgraph.model_call("small") as call:
            call.usage(100, 50)
    return question.upper()
"""


def retrace(*arguments):
    command = [sys.executable, "-m", "tollgraph", "retrace", "tasks.jsonl", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def app():
    Path("app.py").write_text(APP)
    Path("tollgraph.toml").write_text(f"{PRICES_TOML}[budgets.easy]\ncost_usd = 0.0003\n")
    tasks = [{"id": n, "input": "a", "expected": "A", "class": "easy"} for n in range(6)]
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))


def test_a_second_quarter_is_diffed_checked_and_written_up(app, monkeypatch):
    monkeypatch.setenv("CALLS", "1")
    first = retrace("--run", "app:answer", "--judge", "exact", "--save", "q1.json")
    monkeypatch.setenv("CALLS", "2")
    second = retrace("--run", "app:answer", "--store", "q2", "--against", "q1.json", "-o", "review.md")

    assert (first.returncode, second.returncode) == (0, 1), first.stderr + second.stderr
    review = Path("review.md").read_text()
    assert r"The bill rose \$0.00120 (100%), all from calls." in review
    headings = [line[3:] for line in review.splitlines() if line.startswith("## ")]
    assert headings == ["Graph", "Change", "Profile", "Contracts", "Budgets", "Decisions"]
    assert "```mermaid" in review


def test_a_wrong_function_is_named_before_anything_runs(app):
    done = retrace("--run", "app:anser")
    assert (done.returncode, done.stderr.strip()) == (2, "app has no function anser. Did you mean answer?")


def test_the_proposal_spans_the_classes(tmp_path):
    sizes = {"tiny": (1, 1), "rare": (2, 1), "usual": (3, 3), "huge": (9, 1)}
    traces = [
        request(name, agent("a", *[call(100 * (n + 1))] * calls), task=f"{name}{n}")
        for name, (calls, count) in sizes.items()
        for n in range(count)
    ]
    proposed = [(row.role, row.tasks[0]) for row in propose(profile_of(tmp_path, *traces)).classes]
    assert proposed == [("simplest", "tiny0"), ("typical", "usual1"), ("most complex", "huge0")]

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.graphs import PRICES_TOML, agent, call, profile_of, request
from tollgraph.analysis.history.retrace import propose
from tollgraph.cli.main import main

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


def run_workflow():
    """The step of the example that runs tollgraph, in the shell that GitHub gives it."""
    workflow = (Path(__file__).parents[3] / "examples/retrace/quarterly.yml").read_text()
    step = textwrap.dedent(re.search(r"run: \|\n((?: {10}.*\n)+)", workflow)[1])
    script = f'tollgraph() {{ "{sys.executable}" -m tollgraph "$@"; }}\n{step}'
    done = subprocess.run(["bash", "-e", "-c", script], capture_output=True, text=True)
    shutil.rmtree(".tollgraph-retrace")  # each run has a fresh checkout
    return done


def test_the_workflows_first_quarter_is_saved_and_its_second_diffed_and_checked(app, monkeypatch):
    os.renames("tasks.jsonl", "cost/tasks.jsonl")
    monkeypatch.setenv("CALLS", "1")
    first = run_workflow()
    monkeypatch.setenv("CALLS", "2")
    second = run_workflow()

    assert (first.returncode, second.returncode) == (0, 1), first.stderr + second.stderr
    review = Path("cost/review.md").read_text()
    assert r"The bill rose \$0.00360 (100%), all from calls." in review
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


def test_the_proposal_becomes_a_task_file_with_the_inputs_that_were_saved():
    Path("app.py").write_text(
        "import tollgraph\n"
        "@tollgraph.agent\n"
        "def writer(size):\n"
        "    with tollgraph.model_call('gpt-4.1') as call:\n"
        "        call.usage(size, 0)\n"
        "for size in range(1, 10):\n"
        "    writer(size)\n"
        "with tollgraph.request('unsaved'):\n"
        "    writer(size), writer(size)\n"  # an input that the file already has
    )
    record = [
        sys.executable,
        "-m",
        "tollgraph",
        "run",
        "--save-tasks",
        "all.jsonl",
        "--",
        sys.executable,
        "app.py",
    ]
    subprocess.run(record, check=True, capture_output=True)
    proposing = ["retrace", "all.jsonl", "--propose", "--save-tasks", "few.jsonl"]

    shown = CliRunner().invoke(main, proposing).stdout
    again = CliRunner().invoke(main, proposing)
    unfilled = CliRunner().invoke(main, ["retrace", "few.jsonl", "--run", "json:dumps"])

    rows = [json.loads(line) for line in Path("few.jsonl").read_text().splitlines()]
    assert {(row["class"], row["input"]) for row in rows} == {
        ("unsaved", None),
        *(("writer", n) for n in range(3, 8)),
    }
    assert "fill in the `input` of 1 of them" in " ".join(shown.split())
    assert (again.exit_code, "already has tasks" in again.stderr, len(rows)) == (2, True, 6)
    assert "line 6: this task has no input" in unfilled.stderr

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from examples.model_server import ModelServer
from tollgraph.cli.main import main
from tollgraph.experiments.tasks import read_tasks

APP = """
import sys, openai, tollgraph

client = openai.OpenAI(base_url=sys.argv[1], api_key="none")

def ask(text):
    client.chat.completions.create(model="gpt-5", messages=[{"role": "user", "content": text}])

@tollgraph.agent
def triage(ticket):
    ask(f"Sort this: {ticket}")

with tollgraph.request("refund"):
    triage({"order": 7, "text": "Trop tard, déjà payé"})
    triage("not the request's input")
for _ in range(2):
    with tollgraph.request():
        ask("Where is my parcel?")
        ask("not the request's input")
ask("Known already")
ask("A bare call")
sys.exit(3)
"""


def test_each_input_is_added_once_and_the_store_gets_no_text():
    Path("app.py").write_text(APP, encoding="utf-8")
    Path("tasks.jsonl").write_text(json.dumps({"input": "Known already", "expected": "kept"}))
    with ModelServer() as server:
        app = [sys.executable, "app.py", f"{server.url}/v1"]
        command = [sys.executable, "-m", "tollgraph", "run", "--save-tasks", "tasks.jsonl", "--", *app]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 3
    assert "added 3 tasks to tasks.jsonl. It holds the text" in done.stderr
    tasks = read_tasks("tasks.jsonl")
    assert [(task.input, task.request_class) for task in tasks] == [
        ("Known already", None),
        ({"order": 7, "text": "Trop tard, déjà payé"}, "refund"),
        ("Where is my parcel?", None),
        ("A bare call", None),
    ]
    assert tasks[0].expected == "kept"
    spans = b"".join(file.read_bytes() for file in Path(".tollgraph/incoming").iterdir())
    assert b"gpt-5" in spans and b"parcel" not in spans


@pytest.mark.parametrize(
    ("name", "words"), [("tasks.csv", "JSON Lines"), ("no/tasks.jsonl", "folder"), ("bad.jsonl", "new file")]
)
def test_a_file_that_cannot_take_tasks_is_refused_before_the_app_runs(name, words):
    Path("bad.jsonl").write_text("input,expected\n")
    result = CliRunner().invoke(main, ["run", "--save-tasks", name, "--", "touch", "ran"])
    assert (result.exit_code, words in result.stderr, os.listdir()) == (2, True, ["bad.jsonl"])

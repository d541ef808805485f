"""LangSmith's runs, from files and from a loopback server that follows its client's API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.ingest.formats.samples import stored
from tests.ingest.transcripts.made_up import answer_of, edges, moment, run, totals, write
from tollgraph.store.store import Store

ROOT = "00000000-0000-4000-8000-000000000001"
USAGE = {
    "input_tokens": 100,
    "output_tokens": 10,
    "total_tokens": 110,
    "input_token_details": {"cache_read": 40},
}
GENERATION = {"generations": [[{"message": {"kwargs": {"content": "hi", "usage_metadata": USAGE}}}]]}


def a_run(lineage, name, kind, second, metadata=None, **fields):
    ids = [f"{ROOT[:-1]}{number}" for number in lineage]
    return {
        "id": ids[-1], "name": name, "run_type": kind, "trace_id": ROOT,
        "parent_run_id": ids[-2] if ids[1:] else None,
        "dotted_order": ".".join(f"20260601T090000000000Z{one}" for one in ids),
        "start_time": moment(second), "end_time": moment(second + (9 if lineage == "1" else 1)),
        "extra": {"metadata": metadata or {}}, "inputs": {}, **fields,
    }  # fmt: skip


MODEL = {"ls_model_name": "gpt-4o", "ls_provider": "openai"}
RUNS = [
    a_run("1", "LangGraph", "chain", 0, {"thread_id": "t"}, prompt_tokens=300, completion_tokens=30),
    a_run("12", "plan", "chain", 1, {"langgraph_node": "plan", "langgraph_step": 1}),
    a_run("123", "ChatOpenAI", "llm", 1, MODEL, outputs=GENERATION),
    a_run("14", "write", "chain", 3, {"langgraph_node": "write", "langgraph_step": 2}),
    a_run("145", "own", "llm", 3, MODEL, prompt_tokens=200, completion_tokens=20),
]
LATER = ("end_time", "outputs", "prompt_tokens", "completion_tokens")
POSTS = [{key: value for key, value in one.items() if key not in LATER} for one in RUNS]
PATCHES = [
    {key: one[key] for key in ("id", "trace_id", "dotted_order", *LATER) if key in one} for one in RUNS
]


def check(report):
    assert (totals(report), report["totals"]["cache_read_tokens"]) == ((1, 2, 300, 30), 40)
    assert edges(report) == {("(user)", "plan"): (1, 1), ("plan", "write"): (1, 1)}


@pytest.mark.parametrize(
    "lines",
    [
        RUNS,
        [{"runs": RUNS}],
        [RUNS[0] | {"child_runs": RUNS[1:]}],
        PATCHES + POSTS,
        [{"post": POSTS, "patch": PATCHES}],
    ],
)
def test_runs_are_read_in_each_form(lines):
    run("import", write(Path("runs.jsonl"), lines), "--strict")

    spans = sorted(stored(Store()), key=lambda span: (span["start_ns"], span["name"] or ""))
    assert [(span["role"], span["name"], span["input_tokens"]) for span in spans] == [
        (None, None, None), ("call", None, 100), ("agent", "plan", None), ("call", None, 200), ("agent", "write", None),
    ]  # fmt: skip


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply([{"id": "p1"}] if "name=shop" in self.path else [])

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != f"/api/v{self.server.version}/runs/query":
            return self.reply({}, 404)
        self.server.asked.append(query)
        start, fields = (
            int(query.get("cursor", 0)),
            [name.lower() for name in query.get("selects") or query["select"]],
        )
        runs = [{name: one.get(name) for name in fields} for one in RUNS[start : start + 3]]
        cursor = None if start else "3"
        older = {"runs": runs, "cursors": {"next": cursor}}
        return self.reply({"items": runs, "next_cursor": cursor} if self.server.version == 2 else older)

    def reply(self, body, status=200):
        self.send_response(status if self.headers["X-API-Key"] == "key" else 401)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("version", [1, 2])
def test_a_pull_takes_every_page_of_the_project(version, monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "key")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.version, server.asked = version, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        pull = ["import", "--from", "langsmith", f"http://127.0.0.1:{server.server_port}"]
        run(*pull, "--project", "shop", "--since", "2026-06-01", "--until", "2026-06-02")
        with pytest.raises(AssertionError, match="has no project shoe"):
            run(*pull, "--project", "shoe")
        server.shutdown()

    check(answer_of("report"))
    assert [
        all(part in str(query) for part in ("['p1']", "06-01T00", "06-02T00")) for query in server.asked
    ] == [True] * 2

"""What the tests of the agent frameworks share."""

import gc
import linecache
import re
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import tollgraph
from examples.frameworks.design import QUESTION
from examples.frameworks.script import ANSWER, environment, script
from examples.model_server import ModelServer
from tollgraph.tracer.observers import Observer, observers
from tollgraph.tracer.scope import Scope

SECRET = "zebra marker 7731"
USER = "(user)"
# The edges of examples/frameworks where the workers are tools.
DELEGATIONS = {(USER, "supervisor"): 1, ("supervisor", "research"): 1, ("supervisor", "drafter"): 2}


@contextmanager
def serving(script):
    with ModelServer(script) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in environment(server.url).items():
            patch.setenv(name, value)
        # OpenAI Agents shares one HTTP client, whose connections belong to an earlier test's event loop.
        if provider := sys.modules.get("agents.models.openai_provider"):
            patch.setattr(provider, "_http_client", None)
        yield server


def checked_report(recording, server, requests=1):
    """The report, once its requests are whole and each agent's figures are the server's."""
    report = recording.report()
    figures = ("calls", "input_tokens", "output_tokens")
    reported = {row.name: [getattr(row, name) for name in figures] for row in report.agents if row.calls}
    billed = server.ledger.by_agent()
    expected = {agent: [getattr(row, name) for name in figures] for agent, row in billed.items()}
    assert reported == expected, (reported, expected)
    assert (report.totals.requests, report.totals.incomplete_requests) == (requests, 0), report.totals
    assert report.totals.failed_attempts == server.ledger.total().failed_attempts
    return report


def edges(report, figure="handoffs"):
    return {(edge.caller, edge.callee): value for edge in report.edges if (value := getattr(edge, figure))}


def stored_text(recording):
    tollgraph.flush()
    text = "".join(file.read_text() for file in recording.store.glob("incoming/*"))
    assert "invoke_agent" in text
    return text


def live_scopes():
    gc.collect()
    return sum(issubclass(type(thing), Scope) for thing in gc.get_objects())


class _Watcher(Observer):
    def __init__(self):
        self.payloads, self.results, self.tools, self.answers = {}, {}, {}, []

    def run_started(self, run, payload):
        self.payloads[run.name] = payload

    def run_ended(self, run, error, result):
        self.results[run.name] = result

    def tool_ended(self, tool, result):
        self.tools[tool.name] = result

    def request_ended(self, request, result):
        self.answers.append(result)


@contextmanager
def watching():
    observers.append(watcher := _Watcher())
    try:
        yield watcher
    finally:
        observers.remove(watcher)


def places(recording):
    """By name: the line of code at each agent's and tool's place, its SDK and its framework."""
    rows = recording.traces().sql("FROM places ORDER BY kind DESC")  # an agent outranks a tool of its name
    assert not any(re.match(r"/|\.\.", row["file"] or "") for row in rows), rows
    return {
        row["name"]: (
            linecache.getline(row["file"] or "", row["line"] or 0).strip(),
            row["sdk"],
            row["framework"],
        )
        for row in rows
    }


def check_rollout(recording, answer, cheaper="gpt-4.1-nano"):
    """An app of examples/frameworks, unedited, with one agent moved and one tool's results cut."""
    table = f'move = {{ research = "{cheaper}" }}\ncap_tool_result = {{ look_up_order = 9 }}'
    Path("tollgraph.toml").write_text(f"[rollouts.cheap]\nshare = 1\n{table}")
    tollgraph.instrument(store=recording.store)
    with serving(script) as server:
        assert ANSWER in answer(QUESTION)
    assert [a.agent for a in server.ledger if a.model == cheaper] == ["research"] * 2
    assert sum("characters cut" in attempt.prompt.last for attempt in server.ledger) == 1
    checked_report(recording, server)
    assert list(recording.traces().sql("SELECT variant FROM requests")) == [{"variant": "cheap"}]

import textwrap
from pathlib import Path

import pytest

import tollgraph
from examples.model_server import ModelServer, Reply, Usage
from tests.packaging.collector import collecting
from tests.support.collectors import over_grpc
from tollgraph.cli.main import main

WHAT_TO_INSTALL = "pip install tollgraph"
CONFIG = """
[caps."*"]
cost_usd = 0.005
enforce = true

[contracts."triage -> billing"]
sends = { type = "object", required = ["order"] }
enforce = true
"""
APP = """
import openai, tollgraph

client = openai.OpenAI()

@tollgraph.agent("billing")
def billing():
    while True:
        list(client.chat.completions.create(
            model="gpt-4o-mini", messages=[{"role": "user", "content": "Hello"}],
            stream=True, stream_options={"include_usage": True},
        ))

for payload in ({"note": "no order"}, {"order": 7}):
    try:
        with tollgraph.request("refund"), tollgraph.agent("triage"):
            tollgraph.handoff("billing", payload=payload)
            billing()
    except (tollgraph.ContractViolation, tollgraph.CapExceeded) as stop:
        print(type(stop).__name__)
"""


def test_slim_records_and_enforces_and_the_full_package_reads_it(slim):
    Path("tollgraph.toml").write_text(CONFIG)
    answer = Reply("Again.", tokens=Usage(input_tokens=10_000, output_tokens=1_000))
    with ModelServer(lambda _: answer) as server, collecting() as collector:
        done = slim.run(
            "tollgraph", "run", "--otlp-endpoint", collector.url, slim.program("python"), "-c", APP,
            OPENAI_BASE_URL=f"{server.url}/v1", OPENAI_API_KEY="none",
        )  # fmt: skip

    assert (done.returncode, done.stdout) == (0, "ContractViolation\nCapExceeded\n")
    assert done.stderr.splitlines() == ["tollgraph: spans are in .tollgraph. Next: tollgraph report"]
    # At $0.15 and $0.60 a million tokens, a call costs $0.0021, so the third passes the cap.
    totals = tollgraph.load(".tollgraph").report().totals
    assert totals.calls == server.ledger.total().calls == 3
    assert totals.input_tokens == server.ledger.total().input_tokens
    assert totals.cost_usd == pytest.approx(0.0063)
    assert collector.span_names.count("chat gpt-4o-mini") == 3
    assert "tollgraph.calls" in collector.metric_names


def test_grpc_without_its_extra_warns_once_and_still_writes_files(slim):
    app = "import tollgraph\nwith tollgraph.agent('a'): pass"
    with over_grpc() as (endpoint, received):
        done = slim.run(
            "tollgraph", "run", "--otlp-endpoint", endpoint, slim.program("python"), "-c", app,
            OTEL_EXPORTER_OTLP_PROTOCOL="grpc",
        )  # fmt: skip

    assert (done.returncode, received) == (0, [])
    assert done.stderr.count("pip install") == 1
    assert "Traceback" not in done.stderr
    assert "spans are in .tollgraph" in done.stderr


def test_help_and_version_work(slim):
    assert "Trace a Python app" in slim.run("tollgraph", "--help").stdout
    assert "--otlp-endpoint" in slim.run("tollgraph", "run", "--help").stdout
    assert slim.run("tollgraph", "--version").stdout.startswith("tollgraph-slim, version ")


@pytest.mark.parametrize("name", [name for name in main.list_commands(None) if name != "run"])
def test_another_command_says_what_to_install(slim, name):
    done = slim.run("tollgraph", name, "--store", "spans", "file.jsonl")

    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"tollgraph {name} needs the full package.")
    assert WHAT_TO_INSTALL in done.stderr


def test_every_public_name_imports_and_analysis_says_what_to_install_when_called(slim):
    app = """
        from tollgraph import *

        for function in (load, run_variants, Traces):
            try:
                function("spans")
            except TollgraphError as error:
                print(error)
    """
    done = slim.run("python", "-c", textwrap.dedent(app))

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count(WHAT_TO_INSTALL) == 3


def test_pytest_runs_and_only_the_fixture_says_what_to_install(slim):
    Path("test_app.py").write_text("def test_plain(): pass\ndef test_budget(tollgraph_budget): pass\n")

    output = slim.run("pytest", "-q").stdout

    assert "1 passed, 1 error" in output
    assert WHAT_TO_INSTALL in output
    assert "pytest_plugin.py" not in output

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import tollgraph
from tests.support.governed_traffic import PRICES, governed, run  # noqa: F401
from tollgraph.pytest_plugin import tollgraph_budget  # noqa: F401

SUITE = """
import sys, tollgraph

def test_nothing_heavy_is_loaded_until_the_fixture_is_used():
    assert not {"duckdb", "pydantic", "opentelemetry"} & set(sys.modules)

def handle(calls):
    with tollgraph.request("refund"), tollgraph.agent("clerk"):
        for _ in range(calls):
            with tollgraph.model_call("small") as call:
                call.usage(8, 2)

def test_within_the_configs_budget(tollgraph_budget):
    with tollgraph_budget():
        handle(2)

def test_over(tollgraph_budget):
    with tollgraph_budget(cost_usd=0.025):
        handle(3)

def test_apps_error(tollgraph_budget):
    with tollgraph_budget(calls=0):
        raise KeyError("mine")
"""


def test_a_users_suite():
    project = tomllib.loads(Path(tollgraph.__file__).parents[1].joinpath("pyproject.toml").read_text())
    plugin = project["project"]["entry-points"]["pytest11"]["tollgraph"]
    Path("test_app.py").write_text(SUITE)
    Path("tollgraph.toml").write_text(PRICES + "[budgets]\nrefund.cost_usd = 0.02\nother.calls = 1\n")
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", plugin]
    shown = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    assert "2 failed, 2 passed" in shown
    assert all(part in shown for part in ("1 breached", "$0.0300", "$0.0250", "KeyError: 'mine'"))
    assert not Path(".tollgraph").exists()


def test_an_app_that_is_recording_goes_on_recording(governed, request):  # noqa: F811
    recording = governed()
    run("before")
    with request.getfixturevalue("tollgraph_budget")(calls=1):
        run("during")
    run("after")
    assert len(recording.spans("chat")) == 3

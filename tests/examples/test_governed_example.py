import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from examples import support
from examples.support.design import DESIGNS
from examples.support.run import run_scripted
from examples.support.tickets import make_tickets
from tollgraph.cli.main import main

CONFIG = Path(support.__path__[0], "tollgraph.toml")


@pytest.mark.parametrize(
    ("design", "exit_code", "status"), [("flawed", 1, "breached"), ("lean", 0, "passed")]
)
def test_the_flawed_design_fails_every_budget_and_the_lean_one_none(recording, design, exit_code, status):
    run_scripted(make_tickets(20, 0), DESIGNS[design])
    recording.spans()
    options = ["--store", str(recording.store), "--config", str(CONFIG), "--format", "json"]
    result = CliRunner().invoke(main, ["check", *options], catch_exceptions=False)
    check = json.loads(result.stdout)
    assert (result.exit_code, {verdict["status"] for verdict in check["verdicts"]}) == (exit_code, {status})
    assert any("Contracts were broken" in warning for warning in check["warnings"]) == (design == "flawed")

"""Every command's JSON on the demo and on a recorded study, so that no answer changes unnoticed.

These files say what the product answered, not what is right: other tests do that. After a change that is
meant, write them again with `UPDATE_PINS=1 pytest tests/cli/test_pinned_json.py`, and read the diff.
"""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tollgraph.cli.main import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
CONFIG = """
[budgets."*"]
cost_usd = { mean = 0.03, p95 = 0.08 }
amplification = { mean = 3, p50 = 3, max = 9 }
[contracts."billing -> policy"]
max_rounds = 1
[footprint]
grid_g_per_kwh = 500
tiers.fast = { input_wh = 1, output_wh = 2 }
tiers.mid = { input_wh = 3, output_wh = 6 }
tiers.frontier = { input_wh = 10, output_wh = 20 }
"""
SHARED = ["report", "request", "prices", "doctor", "advise", "check", "draft", "diff", "snapshot", "retrace"]
COMMANDS = {
    "demo": {name: name for name in [*SHARED, "breakeven"]}
    | {
        "report-by-model": "report --by model",
        "propose": "retrace --propose",
        "sql": "sql 'SELECT caller, callee, calls, cost_usd FROM edges ORDER BY ALL'",
        "whatif-cuts": "whatif --cap-payload supervisor:drafter=1000 --remove-loops billing:policy "
        "--remove-escalations supervisor:billing=0.5 --cap-fan-out supervisor=2",
        "whatif-swaps": "whatif --move drafter=claude-haiku-4-5 --drop policy --cache-history billing "
        "--cache-prefix supervisor",
    },
    "study": {name: name for name in [*SHARED, "compare"]}
    | {
        "compare-two": "compare pipeline http",
        "breakeven": "breakeven --variant mixed",
        "diff": "diff pipeline mixed",
        "report-one-variant": "report --variant router",
    },
}
# These depend on the machine.
UNPINNED = ("libraries",)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    (folder / "config.toml").write_text(CONFIG)
    assert CliRunner().invoke(main, ["demo", "--store", str(folder / "demo")]).exit_code == 0
    shutil.copytree(FIXTURES / "study", folder / "study")
    return folder


def answer_of(command, store, config):
    arguments = [*shlex.split(command), "--store", str(store), "--config", str(config)]
    if command == "snapshot":
        CliRunner().invoke(main, [*arguments, "snapshot.json"], catch_exceptions=False)
        text = Path("snapshot.json").read_text()
    else:
        result = CliRunner().invoke(main, [*arguments, "--format", "json"], catch_exceptions=False)
        assert result.exit_code in (0, 1), result.output
        text = result.stdout
    # The last digits of a sum of floats depend on the order in which threads add it up.
    answer = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.7g}"))
    return {k: v for k, v in answer.items() if k not in UNPINNED} if isinstance(answer, dict) else answer


@pytest.mark.parametrize(("store", "name"), [(store, name) for store in COMMANDS for name in COMMANDS[store]])
def test_the_answer_is_as_pinned(folder, store, name):
    answer = answer_of(COMMANDS[store][name], folder / store, folder / "config.toml")
    pinned = FIXTURES / "pinned" / f"{store}-{name}.json"
    if os.environ.get("UPDATE_PINS"):
        pinned.parent.mkdir(exist_ok=True)
        pinned.write_text(json.dumps(answer, indent=0, ensure_ascii=False) + "\n")
    assert answer == json.loads(pinned.read_text())

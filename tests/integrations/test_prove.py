"""The steps of `make prove`, on fewer tasks and with a wider margin. Expected values are from the server's ledger."""

import re
import tomllib
from collections import defaultdict
from statistics import fmean

import pytest

import tollgraph
from examples.model_server import ModelServer
from examples.oncall import __main__ as steps
from examples.oncall.script import oncall_script

pytest.importorskip("deepagents")

# Dollars for a million tokens: input, cache read and output.
PRICES = {"gpt-5.4": (2.5, 0.25, 15), "gpt-5.4-mini": (0.75, 0.075, 4.5), "gpt-5.4-nano": (0.2, 0.02, 1.25)}


def billed_usd(call):
    counts = call.input_tokens - call.cache_read_tokens, call.cache_read_tokens, call.output_tokens
    return sum(count * price for count, price in zip(counts, PRICES[call.model], strict=True)) / 1e6


def billed_saving(ledger):
    by_alert = defaultdict(list)
    for call in ledger:
        by_alert[call.prompt.messages[0].text].append(call)
    sides = defaultdict(list)
    for calls in by_alert.values():
        sides[any(call.model != "gpt-5.4" for call in calls)].append(sum(map(billed_usd, calls)))
    return 1 - fmean(sides[True]) / fmean(sides[False])


def test_the_rollout_saves_what_optimize_promised(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "TASKS", steps.TASKS[:18])
    with ModelServer(oncall_script, strict_caching=True) as server:
        walk = steps.Walk(tmp_path, server)
        walk.write_tasks()
        walk.paste(walk.run(steps.OPTIMIZE.replace("--margin 0.1", "--margin 0.3")))
        server.ledger.clear()
        # With 24 requests, one side is empty once in eight million runs.
        answers = walk.run(re.sub(r"\d+$", "24", steps.ROLL_OUT))

    table = tomllib.loads((tmp_path / "tollgraph.toml").read_text())["rollouts"]["optimized"]
    assert table["move"] == {"lead": "gpt-5.4-nano", "logs": "gpt-5.4-mini", "severity": "gpt-5.4-nano"}
    assert "fetch_logs" in table["cap_tool_result"]
    for number, answer in enumerate(answers.splitlines()):
        assert steps.task(number)["expected"] in answer

    saving = billed_saving(server.ledger)
    assert saving == pytest.approx(table["promised_saving"], rel=0.15)
    # A saving this large is near its promise whatever is left, so what is left is checked too.
    assert 1 - saving == pytest.approx(1 - table["promised_saving"], rel=0.3)
    [compared] = tollgraph.load(tmp_path / "live").compare("today", ["optimized"]).variants
    assert compared.rollout.realised_saving.value == pytest.approx(saving)

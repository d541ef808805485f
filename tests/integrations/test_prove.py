"""The steps of `make prove`, with fewer tasks and models. Expected values are from the server's ledger."""

import re
import tomllib
from collections import defaultdict
from statistics import fmean

import pytest

import tollgraph
from examples.model_server import Message, ModelServer, Prompt
from examples.oncall import __main__ as steps
from examples.oncall.script import oncall_script
from examples.oncall.systems import alert, fault_of, log_lines

pytest.importorskip("deepagents")

# Dollars for a million tokens: input, cache read and output.
PRICES = {"gpt-5.4": (2.5, 0.25, 15), "gpt-5.4-mini": (0.75, 0.075, 4.5)}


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
        walk.paste(
            walk.run(steps.OPTIMIZE.replace("--margin 0.1", "--margin 0.3").replace(",gpt-5.4-nano", ""))
        )
        server.ledger.clear()
        # With 24 requests, one side is empty once in eight million runs.
        answers = walk.run(re.sub(r"\d+$", "24", steps.ROLL_OUT))

    table = tomllib.loads((tmp_path / "tollgraph.toml").read_text())["rollouts"]["optimized"]
    assert table["move"] == dict.fromkeys(["lead", "logs", "severity"], "gpt-5.4-mini")
    assert "fetch_logs" in table["cap_tool_result"]
    for number, answer in enumerate(answers.splitlines()):
        assert steps.task(number)["expected"] in answer

    saving = billed_saving(server.ledger)
    assert saving == pytest.approx(table["promised_saving"], rel=0.15)
    # A saving this large is near its promise whatever is left, so what is left is checked too.
    assert 1 - saving == pytest.approx(1 - table["promised_saving"], rel=0.3)
    [compared] = tollgraph.load(tmp_path / "live").compare("today", ["optimized"]).variants
    assert compared.rollout.realised_saving.value == pytest.approx(saving)


@pytest.mark.parametrize(
    ("model", "kept", "is_found"),
    [("gpt-5.4-mini", 4_000, True), ("gpt-5.4-mini", 1_000, False), ("gpt-5.4-nano", 4_000, False)],
)
def test_the_scripted_model_loses_the_answer_to_a_tight_cap_or_a_weak_model(model, kept, is_found):
    log = "\n".join(log_lines("checkout", 0, 330))
    messages = [Message("user", alert(0)), *[Message("tool", log[:kept] + log[-kept:])] * 3]
    reply = oncall_script(Prompt("chat", model, "You are logs.", messages))
    assert (fault_of("checkout", 0) in reply.text) == is_found

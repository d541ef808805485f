"""Forecasts against making the change: a real client, and a server whose cache is written apart from the simulator."""

from datetime import UTC, datetime

import anthropic
import pytest

import tollgraph
from examples.model_server import ModelServer, Reply, ToolCall
from tollgraph.analysis.savings.whatif import Forecaster
from tollgraph.config.schema import Config
from tollgraph.model.changes import Changes
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile

MARK = {"type": "ephemeral"}
PAGES = [1, 2, 2, 2, 2, 2]
# Variant → the arguments that make the change, and the same as a what-if.
FIXES = {
    "steady": ({"clock": False}, {"cache_prefix": {"reader": None}}),
    "short": ({"words": 300}, {"cap_tool_result": {"fetch": 300}}),
    "few tools": ({"spare_tools": 0}, {"hide_tools": {"reader": "unused"}}),
    "stopped": ({"turns": 3}, {"cap_repeats": {"reader": 2}}),
    "all": (
        {"clock": False, "words": 300, "spare_tools": 0, "turns": 3},
        {
            "cache_prefix": {"reader": None},
            "cap_tool_result": {"fetch": 300},
            "hide_tools": {"reader": "unused"},
            "cap_repeats": {"reader": 2},
        },
    ),
}


def script(prompt):
    turn = len(prompt.tool_results)
    if turn == int(prompt.headers["x-turns"]):
        return Reply("That is all.")
    return Reply(tool_calls=[ToolCall("fetch", {"page": PAGES[turn]})])


@tollgraph.agent("reader")
def read(client, question, variant, *, clock=True, words=1_500, spare_tools=8, turns=6):
    tools = [
        {
            "name": name,
            "description": f"{variant} " + "does a thing well " * 40,
            "input_schema": {"type": "object"},
        }
        for name in ["fetch", *(f"spare_{number}" for number in range(spare_tools))]
    ]
    messages = [{"role": "user", "content": question}]
    while True:
        now = f"It is {datetime.now(UTC).isoformat()}. " if clock else ""
        reply = client.messages.create(
            model="claude-sonnet-4-6",
            max_tokens=100,
            system=[{"type": "text", "text": now + "Read with care. " * 400, "cache_control": MARK}],
            tools=tools,
            messages=messages,
            extra_body={"cache_control": MARK},
            extra_headers={"x-turns": str(turns)},
        )
        if reply.stop_reason != "tool_use":
            return
        use = reply.content[-1]
        result = {
            "type": "tool_result",
            "tool_use_id": use.id,
            "content": f"page{use.input['page']} " * words,
        }
        messages += [{"role": "assistant", "content": [use.to_dict()]}, {"role": "user", "content": [result]}]


@pytest.fixture(scope="module")
def reruns(tmp_path_factory):
    store = tmp_path_factory.mktemp("reruns")
    tollgraph.instrument(store=store)
    with ModelServer(script, strict_caching=True) as server:
        client = anthropic.Anthropic(base_url=server.url, api_key="none")
        for variant, arguments in {"flawed": {}, **{name: fix for name, (fix, _) in FIXES.items()}}.items():
            for question in ("Why?", "How?"):
                with tollgraph.request(variant=variant):
                    read(client, question, variant, **arguments)
    tollgraph.uninstrument()
    profile = open_profile([], store, Config(), Filters())
    bills = profile.rows("SELECT variant, sum(cost_usd)::DOUBLE AS usd FROM requests GROUP BY variant")
    flawed = profile.narrowed(variant="flawed")
    with flawed.question() as question:
        yield Forecaster(flawed, question), {row["variant"]: row["usd"] for row in bills}


@pytest.mark.parametrize("variant", FIXES)
def test_the_forecast_saving_is_within_a_tenth_of_the_reruns(reruns, variant):
    forecaster, bills = reruns
    forecast = forecaster.forecast(Changes(**FIXES[variant][1])).bill_usd
    print(f"{variant}: {bills['flawed']:.4f} before, {forecast:.4f} forecast, {bills[variant]:.4f} measured")

    assert bills["flawed"] - forecast == pytest.approx(bills["flawed"] - bills[variant], rel=0.1)
    assert forecast == pytest.approx(bills[variant], rel=0.1)

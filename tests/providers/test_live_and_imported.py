import pytest

from examples.model_server import Reply, Usage
from tests.support.agreement import billed_both_ways
from tests.support.driving import in_loop
from tests.support.fixtures import server  # noqa: F401
from tests.support.sdks import Chat, Messages, Responses

OWN_KEY = {"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1.0}}
SEARCHES = [{"type": "web_search_call", "id": "ws", "status": "completed", "action": {"type": "search"}}] * 3
CACHED = Usage(1_000, 100, cache_read_tokens=200, cache_write_tokens=400, cache_write_1h_tokens=300)
# Case → the client, the model, the answer, and its cost in millionths of a dollar at list prices.
CASES = {
    "chat": (Chat, "gpt-5", Reply("Hi", tokens=Usage(1_000, 100, 200, 0, 40)), 800 * 1.25 + 25 + 1_000),
    "the user's own key on OpenRouter": (
        Chat,
        "unlisted",
        Reply("Hi", usage={"prompt_tokens": 9, "completion_tokens": 1, **OWN_KEY}),
        1_050_000,
    ),
    "a gateway that leaves the cache out of input": (
        Chat,
        "gpt-5",
        Reply(
            "Hi",
            usage={
                "prompt_tokens": 800,
                "completion_tokens": 100,
                "total_tokens": 1_100,
                "cached_tokens": 200,
            },
        ),
        800 * 1.25 + 25 + 1_000,
    ),
    "searches": (
        Responses,
        "gpt-5",
        Reply(tokens=Usage(1_000, 100), extra={"output": SEARCHES}),
        2_250 + 30_000,
    ),
    "messages": (Messages, "claude-haiku-4-5", Reply("Hi", tokens=CACHED), 400 + 20 + 125 + 600 + 500),
}


@pytest.mark.parametrize("case", CASES)
@in_loop
async def test_a_body_costs_the_same_live_and_imported(server, recording, case):  # noqa: F811
    kind, model, reply, micro_usd = CASES[case]
    client = kind(server.url, False)
    client.model = model
    server.queue(reply)

    answer = await client.ask()

    assert billed_both_ways(recording, answer.to_json())["cost_usd"] == pytest.approx(micro_usd / 1e6)

"""Calls that share one connection. Rates are in USD per million tokens."""

from contextlib import AsyncExitStack, asynccontextmanager

import openai
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import tollgraph
from tests.support.billing import HANG_UP, NO_USAGE, bill, conversing
from tests.support.driving import in_loop, settled

pytestmark = pytest.mark.usefixtures("recording")
ASK = {"type": "response.create", "model": "gpt-5", "input": "Hello"}  # $1.25 in and $10 out
USED = {"input_tokens": 1_000, "output_tokens": 100}
SPOKEN = {
    "input_tokens": 1_000,
    "output_tokens": 100,
    "input_token_details": {
        "audio_tokens": 600,
        "cached_tokens": 300,
        "cached_tokens_details": {"audio_tokens": 200},
    },
    "output_token_details": {"audio_tokens": 80},
}
SPOKEN_USD = (300 * 4 + 400 * 32 + 300 * 0.4 + 20 * 16 + 80 * 64) / 1e6


def event(kind, response_id, lane=None, **response):
    return {"type": f"response.{kind}", "stream_id": lane, "response": {"id": response_id, **response}}


@asynccontextmanager
async def connected(resource, is_async, *replies, **options):
    async with AsyncExitStack() as stack:
        url = stack.enter_context(conversing(*replies))
        kind = openai.AsyncOpenAI if is_async else openai.OpenAI
        target = kind(websocket_base_url=url.replace("http", "ws") + "/v1", api_key="none")
        for name in resource.split("."):
            target = getattr(target, name)
        manager = target.connect(**options)
        yield await stack.enter_async_context(manager) if is_async else stack.enter_context(manager)


async def read(connection, events):
    assert [(await settled(connection.recv())).to_dict(warnings=False) for _ in events] == events


@in_loop
async def test_each_response_belongs_to_the_agent_that_asked(recording, is_async):
    events = [
        event("created", "b", "second"),
        event("created", "a", "first"),
        event("completed", "b", "second", usage=USED),
        {"type": "response.output_text.delta", "stream_id": "first", "delta": "Hi"},
        event("incomplete", "a", "first", usage=USED),
    ]
    async with connected("responses", is_async, [], events) as connection:
        with tollgraph.request():
            for lane, model in (("first", "gpt-5"), ("second", "gpt-5-mini")):
                with tollgraph.agent(lane):
                    await settled(connection.send(ASK | {"stream_id": lane, "model": model}))
            await read(connection, events)
    assert bill(recording) == [("chat", 0.00225), ("chat", 0.00045)]
    rows = recording.traces().sql("SELECT agent FROM calls ORDER BY start_ns")
    assert [row["agent"] for row in rows] == ["first", "second"]


@in_loop
async def test_a_response_that_fails_or_is_never_read(recording, is_async):
    refused, begun = [{"type": "error", "error": {"code": "bad"}}], [event("created", "a")]
    async with connected("responses", is_async, refused, begun) as connection:
        for events in (refused, begun, []):
            await settled(connection.send(ASK))
            await read(connection, events)
    assert bill(recording) == [("chat", "failed"), ("chat", NO_USAGE), ("chat", NO_USAGE)]


@in_loop
async def test_a_server_that_hangs_up(recording, is_async):
    async with connected("responses", is_async, [HANG_UP]) as connection:
        await settled(connection.send(ASK))
        with pytest.raises(ConnectionClosed):
            await settled(connection.recv())
        assert bill(recording) == [("chat", NO_USAGE)]


@pytest.mark.parametrize("resource", ["realtime", "beta.realtime"])
@in_loop
async def test_realtime_responses_whoever_starts_them(recording, is_async, resource):
    asked = [
        {
            "type": "session.updated",
            "session": {"audio": {"input": {"transcription": {"model": "whisper-1"}}}},
        },
        event("created", "a"),
        {"type": "error", "error": {"event_id": None}},
        event("done", "a", usage=SPOKEN),
    ]
    unasked = [
        {"type": "conversation.item.input_audio_transcription.completed", "usage": {"seconds": 10}},
        event("created", "b"),
        event("done", "b", usage=SPOKEN, status="cancelled"),
        event("created", "c"),
        event("done", "c", status="failed"),
    ]
    async with connected(resource, is_async, asked, unasked, model="gpt-realtime") as connection:
        await settled(connection.response.create())
        await read(connection, asked)
        await settled(connection.input_audio_buffer.commit())
        await read(connection, unasked)
    spoken = ("realtime", SPOKEN_USD)
    assert bill(recording) == [spoken, ("transcription", 0.001), spoken, ("realtime", "failed")]


@pytest.mark.parametrize("resource", ["live", "realtime.translations"])
@in_loop
async def test_a_session_that_is_billed_by_time_is_one_call(recording, is_async, resource):
    options = {} if resource == "live" else {"model": "gpt-realtime-translate"}
    async with connected(resource, is_async, **options) as connection:
        for _ in range(2):
            await settled(connection.send({"type": "session.update", "session": {}}))
    assert bill(recording) == [("realtime", NO_USAGE)]


def test_other_connections_and_odd_messages_are_left_alone(recording):
    odd = [[], {"type": [], "response": 1, "session": 2}, {"type": "error", "error": "no"}]
    with conversing(odd) as url:
        with connect(url.replace("http", "ws") + "/chat") as other:
            assert "send" not in vars(other)
        with connect(url.replace("http", "ws") + "/realtime") as connection:
            with pytest.raises(TimeoutError):
                connection.recv(timeout=0)
            connection.send(iter([b"\xff", b"pieces"]))
            assert connection.recv() == "[]"
            assert all(connection.recv() for _ in odd[1:])
    assert recording.spans() == []

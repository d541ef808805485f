"""What every client must do. A subclass runs it on whatever its `client` fixture gives."""

import asyncio
import copy
import gc
import time

import pytest

import tollgraph
from examples.model_server import Reply, ToolCall, Totals, Usage
from tests.support.driving import billed, calls_in, in_loop, stored_bytes, tokens_of
from tollgraph.model import conventions as names
from tollgraph.tracer.guard import Enforced

ANSWER = "This is a scripted answer."
# Slow enough to be cut short, and long enough that no client has read it all ahead.
ENDLESS = Reply("word " * 5_000, chunks=5_000, chunk_delay=0.002)
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


async def until(condition):
    """An event loop closes dropped async generators some turns later."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.01)


async def collected_until(condition):
    await asyncio.sleep(0)
    await until(lambda: condition() or gc.collect() < 0)


@pytest.mark.usefixtures("recording", "quiet")
class ClientContract:
    @both_ways
    @in_loop
    async def test_a_call_equals_the_ledger(self, client, server, recording, streamed):
        parts = {"cache_read_tokens": 500, "cache_write_tokens": 200, "reasoning_tokens": 30}
        server.queue(Reply(ANSWER, tokens=Usage(1_000, 80, **{kind: parts[kind] for kind in client.counts})))
        with tollgraph.agent("supervisor"), tollgraph.agent("triage"):
            result = await client.either(streamed, "Where is it?", "You are triage.", tools=True)

        assert billed(recording) == server.ledger.total()
        assert ANSWER in str(result)
        (call,) = calls_in(recording)
        expected = {
            names.PROVIDER: client.provider,
            names.REQUEST_MODEL: server.ledger[0].model,
            names.AGENT_NAME: "triage",
            names.CALLER: "supervisor",
            names.SYSTEM_CHARS: len("You are triage."),
            names.MESSAGES_CHARS: len("Where is it?"),
            names.TOOL_NAMES: ["look_up"],
            names.CALLED_TOOLS: [],
            names.REQUEST_STREAM: streamed or None,
        }
        assert {name: call.attributes.get(name) for name in expected} == expected
        assert call.attributes[names.TOOLS_CHARS] > len("look_up Finds an order.")
        assert (names.TIME_TO_FIRST_CHUNK in call.attributes) == streamed

    @both_ways
    @in_loop
    async def test_observers_get_the_prompt_and_the_answer(self, client, server, watcher, streamed):
        server.queue(Reply("Looking.", [ToolCall("look_up", {"order": "A17"})]))
        with tollgraph.request():
            await client.either(streamed, "Where is it?", "Be brief.", tools=True)
        assert [(p.system, p.messages) for p in watcher.prompts] == [
            ("Be brief.", [("user", "Where is it?")])
        ]
        assert [a.replace(" ", "") for a in watcher.answers] == ['Looking.{"order":"A17"}']

    @both_ways
    @in_loop
    async def test_the_tools_that_an_answer_calls_are_named(self, client, server, recording, streamed):
        server.queue(
            Reply('Its "name" is not a call. ' * 3, [ToolCall("look_up", {"name": "A17"})], chunks=6)
        )
        await client.either(streamed, tools=True)
        assert [call.attributes[names.CALLED_TOOLS] for call in calls_in(recording)] == [["look_up"]]

    @both_ways
    @in_loop
    async def test_a_limit_stops_the_request(self, client, server, recording, watcher, streamed):
        watcher.refuses = True
        with pytest.raises(Enforced):
            await client.either(streamed)
        assert (server.ledger, calls_in(recording)) == ([], [])

    @in_loop
    async def test_no_text_is_stored(self, client, server, recording):
        server.queue(
            *[Reply("ZEBRA", [ToolCall("look_up", {"order": "ZEBRA"})])] * 2, Reply("ZEBRA", status=400)
        )
        with pytest.raises(client.errors, match="ZEBRA"), tollgraph.request(), tollgraph.agent("triage"):
            for streamed in (False, True, False):
                await client.either(streamed, "ZEBRA", "ZEBRA", tools=True)
        assert len(calls_in(recording)) == 3
        assert b"ZEBRA" not in stored_bytes(recording)

    @in_loop
    async def test_running_counts_are_not_added_up(self, client, server, recording):
        read = 60 if "cache_read_tokens" in client.counts else 0
        server.queue(Reply(ANSWER, running_usage=True, tokens=Usage(100, 27, cache_read_tokens=read)))
        await client.stream()
        assert billed(recording) == Totals(
            calls=1, input_tokens=100, output_tokens=27, cache_read_tokens=read
        )

    @in_loop
    async def test_closing_twice_after_one_chunk_is_one_call(self, client, server, recording):
        server.queue(ENDLESS)
        reader = await client.open()
        await reader.next()
        assert calls_in(recording) == []
        await reader.close()
        await reader.close()
        if not client.closes_streams:
            del reader
            await collected_until(lambda: calls_in(recording))
        assert [call.failed for call in calls_in(recording)] == [False]

    @pytest.mark.parametrize("chunks_read", [0, 2])
    @in_loop
    async def test_a_dropped_stream_ends_when_it_was_last_read(self, client, server, recording, chunks_read):
        server.queue(ENDLESS)
        reader = await client.open()
        for _ in range(chunks_read):
            await reader.next()
        dropped_ns = time.time_ns()
        del reader
        if client.sends_when_read and not chunks_read:
            assert (server.ledger, calls_in(recording)) == ([], [])
            return
        await collected_until(lambda: calls_in(recording))
        (call,) = calls_in(recording)
        assert not call.failed
        assert call.end <= dropped_ns

    @in_loop
    async def test_a_dead_connection_raises_the_same_error(self, client, server, recording):
        async def error_type():
            server.queue(Reply(ANSWER, drop_after=2))
            with pytest.raises(Exception) as caught:
                await client.stream()
            return caught.type

        traced = await error_type()
        assert [call.failed for call in calls_in(recording)] == [True]
        tollgraph.uninstrument()
        assert await error_type() is traced

    @both_ways
    @in_loop
    async def test_cancelling_is_no_failure(self, client, server, recording, streamed):
        if not client.is_async:
            pytest.skip("only a task can be cancelled")
        server.queue(ENDLESS if streamed else Reply(delay=20))
        task = asyncio.create_task(client.either(streamed))
        await until(lambda: server.ledger)
        await asyncio.sleep(0.05)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert [call.failed for call in calls_in(recording)] == [False]

    @both_ways
    @in_loop
    async def test_hidden_retries_are_failed_attempts(self, client, server, recording, streamed):
        if not client.retries:
            pytest.skip("this client does not retry")
        server.queue(Reply(status=429), Reply(status=500))
        await client.either(streamed)
        assert billed(recording) == server.ledger.total()
        assert (billed(recording).calls, billed(recording).failed_attempts) == (1, 2)

    @both_ways
    @in_loop
    async def test_failing_every_try_is_no_call(self, client, server, recording, streamed):
        server.script = lambda _: Reply(status=429)
        with pytest.raises(client.errors):
            await client.either(streamed)
        assert billed(recording) == server.ledger.total() == Totals(failed_attempts=len(server.ledger))
        assert len(server.ledger) >= (3 if client.retries else 1)

    @both_ways
    @in_loop
    async def test_the_request_is_unchanged(self, client, server, streamed):
        await client.either(streamed, "Hello", "Be brief.", tools=True)
        tollgraph.uninstrument()
        await client.either(streamed, "Hello", "Be brief.", tools=True)
        assert server.ledger[0].prompt.body == server.ledger[1].prompt.body

    @in_loop
    async def test_missing_usage_is_unknown(self, client, server, recording):
        server.queue(Reply(ANSWER, usage=client.no_usage))
        assert ANSWER in str(copy.deepcopy(await client.ask()))
        assert [(call.failed, tokens_of(call)) for call in calls_in(recording)] == [(False, {})]

    @in_loop
    async def test_a_stream_belongs_to_the_agent_that_opened_it(self, client, recording):
        with tollgraph.agent("opener"):
            reader = await client.open()
        with tollgraph.agent("reader"):
            await reader.next()
            await client.ask()
            await reader.rest()
        owners = {
            c.attributes[names.AGENT_NAME]: names.REQUEST_STREAM in c.attributes for c in calls_in(recording)
        }
        assert owners == {"opener": True, "reader": False}


async def check_usage_shapes(shapes, ask, server, recording):
    for shape in shapes:
        server.queue(Reply(ANSWER, usage=shape["usage"]))
        await ask()
    assert shapes
    assert [tokens_of(call) for call in calls_in(recording)] == [shape["expected"] for shape in shapes]

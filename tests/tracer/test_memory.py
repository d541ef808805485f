"""Nothing grows with traffic. The transport has no sockets, to keep ten thousand calls affordable."""

import asyncio
import contextlib
import gc
import json
import os
import sys
import threading
import weakref

import httpx2
import openai
import pytest

import tollgraph
from tests.support.client_contract import collected_until
from tests.support.driving import in_loop
from tests.support.sdks import Chat
from tollgraph.instrumentations.clients import exchange
from tollgraph.tracer import provider

pytestmark = pytest.mark.usefixtures("recording", "quiet")
USAGE = {"prompt_tokens": 9, "completion_tokens": 1}
CHUNK = b'data: {"choices": [{"delta": {"content": "word "}}]}\n\n'
# A leak of one object for each call would be ten times this.
SLACK_BLOCKS = 900


def sdk_answering(respond, is_async=False):
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(transport=httpx2.MockTransport(respond))
    kind = openai.AsyncOpenAI if is_async else openai.OpenAI
    return kind(base_url="http://127.0.0.1/v1", api_key="none", http_client=http, max_retries=0)


def post(sdk, body, **options):
    """What `create` does, without its costly checks of types."""
    return sdk.post("/chat/completions", body={"model": "gpt-5", **body}, cast_to=object, **options)


def blocks_in_use():
    tollgraph.flush()
    gc.collect()
    return sys.getallocatedblocks()


def spans_written(recording, name):
    tollgraph.flush()
    return sum(file.read_bytes().count(f'"name":"{name}"'.encode()) for file in recording.store.glob("*/*"))


def test_ten_thousand_requests_leave_nothing_behind(recording, monkeypatch):
    # The encoder's cache is bounded, but takes thousands of calls to fill.
    monkeypatch.setattr("tollgraph.exporters.encoding._MAX_CACHED", 64)
    sdk = sdk_answering(lambda r: httpx2.Response(json.loads(r.content)["status"], json={"usage": USAGE}))

    def serve(count):
        for number in range(count):
            with contextlib.suppress(openai.APIError), tollgraph.request(), tollgraph.agent("triage"):
                post(sdk, {"status": 200 if number % 10 else 500})

    serve(1_000)
    warm = blocks_in_use()
    serve(9_000)
    assert blocks_in_use() - warm < SLACK_BLOCKS
    assert spans_written(recording, "chat gpt-5") == 10_000


@in_loop
async def test_prompts_and_answers_are_let_go(client):
    class Text(str):
        pass

    with tollgraph.request(), tollgraph.agent("triage"):
        prompt = Text("Hello")
        answer, reader = await client.ask(prompt), await client.open(prompt)
        await reader.rest()
        references = [weakref.ref(value) for value in (prompt, answer, reader.stream, reader.stream.response)]
        del prompt, answer, reader
        await collected_until(lambda: not any(reference() for reference in references))


@in_loop
async def test_ten_thousand_abandoned_or_cancelled_streams_all_end(recording):
    async def stalling():
        yield CHUNK
        reading.set()
        await asyncio.Event().wait()

    sdk = sdk_answering(lambda _: httpx2.Response(200, content=iter([CHUNK] * 2)))
    async_sdk = sdk_answering(lambda _: httpx2.Response(200, content=stalling()), is_async=True)

    async def read():
        async for _ in await post(async_sdk, {}, stream=True, stream_cls=openai.AsyncStream[object]):
            pass

    for number in range(9_000):
        stream = post(sdk, {}, stream=True, stream_cls=openai.Stream[object])
        if number % 2:
            next(stream)
    del stream
    for _ in range(1_000):
        reading, task = asyncio.Event(), asyncio.create_task(read())
        await reading.wait()
        task.cancel()
        await asyncio.wait([task])
    await collected_until(lambda: not exchange._streaming)
    assert spans_written(recording, "chat gpt-5") == 10_000


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts files through /proc")
def test_setting_up_for_each_request_adds_nothing(server, recording):
    def serve():
        tollgraph.instrument(store=recording.store)
        client = Chat(server.url, is_async=False)
        with client.sdk:
            client.send(stream=False)

    def resources():
        tollgraph.flush()
        threads = sum(thread.name.startswith("tollgraph") for thread in threading.enumerate())
        files = sum("store" in os.path.realpath(entry) for entry in os.scandir("/proc/self/fd"))
        return threads, files, len(provider._current()[0]._active_span_processor._span_processors)

    serve()
    before = resources()
    for _ in range(100):
        serve()
    assert all(now <= then for now, then in zip(resources(), before, strict=True))
    assert spans_written(recording, "chat gpt-5-mini") == 101


@pytest.mark.parametrize(("wants_text", "chunks"), [(False, 100_000), (True, 6_000)])
def test_no_chunk_is_kept(recording, monkeypatch, wants_text, chunks):
    monkeypatch.setattr(exchange, "_MAX_TEXT_CHARS", 1_000)
    last = b"data: %b\n\n" % json.dumps({"usage": USAGE}).encode()
    sdk = sdk_answering(lambda _: httpx2.Response(200, content=iter([*[CHUNK] * chunks, last])))
    with tollgraph.request() as request:
        request.wants_text = wants_text
        for number, _ in enumerate(post(sdk, {}, stream=True, stream_cls=openai.Stream[object])):
            if number == 1_000:
                warm = blocks_in_use()
            elif number == chunks:
                assert blocks_in_use() - warm < SLACK_BLOCKS
    assert number == chunks
    assert recording.spans("chat")[0].attributes["gen_ai.usage.input_tokens"] == 9

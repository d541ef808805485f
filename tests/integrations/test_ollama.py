# ruff: noqa: F401, F811
import inspect

import pytest

from tests.support.agreement import billed_both_ways
from tests.support.client_contract import ClientContract, both_ways, check_usage_shapes
from tests.support.driving import (
    CHAT_TOOLS,
    Driver,
    Reader,
    billed,
    calls_in,
    chat_messages,
    in_loop,
    settled,
)
from tests.support.fixtures import is_async, quiet, server, usage_shapes, watcher
from tollgraph.model import conventions as names

ollama = pytest.importorskip("ollama")
pytestmark = pytest.mark.usefixtures("recording")


class Ollama(Driver):
    model, provider, errors = "qwen3:0.6b", "ollama", ollama.ResponseError
    retries, counts, sends_when_read = False, (), True

    def connect(self, url):
        return (ollama.AsyncClient if self.is_async else ollama.Client)(url, verify=False)

    def send(self, text, system, tools, stream):
        return self.sdk.chat(self.model, chat_messages(text, system), tools=CHAT_TOOLS * tools, stream=stream)

    def text_in(self, part):
        return part.message.content


@pytest.fixture
def client(server, is_async):
    return Ollama(server.url, is_async)


class TestOllama(ClientContract):
    pass


@in_loop
async def test_a_stream_is_still_a_generator(client):
    assert (inspect.isasyncgen if client.is_async else inspect.isgenerator)((await client.open()).stream)


@in_loop
async def test_generate_and_embed(client, server, recording):
    await settled(client.sdk.generate(client.model, "Hello", system="Be brief."))
    await Reader(
        await settled(client.sdk.generate(client.model, "Hello", stream=True)), client.is_async
    ).rest()
    await settled(client.sdk.embed("all-minilm", ["one", "three"]))
    assert billed(recording) == server.ledger.total()
    assert [
        (c.attributes[names.OPERATION], c.attributes[names.MESSAGES_CHARS]) for c in calls_in(recording)
    ] == [
        ("text_completion", 5),
        ("text_completion", 5),
        ("embeddings", 8),
    ]


@in_loop
async def test_other_endpoints_are_no_calls(client, recording):
    with pytest.raises(client.errors):
        await settled(client.sdk.list())
    with pytest.raises(client.errors):
        await Reader(await settled(client.sdk.pull(client.model, stream=True)), client.is_async).rest()
    assert recording.spans() == []


@both_ways
@in_loop
async def test_real_usage_objects(client, server, recording, usage_shapes, streamed):
    await check_usage_shapes(usage_shapes("native-chat"), lambda: client.either(streamed), server, recording)


@in_loop
async def test_a_body_costs_the_same_live_and_imported(client, server, recording):
    answer = await client.ask()
    found = billed_both_ways(recording, answer.model_dump_json())
    assert (found["input_tokens"], found["cost_usd"]) == (server.ledger.total().input_tokens, None)

# ruff: noqa: F401, F811
import ssl

import pytest

from examples.model_server import Reply, ToolCall
from tests.support import changed_requests as changed
from tests.support.agreement import billed_both_ways
from tests.support.client_contract import ANSWER, ClientContract, both_ways, check_usage_shapes
from tests.support.driving import SCHEMA, TOOL, Driver, Reader, billed, calls_in, in_loop, settled, tokens_of
from tests.support.fixtures import is_async, quiet, server, usage_shapes, watcher
from tollgraph.model import conventions as names

genai = pytest.importorskip("google.genai")
httpx2 = pytest.importorskip("httpx2")
pytestmark = pytest.mark.usefixtures("recording")


class Gemini(Driver):
    model, provider, errors = "gemini-2.5-flash", "gcp.gemini", genai.errors.APIError
    counts = ("cache_read_tokens", "reasoning_tokens")
    sends_when_read = True
    closes_streams = property(lambda self: not self.is_async)  # its inner async generators stay open

    def connect(self, url, vertexai=False, on_aiohttp=False):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading certificates is slow
        options = {
            "base_url": url,
            "retry_options": {"attempts": 3, "initial_delay": 0.001, "jitter": 0.001},
            "client_args": {"verify": tls},
            "async_client_args": {"verify": tls, "ssl": tls},
            "httpx_async_client": None if on_aiohttp else httpx2.AsyncClient(verify=tls),
        }
        self._owner = genai.Client(api_key="none", vertexai=vertexai, http_options=options)
        return self._owner.aio if self.is_async else self._owner

    def send(self, text, system, tools, stream):
        declared = (
            [{"function_declarations": [TOOL | {"parameters_json_schema": SCHEMA}]}]
            if tools is True
            else tools
        )
        config = {"system_instruction": system, "tools": declared or None}
        config["automatic_function_calling"] = {"disable": not isinstance(tools, list)}
        method = self.sdk.models.generate_content_stream if stream else self.sdk.models.generate_content
        return method(model=self.model, contents=text, config=config)

    def text_in(self, chunk):
        return "".join(part.text or "" for part in chunk.parts or ())


@pytest.fixture
def client(server, is_async):
    return Gemini(server.url, is_async)


class TestGemini(ClientContract):
    pass


@both_ways
@in_loop
async def test_every_round_of_automatic_function_calling_is_a_call(client, server, recording, streamed):
    def look_up(order: str) -> str:
        return "shipped"

    server.queue(Reply(tool_calls=[ToolCall("look_up", {"order": "A17"})]))
    await client.either(streamed, tools=[look_up])
    assert billed(recording) == server.ledger.total()
    sizes = [call.attributes[names.MESSAGES_CHARS] for call in calls_in(recording)]
    assert sizes == [len("Hello"), len('Hello{"order":"A17"}{"result":"shipped"}')]


@both_ways
@in_loop
async def test_aiohttp_counts_the_same(server, recording, streamed):
    client = Gemini(server.url, is_async=True)
    client.sdk = client.connect(server.url, on_aiohttp=True)
    await client.either(streamed)
    await client.sdk.aclose()
    assert "httpx" not in server.ledger[0].headers["user-agent"]
    assert billed(recording) == server.ledger.total()


@in_loop
async def test_vertex_ai_is_named(client, server, recording):
    client.sdk = client.connect(server.url, vertexai=True)
    await client.ask()
    assert billed(recording) == server.ledger.total()
    assert calls_in(recording)[0].attributes[names.PROVIDER] == "gcp.vertex_ai"


def test_an_embedding_is_a_call(recording):
    answer = {"embeddings": [{"values": [0.5]}], "usageMetadata": {"promptTokenCount": 3}}
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json=answer)))
    client = genai.Client(api_key="none", http_options={"base_url": "http://127.0.0.1", "httpx_client": http})
    client.models.embed_content(model="gemini-embedding-001", contents="Hello")
    (call,) = calls_in(recording)
    assert (call.name, call.attributes[names.MESSAGES_CHARS]) == ("embeddings gemini-embedding-001", 5)
    assert tokens_of(call) == {"input_tokens": 3, "output_tokens": 0, "cache_read_tokens": 0}


@both_ways
@in_loop
async def test_real_usage_objects(client, server, recording, usage_shapes, streamed):
    # Gemini leaves out a count that is 0, so no cache count means that nothing was read from cache.
    shapes = [
        shape | {"expected": {"cache_read_tokens": 0} | shape["expected"]}
        for shape in usage_shapes("generate_content")
    ]
    await check_usage_shapes(shapes, lambda: client.either(streamed), server, recording)


@in_loop
async def test_a_body_costs_the_same_live_and_imported(client, server, recording):
    audio = [{"modality": "AUDIO", "tokenCount": 400}]
    usage = {"promptTokenCount": 1_000, "candidatesTokenCount": 60, "thoughtsTokenCount": 40}
    server.queue(Reply(ANSWER, usage=usage | {"promptTokensDetails": audio}))
    answer = await client.ask()
    found = billed_both_ways(recording, answer.model_dump_json())
    assert (found["output_tokens"], found["rare_units"]) == (100, {"input_audio": 400})
    assert found["cost_usd"] > 0


class TestChanges(changed.ChangeContract):
    @pytest.fixture
    def sender(self, client):
        def call(arguments, streamed):
            models = client.sdk.models
            return (models.generate_content_stream if streamed else models.generate_content)(**arguments)

        return changed.Sender(
            "gemini", ("gemini-2.5-pro", client.model), changed.gemini, call, client.is_async
        )

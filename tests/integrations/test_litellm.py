# ruff: noqa: F401, F811

import json
import re
from urllib.parse import quote

import pytest

import tollgraph
from examples.model_server import Reply, Usage
from examples.model_server.wire import Response
from tests.support import changed_requests as changed
from tests.support.client_contract import ANSWER, ENDLESS, both_ways, collected_until, until
from tests.support.driving import (
    CHAT_TOOLS,
    Driver,
    Reader,
    billed,
    calls_in,
    chat_messages,
    in_loop,
    reported,
    settled,
    stored_bytes,
    tokens_of,
)
from tests.support.fixtures import is_async, server, watcher
from tollgraph.model import conventions as names
from tollgraph.model.changes import Changes
from tollgraph.rewrites.plan import Plan
from tollgraph.tracer.guard import Enforced

litellm = pytest.importorskip("litellm")
pytestmark = pytest.mark.usefixtures("recording")
AWS = {"aws_access_key_id": "none", "aws_secret_access_key": "none", "aws_region_name": "us-east-1"}
CLAUDE_ON_AWS = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
# LiteLLM's name for a route → (provider, model, path, the cache reads that its format can report)
ROUTES = {
    "openai": ("openai", "gpt-4.1-mini", "/v1", 500),
    "anthropic": ("anthropic", "claude-haiku-4-5", "", 500),
    "gemini": ("gcp.gemini", "gemini-2.5-flash", "/v1beta", 500),
    "bedrock": ("aws.bedrock", CLAUDE_ON_AWS, "", 500),
    "bedrock/invoke": ("aws.bedrock", CLAUDE_ON_AWS, "", 500),
    "ollama_chat": ("ollama", "qwen3:0.6b", "", 0),
    "deepseek": ("deepseek", "deepseek-chat", "/v1", 500),
}


class LiteLLM(Driver):
    def __init__(self, route, url, is_async):
        self.provider, self.model, path, self.cache_reads = ROUTES[route]
        self.is_async = is_async
        self.options = {"model": f"{route}/{self.model}", "api_base": url + path}
        self.options |= AWS if route.startswith("bedrock") else {"api_key": "none"}

    def send(self, text, system, tools, stream):
        options = self.options | ({"stream_options": {"include_usage": True}} if stream else {})
        complete = litellm.acompletion if self.is_async else litellm.completion
        offered = {"tools": CHAT_TOOLS} if tools else {}
        return complete(messages=chat_messages(text, system), stream=stream, **offered, **options)

    def text_in(self, chunk):
        return chunk.choices and chunk.choices[0].delta.content


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(litellm, "telemetry", False, raising=False)
    monkeypatch.setattr(litellm, "disable_hf_tokenizer_download", True)
    monkeypatch.setattr(litellm, "suppress_debug_info", True)


@pytest.fixture(params=ROUTES)
def client(request, server, is_async):
    return LiteLLM(request.param, server.url, is_async)


@pytest.fixture(params=["openai", "anthropic"])
def main_client(request, server, is_async):
    """One route that goes through the openai SDK, and one that does not."""
    return LiteLLM(request.param, server.url, is_async)


@both_ways
@in_loop
async def test_a_call_counts_once_and_equals_the_ledger(client, server, recording, streamed):
    server.queue(Reply(ANSWER, tokens=Usage(1_000, 80, client.cache_reads)))
    with tollgraph.agent("triage"):
        assert ANSWER in str(await client.either(streamed, "Where is it?", "You are triage.", tools=True))
    await collected_until(lambda: calls_in(recording))
    assert billed(recording) == server.ledger.total()
    expected = {
        names.PROVIDER: client.provider,
        names.REQUEST_MODEL: client.model,
        names.AGENT_NAME: "triage",
        names.SYSTEM_CHARS: len("You are triage."),
        names.MESSAGES_CHARS: len("Where is it?"),
        names.TOOL_NAMES: ["look_up"],
    }
    (call,) = calls_in(recording)
    assert {name: call.attributes.get(name) for name in expected} == expected


@both_ways
@in_loop
async def test_a_limit_stops_the_request(client, server, watcher, streamed):
    watcher.refuses = True
    with pytest.raises(Enforced):
        await client.either(streamed)
    assert server.ledger == []


@in_loop
async def test_a_stream_belongs_to_the_agent_that_opened_it(client, recording):
    with tollgraph.agent("opener"):
        reader = await client.open()
    with tollgraph.agent("reader"):
        await reader.rest()
    assert [call.attributes[names.AGENT_NAME] for call in calls_in(recording)] == ["opener"]


@in_loop
async def test_litellms_estimate_is_not_taken_for_usage(server, recording, is_async):
    server.queue(Reply(ANSWER, usage=None))
    chunks = await (await LiteLLM("deepseek", server.url, is_async).open()).rest()
    assert chunks[-1].usage.prompt_tokens > 0
    assert [tokens_of(call) for call in calls_in(recording)] == [{}]


@in_loop
async def test_closing_early_is_one_call(main_client, server, recording):
    server.queue(ENDLESS)
    reader = await main_client.open()
    await reader.next()
    await reader.close()
    del reader
    await collected_until(lambda: calls_in(recording))
    assert [call.failed for call in calls_in(recording)] == [False]


@in_loop
async def test_a_dead_connection_is_a_failed_attempt(main_client, server, recording):
    server.queue(Reply(ANSWER, drop_after=3))
    with pytest.raises(litellm.exceptions.MidStreamFallbackError):
        await main_client.stream()
    assert [call.failed for call in calls_in(recording)] == [True]


@in_loop
async def test_retries_at_any_level_are_failed_attempts(main_client, server, recording):
    server.queue(Reply(status=429), Reply(status=500))
    main_client.options["num_retries"] = 2
    await main_client.ask()
    assert billed(recording) == server.ledger.total()
    assert (billed(recording).calls, billed(recording).failed_attempts) == (1, 2)


@in_loop
async def test_failing_every_try_is_no_call_and_stores_no_text(main_client, server, recording):
    server.script = lambda _: Reply("ZEBRA", status=429)
    with pytest.raises(litellm.RateLimitError, match="ZEBRA"):
        await main_client.ask("ZEBRA")
    assert billed(recording) == server.ledger.total()
    assert b"ZEBRA" not in stored_bytes(recording)


@both_ways
@in_loop
async def test_a_cached_answer_adds_no_cost(main_client, server, recording, monkeypatch, streamed):
    monkeypatch.setattr(litellm, "cache", litellm.Cache(type="local"))
    await main_client.either(streamed)
    await until(lambda: litellm.cache.cache.cache_dict)
    assert ANSWER in str(await main_client.either(streamed))
    assert len(server.ledger) == 1
    assert billed(recording) == server.ledger.total()


@in_loop
async def test_responses_and_embeddings(server, recording, is_async):
    where = {"api_base": server.url + "/v1", "api_key": "none"}
    respond = litellm.aresponses if is_async else litellm.responses
    embed = litellm.aembedding if is_async else litellm.embedding
    await settled(respond(model="openai/gpt-5", input="Hello", **where))
    await Reader(
        await settled(respond(model="openai/gpt-5", input="Hi", stream=True, **where)), is_async
    ).rest()
    await settled(embed(model="openai/text-embedding-3-small", input=["Hello"], **where))
    await collected_until(lambda: len(calls_in(recording)) == 3)
    assert reported(recording.report()) == server.ledger.total()


def test_a_format_that_we_cannot_read_is_a_call_without_usage(server, recording, monkeypatch):
    answer = {"text": ANSWER, "meta": {"billed_units": {"input_tokens": 5, "output_tokens": 7}}}
    monkeypatch.setattr(server, "respond", lambda _: (Response(answer), Reply()))
    where = {"api_base": server.url + "/v1/chat", "api_key": "none"}
    litellm.completion("cohere_chat/v1/command-r", chat_messages("Hello"), **where)
    assert [(call.name, tokens_of(call)) for call in calls_in(recording)] == [("chat v1/command-r", {})]


class TestChanges(changed.ChangeContract):
    # Route → the format that arrives, and a dearer model.
    DEARER = {  # noqa: RUF012
        "openai": ("chat", "gpt-4.1"),
        "anthropic": ("messages", "claude-sonnet-4-5"),
        "gemini": ("gemini", "gemini-2.5-pro"),
        "bedrock": ("converse", "us.anthropic.claude-opus-4-6-v1"),
    }

    @pytest.fixture(params=DEARER)
    def sender(self, request, server):
        is_async = request.param in ("anthropic", "bedrock")  # Two of the routes share each way of sending.
        client, (wire, dearer) = LiteLLM(request.param, server.url, is_async), self.DEARER[request.param]

        def call(arguments, streamed):
            usage = {"stream_options": {"include_usage": True}} if streamed else {}
            options = client.options | arguments | {"model": f"{request.param}/{arguments['model']}"}
            complete = litellm.acompletion if is_async else litellm.completion
            return complete(**options, **usage, stream=streamed)

        return changed.Sender(wire, (dearer, client.model), changed.chat, call, is_async)


def test_a_changed_request_to_bedrock_has_a_valid_signature(server, monkeypatch):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    client, respond, paths = LiteLLM("bedrock", server.url, False), server.respond, []
    monkeypatch.setattr(server, "respond", lambda request: paths.append(request.path) or respond(request))
    with changed.under(Plan(Changes(move={"logs": "us.amazon.nova-lite-v1:0"}, effort={"logs": "low"}))):
        client.send("Hello", None, False, stream=False)

    (attempt,) = server.ledger
    assert paths == ["/model/us.amazon.nova-lite-v1:0/converse"]
    signed_names, signature = re.search(
        r"Headers=(.*), Signature=(.*)", attempt.headers["authorization"]
    ).groups()
    headers = {name: attempt.headers[name] for name in signed_names.split(";")}
    arrived = AWSRequest("POST", server.url + quote(paths[0]), headers, json.dumps(attempt.prompt.body))
    arrived.context["timestamp"] = headers["x-amz-date"]
    aws = SigV4Auth(Credentials("none", "none"), "bedrock", "us-east-1")
    assert signature == aws.signature(aws.string_to_sign(arrived, aws.canonical_request(arrived)), arrived)

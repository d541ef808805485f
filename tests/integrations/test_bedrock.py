# ruff: noqa: F401, F811
import functools
import json

import pytest

from examples.model_server import Reply, Usage
from tests.support import changed_requests as changed
from tests.support.agreement import billed_both_ways
from tests.support.client_contract import ANSWER, ClientContract, both_ways, check_usage_shapes
from tests.support.driving import SCHEMA, TOOL, Driver, billed, calls_in, chat_messages, in_loop
from tests.support.fixtures import is_async, quiet, server, usage_shapes, watcher
from tests.support.sdks import Messages
from tollgraph.model import conventions as names

boto3 = pytest.importorskip("boto3")
botocore = pytest.importorskip("botocore")
pytestmark = pytest.mark.usefixtures("recording")
MODEL = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
CACHED = Reply(ANSWER, tokens=Usage(1_000, 80, cache_read_tokens=500, cache_write_tokens=200))


@functools.cache
def session():
    return boto3.Session(aws_access_key_id="none", aws_secret_access_key="none", region_name="us-east-1")


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.RetryPolicy.compute_retry_delay", lambda *_: 0)


class Converse(Driver):
    model, provider, errors = MODEL, "aws.bedrock", botocore.exceptions.ClientError
    counts = ("cache_read_tokens", "cache_write_tokens")

    def connect(self, url):
        config = botocore.config.Config(retries={"mode": "standard", "total_max_attempts": 3})
        return session().client("bedrock-runtime", endpoint_url=url, config=config)

    def send(self, text, system, tools, stream):
        request = {"modelId": self.model, "messages": [{"role": "user", "content": [{"text": text}]}]}
        if system:
            request["system"] = [{"text": system}]
        if tools:
            request["toolConfig"] = {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]}
        return self.sdk.converse_stream(**request)["stream"] if stream else self.sdk.converse(**request)

    def text_in(self, event):
        return event.get("contentBlockDelta", {}).get("delta", {}).get("text")


@pytest.fixture
def client(server):
    return Converse(server.url, is_async=False)


class TestConverse(ClientContract):
    pass


@in_loop
async def test_a_stream_passes_for_botocores(client):
    assert isinstance((await client.open()).stream, botocore.eventstream.EventStream)


@both_ways
def test_invoke_model_leaves_the_body_to_the_app(client, server, recording, streamed):
    server.queue(CACHED)
    request = {"modelId": MODEL, "body": json.dumps({"max_tokens": 9, "messages": chat_messages("Hello")})}
    if streamed:
        events = client.sdk.invoke_model_with_response_stream(**request)["body"]
        assert b"answer" in b"".join(event["chunk"]["bytes"] for event in events)
    else:
        assert ANSWER.encode() in client.sdk.invoke_model(**request)["body"].read()
    assert billed(recording) == server.ledger.total()
    assert calls_in(recording)[0].attributes[names.MESSAGES_CHARS] == 5


@both_ways
@in_loop
async def test_anthropics_bedrock_client(server, recording, is_async, streamed):
    server.queue(Reply(status=429), CACHED)
    client = Messages(server.url, is_async)
    kind = getattr(client.package, "Async" * is_async + "AnthropicBedrock")
    keys = {"aws_access_key": "none", "aws_secret_key": "none", "aws_region": "us-east-1"}
    client.model, client.sdk = MODEL, kind(base_url=server.url, http_client=client.sdk._client, **keys)
    assert ANSWER in str(await client.either(streamed))
    assert billed(recording) == server.ledger.total()
    found = calls_in(recording)[0].attributes
    assert (found[names.PROVIDER], found[names.REQUEST_MODEL]) == ("aws.bedrock", MODEL)


@both_ways
@in_loop
async def test_an_arn_a_tier_and_long_lived_cache_writes(client, server, recording, streamed):
    details = [{"ttl": "1h", "inputTokens": 30}, {"ttl": "5m", "inputTokens": 20}]
    usage = {"inputTokens": 1, "outputTokens": 2, "cacheWriteInputTokens": 50, "cacheDetails": details}
    server.queue(Reply(ANSWER, usage=usage, extra={"serviceTier": {"type": "flex"}}))
    client.model = f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/{MODEL}"
    await client.either(streamed)
    expected = {names.REQUEST_MODEL: MODEL, names.SERVICE_TIER: "flex", names.CACHE_WRITE_1H_TOKENS: 30}
    assert expected.items() <= calls_in(recording)[0].attributes.items()


def test_other_operations_are_no_calls(client, recording):
    with pytest.raises(client.errors):
        client.sdk.list_async_invokes()
    assert recording.spans() == []


@both_ways
@in_loop
async def test_real_usage_objects(client, server, recording, usage_shapes, streamed):
    await check_usage_shapes(usage_shapes("converse"), lambda: client.either(streamed), server, recording)


@in_loop
async def test_a_body_costs_the_same_live_and_imported(client, server, recording):
    server.queue(CACHED)
    answer = await client.ask()
    found = billed_both_ways(recording, json.dumps(answer))
    assert (found["input_tokens"], found["cache_read_tokens"], found["cost_usd"] > 0) == (1_000, 500, True)


class TestChanges(changed.ChangeContract):
    @pytest.fixture(params=["converse", "messages"])
    def sender(self, request, client):
        def converse(arguments, streamed):
            return (
                client.sdk.converse_stream(**arguments)["stream"]
                if streamed
                else client.sdk.converse(**arguments)
            )

        def invoke(arguments, streamed):
            body = {key: value for key, value in arguments.items() if key != "model"}
            send = client.sdk.invoke_model_with_response_stream if streamed else client.sdk.invoke_model
            text = json.dumps(body | {"anthropic_version": "bedrock-2023-05-31"})
            return send(modelId=arguments["model"], body=text)["body"]

        ways = (changed.converse, converse) if request.param == "converse" else (changed.messages, invoke)
        return changed.Sender(request.param, ("us.anthropic.claude-opus-4-6-v1", MODEL), *ways)

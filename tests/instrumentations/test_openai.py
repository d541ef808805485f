import httpx2
import openai
import pytest

import tollgraph
from examples.model_server import Reply
from tests.support.client_contract import ANSWER, both_ways, check_usage_shapes
from tests.support.driving import (
    Reader,
    billed,
    calls_in,
    chat_messages,
    in_loop,
    reported,
    settled,
    tokens_of,
)
from tests.support.sdks import Chat, Responses
from tollgraph.model import conventions as names

pytestmark = pytest.mark.usefixtures("recording", "quiet")
HELLO = chat_messages("Hello")


class ToLoopback(httpx2.HTTPTransport):
    """Whatever host the client names, the request goes to the test's server."""

    def __init__(self, server):
        super().__init__(verify=False)
        self._url = httpx2.URL(server.url)

    def handle_request(self, request):
        request.url = request.url.copy_with(scheme="http", host=self._url.host, port=self._url.port)
        return super().handle_request(request)


def client_for(base_url, server):
    http = httpx2.Client(transport=ToLoopback(server), trust_env=False)
    return openai.OpenAI(base_url=base_url, api_key="none", http_client=http)


async def chunks_of(chat, **options):
    stream = await settled(chat.resource.create(model=chat.model, messages=HELLO, stream=True, **options))
    return await Reader(stream, chat.is_async).rest()


@in_loop
async def test_an_unknown_server_is_not_asked_for_usage(chat, server, recording):
    assert all(chunk.choices[0] for chunk in await chunks_of(chat))
    assert "stream_options" not in server.ledger[0].prompt.body
    assert [tokens_of(call) for call in calls_in(recording)] == [{}]


@in_loop
async def test_usage_that_we_asked_for_is_hidden(chat, server, recording, monkeypatch):
    monkeypatch.setenv("TOLLGRAPH_STREAM_USAGE", "true")
    server.script = lambda _: Reply(ANSWER, extra={"id": "same", "created": 1})
    traced = await chunks_of(chat)
    assert billed(recording) == server.ledger.total()
    tollgraph.uninstrument()
    assert [chunk.to_dict() for chunk in traced] == [chunk.to_dict() for chunk in await chunks_of(chat)]


@pytest.mark.parametrize(("choice", "asks"), [("", True), ("false", False)])
def test_openai_itself_is_asked_for_usage(server, recording, monkeypatch, choice, asks):
    monkeypatch.setenv("TOLLGRAPH_STREAM_USAGE", choice)
    client = client_for("https://api.openai.com/v1", server)
    assert all(
        c.choices[0] for c in client.chat.completions.create(model="gpt-5", messages=HELLO, stream=True)
    )
    assert billed(recording).input_tokens == server.ledger[0].input_tokens * asks


@in_loop
async def test_a_raw_stream_is_never_asked_for_usage(chat, monkeypatch):
    monkeypatch.setenv("TOLLGRAPH_STREAM_USAGE", "true")
    raw = await settled(chat.resource.with_raw_response.create(model=chat.model, messages=HELLO, stream=True))
    assert all(chunk.choices[0] for chunk in await Reader(raw.parse(), chat.is_async).rest())


@pytest.mark.parametrize("in_extra_body", [False, True])
@pytest.mark.parametrize("include", [False, True])
@in_loop
async def test_the_apps_choice_stands(chat, server, monkeypatch, include, in_extra_body):
    monkeypatch.setenv("TOLLGRAPH_STREAM_USAGE", "true")
    given = {"stream_options": {"include_usage": include}}
    chunks = await chunks_of(chat, **({"extra_body": given} if in_extra_body else given))
    assert (
        given["stream_options"]
        == server.ledger[0].prompt.body["stream_options"]
        == {"include_usage": include}
    )
    assert (chunks[-1].usage is not None) == include


@in_loop
async def test_a_server_that_rejects_the_option_works(chat, server):
    server.reject_stream_options = True
    assert await chunks_of(chat)
    assert [attempt.status for attempt in server.ledger] == [200]


@pytest.mark.parametrize("polls_inside", [True, False], ids=["same request", "later"])
@in_loop
async def test_a_background_response_is_billed_once(server, recording, is_async, polls_inside):
    responses = Responses(server.url, is_async).resource
    server.queue(Reply(ANSWER, pending_polls=2))

    async def poll():
        found = [await settled(responses.retrieve(started.id)) for _ in range(5)]
        assert [response.status for response in found] == ["in_progress"] * 2 + ["completed"] * 3

    with tollgraph.request(), tollgraph.agent("research"):
        started = await settled(responses.create(model="gpt-5", input="Hello", background=True))
        if polls_inside:
            await poll()
    if not polls_inside:
        await poll()
    report = recording.report()
    assert reported(report) == server.ledger.total()
    assert [(agent.name, agent.calls) for agent in report.agents if agent.calls] == [("research", 1)]
    assert report.totals.calls_without_usage == 0


@in_loop
async def test_embeddings(chat, server, recording):
    await settled(chat.sdk.embeddings.create(model="text-embedding-3-small", input=["one", "three"]))
    assert billed(recording) == server.ledger.total()
    (call,) = calls_in(recording)
    assert (call.name, call.attributes[names.MESSAGES_CHARS]) == ("embeddings text-embedding-3-small", 8)


def test_other_endpoints_are_no_calls(server, recording):
    sdk = Chat(server.url, False).sdk
    for request in (sdk.models.list, lambda: sdk.responses.retrieve("resp_unknown")):
        with pytest.raises(openai.NotFoundError):
            request()
    assert recording.spans() == []


@pytest.mark.parametrize(
    ("base_url", "model", "provider"),
    [
        ("https://api.openai.com/v1", "ft:mine", "openai"),
        ("https://api.groq.com/openai/v1", "openai/gpt-oss-120b", "groq"),
        ("https://openrouter.ai/api/v1", "gpt-5", "openrouter"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-2.5-pro", "gcp.gemini"),
        ("https://shop.openai.azure.com/openai/v1", "gpt-5", "azure.ai.openai"),
        ("https://bedrock-runtime.us-west-2.amazonaws.com/openai/v1", "openai.gpt-oss-20b", "aws.bedrock"),
        ("http://localhost:11434/v1", "deepseek-r1:8b", "ollama"),
        ("https://gateway.example/v1", "gpt-5", "openai"),
        ("https://gateway.example/v1", "gpt-oss-120b", None),
        ("https://notopenai.com/v1", "llama-4", None),
    ],
)
def test_the_provider_is_whoever_bills(server, recording, base_url, model, provider):
    client_for(base_url, server).chat.completions.create(model=model, messages=HELLO)
    assert [call.attributes.get(names.PROVIDER) for call in calls_in(recording)] == [provider]


@in_loop
async def test_azure_names_the_model_behind_a_deployment(server, recording, is_async):
    server.queue(Reply(status=429), Reply(ANSWER, model="gpt-5-2025-08-07"))
    kind = openai.AsyncAzureOpenAI if is_async else openai.AzureOpenAI
    http = Chat(server.url, is_async).sdk._client
    azure = kind(azure_endpoint=server.url, api_key="none", api_version="2025-04-01", http_client=http)
    await settled(azure.chat.completions.create(model="production", messages=HELLO))
    assert billed(recording) == server.ledger.total()
    found = calls_in(recording)[0].attributes
    assert (found[names.PROVIDER], found[names.RESPONSE_MODEL]) == ("azure.ai.openai", "gpt-5-2025-08-07")


@both_ways
@in_loop
async def test_service_tier_audio_and_cost(chat, server, recording, streamed):
    usage = {
        "prompt_tokens": 50,
        "completion_tokens": 20,
        "prompt_tokens_details": {"audio_tokens": 40},
        "completion_tokens_details": {"audio_tokens": 15},
        "cost": 0.25,
        "is_byok": True,
        "cost_details": {"upstream_inference_cost": 0.5},
    }
    server.queue(Reply(ANSWER, usage=usage, extra={"service_tier": "flex"}))
    await chat.either(streamed)
    expected = {names.SERVICE_TIER: "flex", names.INPUT_AUDIO_TOKENS: 40, names.OUTPUT_AUDIO_TOKENS: 15}
    assert (expected | {names.COST: 0.75}).items() <= calls_in(recording)[0].attributes.items()


@both_ways
@in_loop
async def test_web_searches(server, recording, streamed):
    kinds = ["search", "open_page", "search"]
    output = [{"type": "web_search_call", "id": "ws", "action": {"type": kind}} for kind in kinds]
    server.queue(Reply(ANSWER, extra={"output": output}))
    await Responses(server.url, False).either(streamed)
    assert calls_in(recording)[0].attributes[names.WEB_SEARCHES] == 2


def test_a_prompt_that_the_provider_completes_has_no_message_size(server, recording):
    responses = Responses(server.url, False).resource
    first = responses.create(model="gpt-5", input="Hello")
    responses.create(model="gpt-5", input="Again", previous_response_id=first.id)
    assert [call.attributes.get(names.MESSAGES_CHARS) for call in calls_in(recording)] == [5, None]


@both_ways
@pytest.mark.parametrize(("kind", "api"), [(Chat, "chat"), (Responses, "responses")])
@in_loop
async def test_real_usage_objects(kind, api, server, recording, usage_shapes, streamed):
    client = kind(server.url, False)
    await check_usage_shapes(usage_shapes(api), lambda: client.either(streamed), server, recording)

"""The many ways in which an app can take an answer from the openai and anthropic SDKs."""

import copy
import gzip
import json
import pickle

import httpx2
import pydantic
import pytest

import tollgraph
from examples.model_server import Reply
from tests.support.client_contract import ANSWER, ENDLESS, both_ways
from tests.support.driving import Reader, billed, calls_in, chat_messages, in_loop, settled, tokens_of
from tests.support.sdks import Chat, Messages, Responses
from tollgraph.model import conventions as names

pytestmark = pytest.mark.usefixtures("recording", "quiet")


async def within(manager, use):
    if hasattr(manager, "__aenter__"):
        async with manager as value:
            return await use(value)
    with manager as value:
        return await use(value)


async def text_from(client, parsed, streamed):
    if not streamed:
        return parsed.model_dump_json()
    return "".join(client.text_in(chunk) or "" for chunk in await Reader(parsed, client.is_async).rest())


def helper_stream(client):
    return client.resource.stream(model=client.model, **client.arguments("Hello", None, False, True))


@both_ways
@in_loop
async def test_raw_response(client, server, recording, streamed):
    raw = await settled(client.send(stream=streamed, via="with_raw_response"))
    assert raw.headers["x-request-id"] == f"req_{server.ledger[0].response_id}"
    assert ANSWER in await text_from(client, await settled(raw.parse()), streamed)
    assert billed(recording) == server.ledger.total()


@both_ways
@in_loop
async def test_streaming_response(client, server, recording, streamed):
    async def use(raw):
        assert not raw.http_response.is_stream_consumed
        assert "x-request-id" in raw.headers
        return await text_from(client, await settled(raw.parse()), streamed)

    assert ANSWER in await within(client.send(stream=streamed, via="with_streaming_response"), use)
    assert billed(recording) == server.ledger.total()


@both_ways
@in_loop
async def test_a_body_read_as_lines_is_counted(client, server, recording, streamed):
    manager = client.send(stream=streamed, via="with_streaming_response")
    lines = await within(manager, lambda raw: Reader(raw.iter_lines(), client.is_async).rest())
    assert "This is" in "".join(lines)
    assert billed(recording) == server.ledger.total()


@in_loop
async def test_an_unread_body_is_a_call_without_usage(client, recording):
    await within(client.send(stream=False, via="with_streaming_response"), settled)
    assert [(call.failed, tokens_of(call)) for call in calls_in(recording)] == [(False, {})]


@in_loop
async def test_a_stream_is_the_sdks_own(client, server, recording):
    stream = await settled(client.send(stream=True))
    assert type(stream) is (client.package.AsyncStream if client.is_async else client.package.Stream)
    assert stream.response.status_code == 200
    assert (await anext(stream) if client.is_async else next(stream)) is not None
    assert await text_from(client, stream, streamed=True) == ANSWER
    assert stream.response.is_closed
    assert billed(recording) == server.ledger.total()


@in_loop
async def test_text_stream(messages, server, recording):
    pieces = await within(helper_stream(messages), lambda s: Reader(s.text_stream, messages.is_async).rest())
    assert "".join(pieces) == ANSWER
    assert billed(recording) == server.ledger.total()


@pytest.mark.parametrize("helper", [False, True])
@in_loop
async def test_leaving_the_block_ends_the_call_and_frees_the_connection(client, server, recording, helper):
    async def read_one(stream):
        await Reader(stream, client.is_async).next()
        return stream

    server.queue(ENDLESS)
    kept = await within(
        helper_stream(client) if helper else await settled(client.send(stream=True)), read_one
    )
    assert [call.failed for call in calls_in(recording)] == [False]
    assert (kept._raw_stream if helper else kept).response.is_closed
    assert [c for c in client.sdk._client._transport._pool.connections if not c.is_idle()] == []


@in_loop
async def test_usage_seen_before_the_connection_died_is_kept(messages, server, recording):
    server.queue(Reply(ANSWER, drop_after=3))
    with pytest.raises(messages.errors):
        await messages.stream()
    (call,) = calls_in(recording)
    assert call.failed
    assert call.attributes[names.INPUT_TOKENS] == server.ledger[0].input_tokens


@in_loop
async def test_responses_copy_and_dump_as_before(client, server):
    server.script = lambda _: Reply(ANSWER, extra={"id": "same", "created": 1, "created_at": 1, "output": []})
    traced = await client.ask()
    tollgraph.uninstrument()
    plain = await client.ask()
    for answer in (traced, copy.deepcopy(traced), pickle.loads(pickle.dumps(traced))):
        assert type(answer) is type(plain)
        assert answer.to_dict() == plain.to_dict()
        assert vars(answer).keys() == vars(plain).keys()


@pytest.mark.parametrize("kind", [Chat, Messages])
@in_loop
async def test_messages_from_a_generator_are_all_sent(kind, server, is_async):
    client = kind(server.url, is_async)
    turns = chat_messages("One") + chat_messages("Two")
    await settled(client.resource.create(model=client.model, max_tokens=9, messages=(turn for turn in turns)))
    assert server.ledger[0].prompt.body["messages"] == turns


@both_ways
@pytest.mark.parametrize("odd", [{"choices": None}, {"choices": [7], "usage": "n/a", "id": 5, "model": []}])
@in_loop
async def test_odd_answers_raise_nothing(chat, server, recording, streamed, odd):
    server.queue(Reply(ANSWER, extra=odd))
    await ((await chat.open()).rest() if streamed else chat.ask())
    assert [call.failed for call in calls_in(recording)] == [False]


class Verdict(pydantic.BaseModel):
    approved: bool


@pytest.mark.parametrize(
    "reply", [Reply('{"appro', finish_reason="length"), Reply('{"approved": "perhaps"}')]
)
@in_loop
async def test_an_answer_that_does_not_parse_is_billed_once(client, server, recording, reply):
    argument = {Chat: "response_format", Responses: "text_format", Messages: "output_format"}[type(client)]

    async def outcome():
        server.queue(reply)
        arguments = client.arguments("Hello", None, False, False) | {argument: Verdict}
        try:
            return type(await settled(client.resource.parse(model=client.model, **arguments)))
        except Exception as error:
            return type(error)

    traced = await outcome()
    assert billed(recording) == server.ledger.total()
    tollgraph.uninstrument()
    assert await outcome() is traced


def serving(kind, is_async, pieces, headers):
    """A client whose every answer is these exact bytes."""

    async def later():
        for piece in pieces:
            yield piece

    def respond(_):
        content = later() if is_async else iter(pieces)
        return httpx2.Response(200, headers={"content-type": "text/event-stream", **headers}, content=content)

    client = kind("http://127.0.0.1", is_async)
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(transport=httpx2.MockTransport(respond))
    client.sdk = client.connect("http://127.0.0.1", http_client=http)
    return client


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("size", [1, 7, 10_000])
@in_loop
async def test_usage_is_found_however_the_bytes_are_cut(is_async, recording, size, compressed):
    events = [
        {"choices": [{"delta": {"content": 'é "error" _tokens'}}]},
        {"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 5}},
    ]
    body = "".join(f": ping\r\ndata:{json.dumps(e, ensure_ascii=False)}\r\n\r\n" for e in events).encode()
    body, headers = (gzip.compress(body), {"content-encoding": "gzip"}) if compressed else (body, {})
    client = serving(Chat, is_async, [body[at : at + size] for at in range(0, len(body), size)], headers)
    assert await client.stream() == 'é "error" _tokens'
    assert [(c.failed, tokens_of(c)) for c in calls_in(recording)] == [
        (False, {"input_tokens": 11, "output_tokens": 5})
    ]


@pytest.mark.parametrize("kind", [Chat, Messages])
@in_loop
async def test_an_error_event_is_a_failed_attempt(kind, is_async, recording):
    said = {"type": "content_block_delta", "delta": {"text": "Hi"}, "choices": [{"delta": {"content": "Hi"}}]}
    events = {"content_block_delta": said, "error": {"error": {"message": "Overloaded"}}}
    pieces = [f"event: {name}\ndata: {json.dumps(data)}\n\n".encode() for name, data in events.items()]
    client = serving(kind, is_async, pieces, {})
    with pytest.raises(client.errors, match="Overloaded"):
        await client.stream()
    assert [call.failed for call in calls_in(recording)] == [True]

"""Calls belong to the right agent and request, whichever thread, task or generator makes them."""

import asyncio
import inspect
import pickle
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import tollgraph
from tests.support.driving import calls_in, in_loop, reported
from tests.support.sdks import Chat
from tollgraph.model import conventions as names

pytestmark = pytest.mark.usefixtures("recording", "quiet")


@pytest.fixture
def ask(server):
    client = Chat(server.url, is_async=False)
    return lambda: client.send(stream=False)


def owners(recording):
    return [call.attributes.get(names.AGENT_NAME) for call in calls_in(recording)]


@tollgraph.agent("triage")
def triage(question: str, *, urgent: bool = False) -> str:
    """Sorts a question."""
    return question


def test_a_decorated_function_pickles():
    assert pickle.loads(pickle.dumps(triage)) is triage


def test_a_decorated_agent_looks_the_same():
    assert (triage.__name__, triage.__doc__) == ("triage", "Sorts a question.")
    assert str(inspect.signature(triage)) == "(question: str, *, urgent: bool = False) -> str"

    async def coroutine(): ...
    def generator():
        yield

    async def async_generator():
        yield

    assert inspect.iscoroutinefunction(tollgraph.agent(coroutine))
    assert inspect.isgeneratorfunction(tollgraph.agent(generator))
    assert inspect.isasyncgenfunction(tollgraph.agent(async_generator))


def test_send_and_throw_reach_a_generator(recording):
    @tollgraph.agent
    def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"
        return "done"

    steps = echo()
    assert [next(steps), steps.send("sent"), steps.throw(KeyError())] == ["ready", "sent", "caught"]
    with pytest.raises(StopIteration, match="done"):
        next(steps)
    assert [span.failed for span in recording.spans()] == [False]


@in_loop
async def test_send_and_throw_reach_an_async_generator(recording):
    @tollgraph.agent
    async def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"

    steps = echo()
    seen = [
        await anext(steps),
        await steps.asend("sent"),
        await steps.athrow(KeyError()),
        await anext(steps, 0),
    ]
    assert seen == ["ready", "sent", "caught", 0]
    assert [span.failed for span in recording.spans()] == [False]


def test_a_reused_thread_keeps_nothing(ask, recording):
    with ThreadPoolExecutor(1) as pool:
        for name in ("first", "second"):
            with tollgraph.agent(name):
                pool.submit(ask).result()
        pool.submit(ask).result()
    assert owners(recording) == ["first", "second", None]


@in_loop
async def test_executors_and_threads(ask, recording):
    with tollgraph.agent("executor"):
        await asyncio.get_running_loop().run_in_executor(None, ask)
    with tollgraph.agent("to_thread"):
        await asyncio.to_thread(ask)
    with tollgraph.agent("thread"):
        (thread := threading.Thread(target=ask)).start()
        thread.join()
    assert owners(recording) == ["executor", "to_thread", "thread"]


@in_loop
async def test_fifty_requests_at_once(client, server, recording):
    @tollgraph.agent("worker")
    async def work(number):
        for streamed in (False, True):
            await client.either(streamed, "word " * number)

    async def serve(number):
        with tollgraph.request(task=str(number)):
            await work(number)

    start = serve if client.is_async else lambda n: asyncio.to_thread(lambda: asyncio.run(serve(n)))
    await asyncio.gather(*map(start, range(50)))
    requests = {span.trace: span.attributes for span in recording.spans("request")}
    found = Counter(
        (int(requests[call.trace][names.REQUEST_TASK]), call.attributes[names.INPUT_TOKENS])
        for call in calls_in(recording)
    )
    assert found == Counter((a.prompt.last.count("word"), a.input_tokens) for a in server.ledger)
    assert [request[names.REQUEST_CALLS] for request in requests.values()] == [2] * 50


@in_loop
async def test_another_task_closes_an_async_generator(ask, recording):
    @tollgraph.agent
    async def decorated():
        yield

    async def with_block():
        with tollgraph.agent("with_block"):
            yield

    async def close_then_ask(steps):
        with tollgraph.agent("closer"):
            await steps.aclose()
            ask()

    for steps in (decorated(), with_block()):
        await asyncio.ensure_future(anext(steps))
        await asyncio.create_task(close_then_ask(steps))
    assert [span.failed for span in recording.spans("invoke_agent")] == [False] * 4
    assert owners(recording) == ["closer", "closer"]


@in_loop
async def test_a_call_between_yields_is_the_consumers(ask, recording):
    @tollgraph.agent("producer")
    def produce():
        yield ask()
        ask()

    @tollgraph.agent("producer")
    async def produce_async():
        yield ask()
        ask()

    with tollgraph.agent("consumer"):
        for _ in produce():
            ask()
        async for _ in produce_async():
            ask()
    assert owners(recording) == ["producer", "consumer", "producer"] * 2


@in_loop
async def test_a_task_that_outlives_its_request_stays_in_its_bill(chat, server, recording):
    with tollgraph.request("refund"), tollgraph.agent("auditor"):
        await chat.ask()
        task = asyncio.create_task(chat.ask())
    await task
    report = recording.report()
    assert reported(report) == server.ledger.total()
    assert [(found.name, found.requests) for found in report.classes] == [("refund", 1)]


def test_a_call_marked_by_hand_around_a_traced_client_counts_once(ask, server, recording):
    with tollgraph.request(), tollgraph.model_call("gpt-5-mini") as call:
        usage = ask().usage
        call.usage(usage.prompt_tokens, usage.completion_tokens)
    assert recording.spans("request")[0].attributes[names.REQUEST_CALLS] == 1
    assert reported(recording.report()) == server.ledger.total()

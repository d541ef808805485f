import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import openai
import pytest

import tollgraph
from examples.model_server import ModelServer, Reply, Usage
from tests.support.governed_traffic import call, codes, run
from tollgraph import CapExceeded
from tollgraph.limits import switch
from tollgraph.limits.edges import arrivals

QUESTION = {"model": "small", "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
def server():
    """Each answer costs $0.01 on `small`."""
    with ModelServer(lambda _: Reply("Again.", tokens=Usage(input_tokens=8, output_tokens=2))) as started:
        yield started


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as opened:
        yield opened


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("cap", "calls"), [("calls = 3", 3), ("cost_usd = 0.035", 4), ("cost_usd = 0.03", 3)]
)
def test_a_runaway_loop_is_stopped_before_its_next_call(governed, server, client, cap, calls, stream):
    recording = governed(f'[caps."*"]\n{cap}\nenforce = true\n')
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    for _ in range(2):  # each request has an account of its own
        with pytest.raises(CapExceeded), tollgraph.request(), tollgraph.agent("looper"):
            for _ in range(20):
                list(client.chat.completions.create(**QUESTION, **options))
    assert len(server.ledger) == len(recording.spans("chat")) == 2 * calls
    assert codes(recording, "looper") == [[f"cap:{cap.split()[0]}"]] * 2


def test_threads_and_tasks_share_one_account(governed, server, client):
    governed()
    tollgraph.cap(calls=5, enforce=True)
    with tollgraph.request(), ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(client.chat.completions.create, **QUESTION) for _ in range(24)]
        assert sum(isinstance(future.exception(), CapExceeded) for future in futures) == 19

    @tollgraph.agent("unmarked")
    async def gather():
        async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key="none") as own:
            asked = (own.chat.completions.create(**QUESTION) for _ in range(9))
            return await asyncio.gather(*asked, return_exceptions=True)

    assert sum(isinstance(answer, CapExceeded) for answer in asyncio.run(gather())) == 4
    assert len(server.ledger) == 10


def test_a_call_marked_by_hand_around_a_traced_client_counts_once(governed, server, client):
    governed()
    tollgraph.cap(calls=3, cost_usd=0.03, enforce=True)
    with pytest.raises(CapExceeded), tollgraph.request():
        for _ in range(9):
            with tollgraph.model_call("small") as made:
                client.chat.completions.create(**QUESTION)
                made.usage(8, 2)
    assert len(server.ledger) == 3


def test_without_enforcement_a_cap_warns_once_a_request(governed, caplog):
    recording = governed("[caps.refund]\ncost_usd = 0.02\n")
    for name in ("refund", "refund", "other"):
        with tollgraph.request(name), tollgraph.agent("looper"):
            for _ in range(5):
                call()
    assert caplog.text.count("The request has spent $0.02, and its cap is $0.02.") == 2
    assert len(recording.spans("chat")) == 15


def test_after_too_many_rounds_no_call_is_made_but_a_fallback_can_run(governed):
    recording = governed()
    tollgraph.cap(rounds=2, enforce=True)
    with tollgraph.request(), tollgraph.agent("boss"):
        with pytest.raises(CapExceeded, match="used 2 rounds"):
            for _ in range(9):
                run("clerk")
        with tollgraph.agent("apology"), pytest.raises(CapExceeded):
            call()
    assert len(recording.spans("chat")) == 2


def test_handoffs_through_tools_and_calls_inside_tools_are_no_turns_of_a_tool_loop(governed):
    recording = governed()
    tollgraph.cap(rounds=1, enforce=True)
    with tollgraph.request(), tollgraph.agent("boss"):
        for name in "abc":
            call()
            with tollgraph.tool("delegate"):
                run(name)
        for _ in range(3):
            with tollgraph.tool("summarise"):
                call()
        call()  # the first turn
        with tollgraph.tool("look"):
            pass
        with pytest.raises(CapExceeded, match="used 1 rounds"):
            call()
    assert len(recording.spans("chat")) == 6 + 3 + 1


def test_a_dollar_cap_says_that_it_cannot_count_an_unpriced_model(governed, caplog):
    governed()
    tollgraph.cap(cost_usd=0.001, enforce=True)
    with tollgraph.request():
        call("my-finetune")
        call("my-finetune")
    assert caplog.text.count("my-finetune has no price or no usage, so the dollar cap does not count it") == 1


def test_the_running_cost_is_the_reports(governed):
    recording = governed("discount = 0.1\n")
    tollgraph.cap(cost_usd=0.5, enforce=True)
    # The long prompt has a higher price per token, and takes the request past its cap.
    sizes = [("claude-sonnet-4-5", 9_000), ("gpt-4o", 5_000), ("claude-sonnet-4-5", 300_000), ("x", 1)]
    with pytest.raises(CapExceeded) as caught, tollgraph.request():
        for model, size in sizes:
            with tollgraph.model_call(model) as made:
                made.usage(size, 700, cache_read_tokens=2_000, cache_write_tokens=1_000)
    assert caught.value.used == pytest.approx(recording.report().totals.cost_usd, abs=1e-9)


def test_a_worker_that_outlives_its_request_is_not_capped_for_ever(governed):
    recording = governed()
    tollgraph.cap(calls=2, enforce=True)
    with tollgraph.request():
        worker = copy_context()
    for _ in range(5):
        worker.run(call)
    assert len(recording.spans("chat")) == 5


def test_nothing_is_kept_of_finished_requests(governed):
    governed()
    tollgraph.cap(calls=1, enforce=True)
    tollgraph.contract("(user) -> a", max_rounds=1)
    gc.collect()
    tables = switch._caps._accounts, arrivals._histories, arrivals._by_run
    before = list(map(len, tables))
    for _ in range(20):
        with suppress(CapExceeded), tollgraph.request():
            run("a")
            run("b")
    gc.collect()
    assert list(map(len, tables)) == before

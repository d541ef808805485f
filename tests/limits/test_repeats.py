"""The `repeats` cap, on tool loops that are written by hand around a real client."""

from contextlib import suppress
from functools import partial
from itertools import count

import anthropic
import openai
import pytest

import tollgraph
from examples.model_server import ModelServer, Reply, ToolCall
from tests.support.driving import chat_messages
from tests.support.governed_traffic import codes
from tollgraph import CapExceeded
from tollgraph.limits import repeats, switch


def looks(*orders):
    return Reply(tool_calls=[ToolCall("look_up", {"order": order}) for order in orders])


@pytest.fixture
def server():
    with ModelServer(lambda _: looks("A17")) as started:
        yield started


def chat(client, messages, result):
    answer = client.chat.completions.create(model="small", messages=messages).choices[0].message
    return [
        answer,
        *({"role": "tool", "tool_call_id": use.id, "content": result} for use in answer.tool_calls),
    ]


def responses(client, messages, result):
    use = client.responses.create(model="small", input=messages).output[-1]
    return [use, {"type": "function_call_output", "call_id": use.call_id, "output": result}]


def claude(client, messages, result):
    parts = client.messages.create(model="small", max_tokens=99, messages=messages).content
    results = [{"type": "tool_result", "tool_use_id": parts[-1].id, "content": result}]
    reminder = {"type": "text", "text": "Carry on."}
    return [{"role": "assistant", "content": parts}, {"role": "user", "content": [*results, reminder]}]


@pytest.fixture
def loop(request, server):
    """Takes one turn for each result, and returns the conversation."""
    turn = getattr(request, "param", chat)
    kind, path = (anthropic.Anthropic, "") if turn is claude else (openai.OpenAI, "/v1")

    def run(client, results, history=()):
        messages = [*history, *(() if history else chat_messages("Where is it?"))]
        for result in results:
            messages += turn(client, messages, result)
        return messages

    with kind(base_url=server.url + path, api_key="none", max_retries=0) as client:
        yield partial(run, client)


@pytest.mark.parametrize("loop", [chat, responses, claude], indirect=True)
def test_the_call_after_one_repeat_too_many_is_stopped_and_reported(governed, server, loop):
    recording = governed('[caps."*"]\nrepeats = 2\nenforce = true\n')
    with pytest.raises(CapExceeded) as stop, tollgraph.request(), tollgraph.agent("clerk"):
        loop(["Lost."] * 9)
    assert (stop.value.cap, stop.value.limit, stop.value.used) == ("repeats", 2, 3)
    assert len(server.ledger) == 3
    (contract,) = recording.report().contracts
    assert [violation.code for violation in contract.violations] == ["cap:repeats"]


def test_without_enforcement_it_warns_once_and_the_report_counts_the_same(governed, loop, caplog):
    recording = governed()
    tollgraph.cap(repeats=5)
    for same in (5, 6, 9):
        with tollgraph.request(str(same)), tollgraph.agent("clerk"):
            loop([*["Lost."] * same, "Unread."])
    assert caplog.text.count("same tool call 6 times with the same result, and its cap is 5.") == 2
    assert codes(recording, "clerk") == [None, ["cap:repeats"], ["cap:repeats"]]
    assert [one.most_repeats for one in recording.report().runaways] == [9, 6, 5]


def test_other_results_arguments_runs_and_conversations_are_no_repeats(governed, server, loop):
    governed()
    tollgraph.cap(repeats=1, enforce=True)
    with tollgraph.request():
        with tollgraph.agent("poller"):
            loop(["10%", "50%", "90%"])
        with tollgraph.agent("voter"):
            for _ in range(3):
                loop(["Lost.", "Unread."])
        history = []
        for _ in range(3):
            with tollgraph.agent("chat"):
                history = [*loop(["Lost.", "Unread."], history)[:-2], {"role": "assistant", "content": "No."}]
        server.queue(looks("A", "B", "C"), looks("D"))
        with tollgraph.agent("lister"):
            loop(["Lost."] * 3)
    assert len(server.ledger) == 3 + 6 + 6 + 3


def test_a_prompt_that_is_sent_again_counts_once(governed, server, loop):
    governed()
    tollgraph.cap(repeats=2, enforce=True)
    with tollgraph.request():
        history = loop(["Lost."] * 2)
        server.queue(*[Reply(status=500)] * 3)
        for _ in range(4):
            with suppress(openai.InternalServerError):
                loop(["Unread."], history)
    assert len(server.ledger) == 2 + 4


def test_repeats_count_between_other_calls_and_inside_a_call_marked_by_hand(governed, server, loop):
    governed()
    tollgraph.cap(repeats=2, enforce=True)
    history, pages = [], count()
    with pytest.raises(CapExceeded), tollgraph.request():
        for turn in range(9):
            with tollgraph.model_call("small"):
                history = loop([f"Page {next(pages)}" if turn % 2 else "Lost."], history)
    assert len(server.ledger) == 5


def test_only_the_latest_results_are_remembered(governed, loop, monkeypatch):
    governed()
    monkeypatch.setattr(repeats, "MAX_REMEMBERED", 4)
    tollgraph.cap(repeats=2, enforce=True)
    with tollgraph.request() as request, tollgraph.agent("reader"):
        with pytest.raises(CapExceeded):
            loop([*"abcdefgh", *["Lost."] * 4])
        assert max(map(len, switch._caps._accounts[request].repeats._own.values())) == 4


def test_a_cap_of_no_repeats_is_refused(governed, loop, caplog):
    governed()
    tollgraph.cap(repeats=0, enforce=True)
    with tollgraph.request():
        loop(["Lost."] * 2)
    assert "repeats" in caplog.text and "It is ignored." in caplog.text

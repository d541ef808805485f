"""A long history is not read again, and nothing that is kept of it shows that."""

import copy
import random
import tracemalloc

import pytest
from pydantic import BaseModel

from tollgraph.model import conventions as names
from tollgraph.prompts.layout import sizes_of, use_texts
from tollgraph.providers import messages as reading
from tollgraph.providers.messages import prompt_of


class Said(BaseModel):
    role: str
    content: str


class Text(str):
    pass


def turn(number, kind):
    """With ids that repeat, as some providers' do."""
    call_id, name, result = f"id{number % 5}", f"tool{number % 3}", f"result é {number}"
    function = {"name": name, "arguments": f'{{"n": {number}}}'}
    use = {"type": "tool_use", "id": call_id, "name": name, "input": {"n": [number]}}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
    return [
        [
            {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}] * 5},
            *({"role": "tool", "tool_call_id": call_id, "content": result} for _ in range(5)),
        ],
        [
            {"role": "assistant", "content": [{"type": "thinking"}, use]},
            {"role": "user", "content": [answer, {"type": "image"}]},
        ],
        [{"role": "assistant", "content": [{"type": "web_search_tool_result"}]}],
        [Said(role="assistant", content=result), {"role": "user", "content": "Go on."}],
        [
            {
                "role": "system",
                "content": [{"type": "text", "text": "Be brief.", "cache_control": {"ttl": "1h"}}],
            }
        ],
    ][kind]


def history(turns, kind=1):
    return [{"role": "user", "content": "Hello"}, *(one for n in range(turns) for one in turn(n, kind))]


def measured(messages, system=None):
    prompt = prompt_of(system, None, messages)
    return sizes_of(prompt), prompt.messages, [use_texts(prompt, index) for index in prompt.uses]


@pytest.fixture
def afresh(monkeypatch):
    def afresh(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(reading, "LENGTHS", ())
            return measured(*arguments)

    return afresh


def test_conversations_that_grow_in_turn_measure_as_if_read_afresh(afresh):
    draw = random.Random(1)
    conversations = [history(30) for _ in range(4)]
    for number in range(300):
        messages, system = draw.choice(conversations), draw.choice([None, None, "You help."])
        messages += turn(number, draw.randrange(5))
        assert measured(messages, system) == afresh(messages, system)


def test_only_the_end_is_read_again(monkeypatch):
    measured(history(50))
    read, add = [], reading._Reader._add
    monkeypatch.setattr(reading._Reader, "_add", lambda reader, one: read.append(one) or add(reader, one))
    measured(history(51))
    assert read == history(51)[-5:]


@pytest.mark.parametrize("text", [str, Text])
@pytest.mark.parametrize("kind", [dict, Said])
def test_a_message_that_is_changed_in_place_is_measured_again(kind, text):
    messages = [kind(role="user", content="") for _ in range(100)]
    fields = messages[10] if kind is dict else vars(messages[10])
    for chars in (5, 7, 0):
        fields["content"] = text("x" * chars)
        assert measured(messages)[0][names.MESSAGES_CHARS] == chars


def test_changing_one_copy_of_a_history_does_not_change_the_other(afresh):
    messages = [{"role": "user", "content": "Seen only here."}, *history(50)]
    other = copy.deepcopy(messages)
    measured(messages)
    messages[4]["content"][1]["input"]["n"].append("changed")
    assert measured(other) == afresh(other)


def test_a_history_that_cannot_be_kept_is_still_measured_and_not_used_up():
    loop, parts = {"role": "user", "content": "abc"}, iter(["unread"])
    loop["self"] = loop
    for odd in (
        loop,
        {"role": "user", "content": "ab\ud800"},
        {"role": "user", "content": "abc", "x": parts},
    ):
        assert measured([odd] * 100)[0][names.MESSAGES_CHARS] == 300
    assert list(parts) == ["unread"]


def test_what_is_kept_stays_small():
    tracemalloc.start()
    try:
        for number, chars in enumerate([10_000] * 40 + [200_000]):
            measured([{"role": "user", "content": str(number).ljust(chars)} for _ in range(100)])
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 9 << 20  # 4 MB, as bytes and as text, of the 60 MB that passed

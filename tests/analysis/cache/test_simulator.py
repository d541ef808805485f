"""Each rule of a cache, on a few calls worked out by hand."""

import pytest

from tests.support.conversations import GPT, MARK, answer, chat, result, user
from tests.support.graphs import agent, call, profile_of, request, tool
from tollgraph.analysis.cache.calls import load_calls
from tollgraph.analysis.cache.rules import rules_for
from tollgraph.analysis.cache.simulator import simulate

SYSTEM, HOUR = "s" * 2_000, MARK | {"ttl": "1h"}
ONE, OTHER = [user(100)], [user(100, "v")]
TWO = [*ONE, answer(100), result("search", 500)]
MANY = [*ONE, answer(100), *(result("search", 50) for _ in range(20))]


def twice(at, *, system=SYSTEM, **same):
    return [chat(system, ONE, 0, **same), chat(system, OTHER, at, **same)]


# The calls, and for the last of them: read, written, obstacle.
CASES = {
    "a marked prefix is read": (twice(10, head=MARK), 2_000, {}, None),
    "no mark, no cache": (twice(10), 0, {}, "not_requested"),
    "five minutes pass": (twice(301, head=MARK), 0, {"5m": 2_000}, "expired"),
    "an hour does not": (twice(3_000, head=HOUR), 2_000, {}, None),
    "a hit renews": ([*twice(200, head=MARK), chat(SYSTEM, ONE, 400, head=MARK)], 2_000, {}, "not_requested"),
    "side by side, both write": (twice(0.5, head=MARK), 0, {"5m": 2_000}, "concurrent"),
    "under the minimum": (twice(10, head=MARK, model="claude-haiku-4-5"), 0, {}, "too_short"),
    "another model": (
        [chat(SYSTEM, ONE, 0, head=MARK, model="claude-opus-4-1"), chat(SYSTEM, OTHER, 9, head=MARK)],
        *(0, {"5m": 2_000}, "other_model"),
    ),
    "two lifetimes": ([chat(SYSTEM, ONE, 0, head=HOUR, end=MARK)], 0, {"1h": 2_000, "5m": 100}, None),
    "history": ([chat(SYSTEM, ONE, 0, end=MARK), chat(SYSTEM, TWO, 9, end=MARK)], 2_100, {"5m": 600}, None),
    "too far back": (
        [chat(SYSTEM, ONE, 0, end=MARK), chat(SYSTEM, MANY, 9, end=MARK)],
        *(0, {"5m": 3_200}, "out_of_reach"),
    ),
    "a changed system prompt": (
        [chat("1" + SYSTEM, ONE, 0, end=MARK), chat("2" + SYSTEM, TWO, 9, end=MARK)],
        *(0, {"5m": 2_701}, None),
    ),
    "unmarked, in steps of 128": (
        [chat(SYSTEM, ONE, 0, model=GPT), chat(SYSTEM, TWO, 9, model=GPT)],
        2_048,
        {},
        None,
    ),
    "counts alone": ([call(2_100, model=GPT), tool("search"), call(2_700, model=GPT)], 2_048, {}, None),
    "counts of separate prompts": ([call(2_100, model=GPT), call(2_100, model=GPT)], 0, {}, None),
    "marks that the span left out": (
        [chat(SYSTEM, ONE, 0, write=2_097), chat(SYSTEM, TWO, 9, read=2_097, write=600)],
        *(2_100, {"5m": 600}, None),
    ),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    traces = [request(name, agent(name, *case[0]), day=day) for day, (name, case) in enumerate(CASES.items())]
    profile = profile_of(tmp_path_factory.mktemp("store"), *traces)
    with profile.question() as question:
        calls = load_calls(question)
        recent = load_calls(question, most=3)
    assert {one.agent for one in recent} == set(list(CASES)[-2:])
    return {name: list(simulate(one for one in calls if one.agent == name)) for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_the_last_call(outcomes, name):
    last = outcomes[name][-1]
    assert (last.read, last.written, last.obstacle) == CASES[name][1:]


@pytest.mark.parametrize(
    ("provider", "model", "writes_at", "minimum"),
    [
        ("anthropic", "claude-opus-4-7", "marks", 2_048),
        ("aws.bedrock", "us.anthropic.claude-opus-4-7-v1:0", "marks", 4_096),
        ("openai", "anthropic/claude-haiku-4.5", "marks", 4_096),
        ("openai", "gpt-5-2025-08-07", "anywhere", 1_024),
        ("openai", "gpt-5.6", "end", 1_024),
        ("gcp.gemini", "gemini-3-pro", "anywhere", 4_096),
    ],
)
def test_rules_go_by_platform_and_model(provider, model, writes_at, minimum):
    rules = rules_for(provider, model)
    assert (rules.writes_at, rules.minimum) == (writes_at, minimum)

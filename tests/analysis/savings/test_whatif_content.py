"""Changes to prompts, caches, effort and tiers, against arithmetic by hand. A character is a token."""

import json

import pytest

from tests.support.conversations import CLAUDE, GPT, MARK, answer, chat, result, user
from tests.support.graphs import PRICES, agent, call, micro, profile_of, request
from tollgraph.analysis.cache import calls as loading
from tollgraph.analysis.savings.whatif import Forecaster, what_if
from tollgraph.model.changes import Changes
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.screens.whatif import whatif_screen

# In millionths of a dollar. Output is free on these two, so that only prompts count.
MODELS = PRICES | {
    CLAUDE: {"input": 1, "output": 0, "cache_read": 0.1, "cache_write": 1.25},
    GPT: {"input": 1, "output": 0, "cache_read": 0.5},
}
SYSTEM = "s" * 2_000


def loop(*results, counts=(), systems=(SYSTEM,) * 9, gap=10, **same):
    """An agent's calls: its system prompt and a question of 100, then an answer of 100 and a result each turn."""
    messages, calls = [user(100)], []
    for turn in range(len(results) + 1):
        read, write = counts[turn] if counts else (0, 0)
        calls.append(chat(systems[turn], messages, turn * gap, read=read, write=write, **same))
        given = results[turn] if turn < len(results) else ()
        messages = [*messages, answer(100, *(one["name"] for one in given)), *given]
    return calls


def schema(name):
    """1,000 characters, with its comma or bracket."""
    bare = len(json.dumps({"name": name, "description": ""}, separators=(",", ":")))
    return {"name": name, "description": "d" * (999 - bare)}


def questions(*times, **same):
    return [chat(SYSTEM, [user(100, chr(97 + n))], at, **same) for n, at in enumerate(times)]


def thinking(effort, tokens, times):
    return [call(100, 10 + tokens, reasoning_tokens=tokens, effort=effort) for _ in range(times)]


def searches(*letters):
    return [[result("search", 900, letter)] for letter in letters]


CLOCKS = [f"It is 2026-06-01 00:00:{second}. ".ljust(2_000, "c") for second in range(10, 19)]
WARM = [(0, 2_100), (2_100, 1_000), (3_100, 1_000), (4_100, 1_000), (5_100, 1_000)]
TOOLS = [schema(name) for name in ("search", "fax", "telex")]
AGENTS = {
    "plain": loop(*searches("x", "y")),  # 2,100 + 3,100 + 4,100
    "warm": loop(*searches("x", "y", "z"), counts=WARM, head=MARK, end=MARK),
    "automatic": loop(
        *searches("x", "y", "z"), counts=[(0, 0), (2_048, 0), (3_072, 0), (4_096, 0)], model=GPT
    ),
    "clock": loop(*searches("x", "y"), counts=[(0, 2_100), (0, 3_100), (0, 4_100)], systems=CLOCKS, end=MARK),
    "refused": [
        *questions(0, 9, 18, 27, model="small"),
        *loop(*searches("x"), systems=CLOCKS, model="small"),
    ],
    "silent": loop(*searches("x", "y"), counts=[(None, None)] * 3),
    "parallel": questions(0, 0.1, 0.2),
    "sparse": questions(0, 600, 1_200, head=MARK, write=2_000),
    "unrelated": [chat(letter * 2_000, [user(100)], at) for at, letter in ((0, "p"), (9, "q"))],
    "hosted": [chat("s" * 500, [user(100)], at) for at in (0, 9)],
    "pair": loop([result("fetch", 900, "x"), result("fetch", 100, "y")]),
    "stuck": loop(*searches(*"xxxx"), counts=WARM, end=MARK, gap=200),
    "offered": loop(*searches("x"), tools=TOOLS, called_tools=["search"]),
    "counted": [call(2_000, model=CLAUDE, cache_read_tokens=0)] * 2,
    "thinker": thinking("high", 1_000, 2),
    "measured": [*thinking("high", 1_000, 2), *thinking("low", 200, 10)],
    "patient": [call(1_000_000, 0, model="claude-opus-4-5", provider="anthropic")],
}
for hosting in AGENTS["hosted"]:
    hosting["fields"] |= {"input_tokens": 9_000, "web_searches": 1}


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    traces = [request(name, agent(name, *calls), day=day) for day, (name, calls) in enumerate(AGENTS.items())]
    return profile_of(tmp_path_factory.mktemp("store"), *traces, models=MODELS)


@pytest.fixture(scope="module")
def forecaster(profile):
    with profile.question() as question:
        yield Forecaster(profile, question)


@pytest.mark.parametrize(
    ("changes", "saving"),
    [
        ({}, 0),
        # One write at a quarter more, then two reads at a tenth.
        ({"cache_prefix": {"plain": None}}, -500 + 2 * 1_800),
        ({"cache_history": ["plain"]}, -0.25 * 4_100 + 0.9 * (2_100 + 3_100)),
        # With the clock gone, the history that it already marks is read rather than written.
        ({"cache_prefix": {"clock": None}}, 1.15 * (2_100 + 3_100)),
        ({"cache_history": ["clock"]}, 0),
        ({"cache_prefix": {"warm": None}}, 0),
        ({"cache_prefix": {"counted": 1_500}}, -375 + 1_350),
        # The prompts are 2,050, 3,050 and 4,050.
        (
            {"cache_history": ["plain"], "cap_payload": {"(user):plain": 2_050}},
            3 * 50 - 0.25 * 4_050 + 0.9 * (2_050 + 3_050),
        ),
        ({"cache_prefix": {"parallel": None}}, -3 * 500),
        ({"cache_prefix": {"unrelated": None}}, -2 * 500),
        ({"cache_prefix": {"refused": None}}, 0),
        ({"cache_prefix": {"silent": None}}, 0),
        ({"cache_prefix": {"hosted": None}}, 0),
        ({"cache_ttl": {"sparse": "1h"}}, 3 * 2_500 - 4_000 - 2 * 200),
        ({"cache_ttl": {"warm": "1h"}}, -0.75 * 5_100),
        ({"cap_tool_result": {"fetch": 300}}, 600),  # the short result lends the long one nothing
        ({"mask_tool_results": {"plain": 1}}, 888),  # a note of 12 is left
        (
            {"mask_tool_results": {"warm": 2}},  # the fourth call reads 2,100 rather than 4,100, of 4,212
            (410 + 1_250) - (210 + 1.25 * 2_112),
        ),
        # It is the same as the third up to the first result, at 2,200, and reads 17 steps of 128.
        ({"mask_tool_results": {"automatic": 2}}, (5_100 - 0.5 * 4_096) - (4_212 - 0.5 * 2_176)),
        # The third and fourth calls go, and the last is billed as the third was.
        ({"cap_repeats": {"stuck": 2}}, (410 + 1_250) + (510 + 1_250)),
        ({"cap_repeats": {"plain": 1}}, 0),
        ({"hide_tools": {"offered": "unused"}}, 2 * 2_000),
        ({"hide_tools": {"offered": ["fax"]}}, 2 * 1_000),
        ({"effort": {"thinker": "low"}}, 2 * 2 * 1_000),
        ({"effort": {"thinker": "high"}}, 0),
        ({"effort": {"thinker": "max"}}, 0),
        ({"effort": {"measured": "low"}}, 2 * 2 * 800),
        ({"service_tier": {"patient": "batch"}, "prices_on": "2026-12-24"}, 2_500_000),
        # Claude caches nothing without a mark.
        ({"move": {"automatic": CLAUDE}}, -0.5 * (2_048 + 3_072 + 4_096)),
        ({"move": {"plain": GPT}}, 0.5 * (2_048 + 3_072)),
    ],
    ids=str,
)
def test_the_saving(forecaster, changes, saving):
    forecast = forecaster.forecast(Changes.given(**changes))
    assert micro(forecaster.bill_usd - forecast.bill_usd) == pytest.approx(saving, abs=2 if saving else 0)


def test_a_shorter_result_is_saved_at_the_price_that_each_call_paid(profile):
    # Each of three results loses 500 when it is written, and they are read again three times in all.
    capped = what_if(profile.narrowed(request_class="warm"), cap_tool_result={"search": 400})
    assert micro(capped.cost_per_request_usd - capped.new_cost_per_request_usd) == 3 * 625 + 3 * 50


def test_unmeasured_effort_is_a_bound_and_says_so(profile, forecaster):
    levels = [{"thinker": "low"}, {"thinker": 2_000}, {"thinker": "none"}, {"measured": "low"}]
    assert [forecaster.forecast(Changes(effort=one)).is_bound for one in levels] == [True, True, False, False]
    bounded = what_if(profile.narrowed(request_class="thinker"), effort={"thinker": "low"})
    assert bounded.is_bound
    assert "up to 94% less" in str(whatif_screen(bounded))


def test_a_large_store_is_scaled_from_its_most_recent_requests(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MAX_CALLS", 6)
    traces = [request("many", agent("a", *AGENTS["plain"]), day=day) for day in range(5)]
    capped = what_if(profile_of(tmp_path, *traces, models=MODELS), cap_tool_result={"search": 400})

    assert micro(capped.new_cost_per_request_usd) == 9_300 - 3 * 500
    assert "the 2 most recent requests" in " ".join(capped.assumptions)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cap_tool_result": {"serch": 10}}, "no tool serch. Did you mean search"),
        ({"hide_tools": {"offered": "fax, search"}}, "offered called search"),
        ({"hide_tools": {"offered": "telx"}}, "Did you mean telex"),
        ({"hide_tools": {"plain": "unused"}}, "list no tools"),
        ({"effort": {"thinker": "lo"}}, "a budget in tokens"),
        ({"cache_ttl": {"plain": "24h"}}, "no cache lifetime 24h. Use 5m or 1h"),
        ({"service_tier": {"patient": "flex"}}, "No flex tier"),
    ],
)
def test_a_change_that_cannot_be_priced_says_why(forecaster, changes, message):
    with pytest.raises(TollgraphError, match=message):
        forecaster.forecast(Changes.given(**changes))

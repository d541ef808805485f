"""Each kind of advice on ten small requests, and apps that only look as if they needed it.

Savings are worked out by hand, in millionths of a dollar. A plain call costs 100 + 2 × 50 = 200.
"""

import json

import pytest

from tests.support.conversations import CLAUDE, GPT, MARK, answer, chat, result, user
from tests.support.graphs import PRICES, agent, call, micro, profile_of, request, tool
from tollgraph.analysis.savings.advice import advise
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.advise import advice_screen

MODELS = PRICES | {
    CLAUDE: {"input": 1, "output": 0, "cache_read": 0.1, "cache_write": 1.25},
    GPT: {"input": 1, "output": 0},
}
CONFIG = {"agents": {"nightly": {"can_wait": True}}}
SYSTEM = "s" * 2_000


def measured(number):
    shares = {"request": 1, "tools": 0, "fixed": 0, "other": 0}
    return call(
        composition=json.dumps({"id": number, "group": 1, "chars": 500, "shares": shares, "reads": []})
    )


def schemas(*names):
    """Each has 1,000 characters, with its comma or bracket."""
    bare = {name: len(json.dumps({"name": name, "description": ""}, separators=(",", ":"))) for name in names}
    return [{"name": name, "description": "d" * (999 - bare[name])} for name in names]


def tool_loop(*results, model=GPT, **same):
    """A system prompt and a question of 100 tokens each; each further call adds an answer of 100 and a result."""
    messages, calls = [user(100)], []
    for turn, new in enumerate([*results, None]):
        called = [new["name"]] if new else []
        calls.append(chat("s" * 100, messages, 10 * turn, model=model, called_tools=called, **same))
        messages = [*messages, answer(100), new]
    return calls


def searches(*inside):
    first, *rest = tool_loop(result("search", 8_000, "x"), result("search", 8_000, "y"))
    return first, tool("search", *inside, at=(2, 4)), *rest


def stuck(tokens):
    return tool("status", use_key=1), call(tokens, 0)


def side_by_side():
    return agent("lead", call(), *(agent(name, call(at=(2, 3)), at=(2, 3)) for name in "wxyz"))


def wasteful(index):
    """What one request of each class holds."""
    escalated = [call(400, 100, model="large")] if index % 2 else []
    asked_again = [call(), agent("b", call(), purpose="clarification")]
    notes = [agent(name, call(100, 1_000), tool("t"), call(1_200, 100)) for name in ("web", "files")]
    clock = f"It is 2026-06-01 00:00:{10 + index}. ".ljust(2_000, "c")
    return {
        "loops": agent("a", call(), agent("b", call()), *asked_again),
        "escalation": agent("a", call(), *escalated),
        "retries": agent("a", call(failed=True), call()),
        "payload": agent("lead", call(), *notes, agent("writer", call(2_300, 10))),
        "context": agent("a", *tool_loop(*(result("read_file", 4_900, c) for c in "xyz"), model=CLAUDE)),
        "cache": agent("a", chat(clock, [user(100, chr(97 + index))], 20 * index, head=MARK, write=2_000)),
        "tool_result": agent("a", *tool_loop(result("logs", 8_000, "x"), result("logs", 8_000, "y"))),
        "tool_schemas": agent(
            "a", *tool_loop(result("a", 100), tools=schemas(*"abcdef", "transfer_to_human"))
        ),
        "effort": agent("a", call(100, 1_010, reasoning_tokens=1_000, effort="high")),
        "model": agent(
            "lead",
            agent("router", call(1_000, 10, model="gpt-4.1")),
            agent("writer", call(100, 500, model="gpt-4.1")),
        ),
        "service_tier": agent("nightly", call(1_000, 100, model="gpt-5")),
        "runaway": agent(
            "a", call(100, 0), *(step for turn in range(1, 9) for step in stuck(100 + 200 * turn))
        ),
    }


def sound(index):
    page = agent("summariser", call(9_000, 300))
    debate = [agent(name, call(500, 300)) for name in ("bull", "bear") * 3]
    return {
        "a page summariser": agent("lead", call(), *[page] * 3, call(1_100, 50)),
        "a fixed number of rounds": agent("judge", call(), *debate, call(2_000, 50)),
        "one fixed team": side_by_side(),
        "a chain that passes answers on": agent(
            "app", agent("a", call(100, 1_000)), agent("b", call(1_100, 1_000)), agent("c", call(2_100, 10))
        ),
        "a file that was asked for": agent("a", *tool_loop(*(result("read_file", 8_000, c) for c in "xy"))),
        "a tool that summarises what it finds": agent("a", *searches(call(9_000, 300, at=(2, 3)))),
        "a few spare tools": agent("a", *tool_loop(result("a", 100), tools=schemas(*"abc"))),
        "long reasoning for a long answer": agent(
            "a", call(100, 5_000, reasoning_tokens=4_000, effort="high")
        ),
        "an app whose every answer is short": agent("a", call(1_000, 10, model="gpt-4.1")),
        "work that someone waits for": agent("a", call(1_000, 100, model="gpt-5")),
        "calls too far apart to cache": agent("a", chat(SYSTEM, [user(100)], 20_000 * index)),
    }


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    unused = json.dumps({"answer_seen": True, "outputs": [{"id": 2, "used": False}]})
    requests = []
    for index in range(10):
        requests += [request(name, app, day=200) for name, app in (wasteful(index) | sound(index)).items()]
        unread = agent("lead", measured(1), agent("critic", measured(2)))
        requests.append(request("discarded", unread, composition=unused))
    return profile_of(tmp_path_factory.mktemp("store"), *requests, models=MODELS, **CONFIG)


@pytest.mark.parametrize(
    ("kind", "options", "saving", "is_certain"),
    [
        # The second run of b, and the call that asked for it.
        ("loops", "--remove-loops a:b", 10 * 400, False),
        ("escalation", "--remove-escalations (user):a", 5 * 6_000, False),
        ("retries", "--remove-retries (user):a", 10 * 200, False),
        # The writer needs the request and the two answers of 100, but not the notes.
        ("payload", "--cap-payload lead:writer=300", 10 * 2_000, False),
        # The prompts are 200, 5,200, 10,200 and 15,200. The last three are written, and two of them are read.
        ("context", "--cache-history a", 10 * (0.9 * 15_400 - 0.25 * 15_200), True),
        # Nine requests read the system prompt where they wrote it.
        ("cache", "--cache-prefix a", 9 * (1.25 - 0.1) * 2_000, True),
        # The first result is read twice, and the second once.
        ("tool_result", "--cap-tool-result logs=2000", 10 * 3 * 6_000, False),
        # The way out stays on offer, though it was never taken.
        ("tool_schemas", "--hide-tools a=b,c,d,e,f", 10 * 2 * 5_000, False),
        ("effort", "--effort a=low", 10 * 2 * 1_000, False),
        # From $2 and $8 to $0.40 and $1.60.
        ("model", "--move router=gpt-4.1-mini", 10 * (1_000 * 1.6 + 10 * 6.4), False),
        # Half of $1.25 and $10.
        ("service_tier", "--service-tier nightly=flex", 10 * (1_250 + 1_000) / 2, True),
        # Of the prompts 100, 300 … 1,700, the first three stay.
        ("runaway", "--cap-repeats a=2", 10 * (8_100 - 900), False),
        ("discarded", "--drop critic", 10 * 200, False),
    ],
)
def test_each_kind_of_waste_gets_its_fix(store, kind, options, saving, is_certain):
    (fix,) = [fix for fix in advise(store.narrowed(request_class=kind)).fixes if fix.kind == kind]
    assert (" ".join(fix.changes.options()), fix.certain) == (options, is_certain)
    assert micro(fix.saving_alone_usd) == pytest.approx(saving, rel=0.005)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("effort", "--effort a=low"), ("loops", "--against EDITED_APP"), ("cache", "--against EDITED_APP")],
)
def test_a_fix_has_the_command_that_tries_it(store, kind, options):
    screen = to_markdown(advice_screen(advise(store.narrowed(request_class=kind))))
    assert f"`tollgraph try TASKS --run APP {options}`" in screen


@pytest.mark.parametrize("app", sound(0))
def test_a_sound_design_is_left_alone(store, app):
    assert advise(store.narrowed(request_class=app)).fixes == []


def test_the_same_team_for_different_classes_is_a_bound_and_not_in_the_headline(tmp_path):
    requests = [request(name, side_by_side()) for name in ("easy", "hard") * 5]
    advice = advise(profile_of(tmp_path, *requests))
    (fix,) = advice.fixes

    assert (fix.kind, fix.is_bound, fix.changes.cap_fan_out) == ("fan_out", True, {"lead": 1})
    assert (advice.certain_saving_usd, micro(advice.untried_saving_usd)) == (0, 10 * 3 * 200)
    assert advice_screen(advice)[0].lines[0].startswith("No saving is certain")


def test_one_long_request_gets_advice(tmp_path):
    results = [result("logs", 8_000, chr(65 + turn)) for turn in range(30)]
    advice = advise(profile_of(tmp_path, request("long", agent("a", *tool_loop(*results))), models=MODELS))
    assert [fix.kind for fix in advice.fixes] == ["tool_result"]


def test_a_call_from_inside_a_tool_is_not_its_agents_history(tmp_path):
    app = agent("a", call(100, 0), tool("search", call(9_000, 0), call(9_000, 0)), call(400, 0))
    assert profile_of(tmp_path, request("r", app)).value("SELECT sum(context_tokens) FROM calls") == 300


def test_a_debate_in_lone_messages_is_told_to_split_them(tmp_path):
    def debate(index):
        reports = chr(97 + index) * 8_192
        prompts = [[{"role": "user", "content": reports + said * 100}] for said in "XYZ"]
        return agent(
            "bull", *(chat("s" * 100, one, 100 * index + 10 * turn) for turn, one in enumerate(prompts))
        )

    profile = profile_of(tmp_path, *(request("r", debate(index)) for index in range(10)), models=MODELS)
    (fix,) = advise(profile).fixes

    assert (fix.certain, fix.change.startswith("Split the message")) == (True, True)
    # In each request, the reports are written once and read twice.
    assert micro(fix.saving_usd) == pytest.approx(10 * (100 + 8_192) * (2 * 0.9 - 0.25), rel=0.005)


def test_hosted_results_that_are_handed_back_can_be_cached(tmp_path):
    found = [{"type": "web_search_tool_result", "content": [{"encrypted_content": "sealed"}]}]
    searched = {"role": "assistant", "content": [*found, {"type": "text", "text": "a" * 88}]}

    def research(index):
        """Each of three calls searches, and is billed 9,000 tokens for every search so far."""
        calls = []
        for turn in range(3):
            messages = [user(100, chr(97 + index)), *[searched] * turn]
            calls.append(chat("s" * 100, messages, 100 * index + 10 * turn, web_searches=1))
            calls[-1]["fields"]["input_tokens"] += 9_000 * (turn + 1)
        # A call with no search shows how many tokens the text itself takes.
        return agent("lead", chat("t" * 100, [user(200)], 100 * index - 5), agent("a", *calls))

    profile = profile_of(tmp_path, *(request("r", research(index)) for index in range(10)), models=MODELS)
    (fix,) = advise(profile).fixes

    # The requests hold 200, 9,300 and 18,400 tokens. The last is written, and the second is read.
    assert fix.changes.cache_history == ["a"]
    assert micro(fix.saving_usd) == pytest.approx(10 * (0.9 * 9_300 - 0.25 * 18_400), rel=0.03)


def test_one_fix_spares_all_that_a_caller_hands_its_tool_results_to(tmp_path):
    def reader(name, at):
        return agent(name, chat("s" * 100, [user(100), answer(100), result("logs", 8_000)], at, model=GPT))

    earlier = [agent(name, call()) for name in "ab"]
    team = (chat("s" * 100, [user(100)], 0, model=GPT), *earlier, reader("c", 10), reader("d", 20))
    requests = [request("r", agent("lead", *team, framework="langgraph")) for _ in range(10)]
    (fix,) = advise(profile_of(tmp_path, *requests, models=MODELS)).fixes

    assert (fix.title, set(fix.changes.cap_payload)) == ("Send c and d less", {"lead:c", "lead:d"})
    assert "last_message" in fix.setting


def test_a_clock_is_found_behind_tools_that_are_read_from_cache(tmp_path):
    def asked(index):
        clock = f"It is 2026-06-01 00:00:{10 + index}. ".ljust(1_500, "c")
        question, read = [user(20, chr(97 + index))], 7_936 if index else 0
        return agent(
            "a", chat(clock, question, 20 * index, model="gpt-4.1", tools=schemas(*"abcdefgh"), read=read)
        )

    advice = advise(profile_of(tmp_path, *(request("clock", asked(index)) for index in range(10))))
    assert "at a date and time" in advice.certain_first()[0].evidence

"""Each reason for a miss is planted in an agent of its own, and priced from the server's ledger."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import anthropic
import openai
import pytest

import tollgraph
from examples.model_server import ModelServer, Reply, count_tokens
from tests.support.conversations import chat, user
from tests.support.graphs import agent, profile_of, request
from tests.support.recording import Recording
from tests.support.texts import prose
from tollgraph.analysis.budgets.check import check_budgets
from tollgraph.analysis.cache.misses import cache_misses
from tollgraph.config.budgets import Budget
from tollgraph.prompts import drift
from tollgraph.reports.screens.cache_lines import cache_lines

CLAUDE, GPT = "claude-sonnet-4-5", "gpt-4.1"
# Dollars for a million tokens.
INPUT, WRITE, READ = 3, 3.75, 0.3
MARK = {"type": "ephemeral"}
TOOLS = [
    {"name": name, "description": prose(name, 400), "input_schema": {"type": "object"}}
    for name in ("search", "fetch", "refund")
]


def system_of(name):
    return f"You are {name}. {prose(name, 9000)}"


def said(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def conversation(name, turns):
    return said(*(prose(f"{name} {i}", 1500) for i in range(2 * turns - 1)))


class App:
    def __init__(self, server):
        self.server = server
        self.claude = anthropic.Anthropic(base_url=server.url, api_key="none")
        self.openai = openai.OpenAI(base_url=server.url + "/v1", api_key="none")

    def ask(self, system, messages, model=CLAUDE, marks=("system", "end"), **options):
        if model == GPT:
            messages = [{"role": "system", "content": system}, *messages]
            return self.openai.chat.completions.create(model=model, messages=messages, **options)
        block = {"type": "text", "text": system} | ({"cache_control": MARK} if "system" in marks else {})
        options |= {"cache_control": MARK} if "end" in marks else {}
        return self.claude.messages.create(
            model=model, max_tokens=9, system=[block], messages=messages, **options
        )

    def talk(self, name, change=lambda turn: {}, turns=3):
        """One request, in which the conversation grows. `change` gives what is different in a turn."""
        with tollgraph.request(name), tollgraph.agent(name):
            for turn in range(1, turns + 1):
                self.ask(**{"system": system_of(name), "messages": conversation(name, turn)} | change(turn))

    def serve(self, name, change=lambda number: {}):
        """Three requests of one call each."""
        for number in range(3):
            with tollgraph.request(name), tollgraph.agent(name):
                self.ask(**{"system": system_of(name), "messages": said(f"Order {number}?")} | change(number))


def now(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat(timespec="seconds")


def forget_prompts():
    drift._recent = ()
    drift._seen.clear()


def plant(app):
    server = app.server
    app.talk("healthy")
    app.serve("healthy")
    app.talk("healthy-gpt", lambda _: {"model": GPT})
    app.serve("healthy-gpt", lambda _: {"model": GPT})
    app.serve("own-prompts", lambda n: {"system": f"You are own-prompts. {prose(f'task {n}', 9000)}"})
    app.serve("task-last", lambda n: {"system": f"{system_of('task-last')} Task {n}", "model": GPT})
    app.talk("unmarked", lambda _: {"marks": ()})
    app.talk("half-marked", lambda _: {"marks": ("system",)})
    app.serve("end-marked", lambda _: {"marks": ("end",)})
    app.serve("short", lambda _: {"system": f"You are short. {prose('short', 2000)}"})
    app.talk("clock", lambda turn: {"system": f"Now: {now(turn)}. {system_of('clock')}"})
    app.serve("session", lambda _: {"system": f"Id {uuid.uuid4()}. {system_of('session')}", "model": GPT})
    app.serve("lambda", lambda n: forget_prompts() or {"system": f"Now: {now(n)}. {system_of('lambda')}"})
    app.talk("shuffled", lambda turn: {"tools": TOOLS[turn:] + TOOLS[:turn]})
    app.talk("growing", lambda turn: {"tools": TOOLS[: turn + 1]}, turns=2)
    app.talk("switching", lambda turn: {"model": (CLAUDE, "claude-sonnet-4-6")[turn % 2]}, turns=2)

    def edited(turn):
        messages = conversation("editing", turn + 1)
        messages[1]["content"] += f" ({turn})"
        return {"messages": messages}

    app.talk("editing", edited)

    def diagnosed(turn):
        """The provider knows of a change that the request does not show."""
        reason = {"type": "tools_changed", "cache_missed_input_tokens": 1}
        server.clock.skip(400)
        server.queue(Reply("Yes.", extra={"diagnostics": {"cache_miss_reason": reason}} if turn > 1 else {}))
        return {}

    app.talk("diagnosed", diagnosed, turns=2)
    app.talk("slow", lambda _: server.clock.skip(420) or {})

    def lost(_):
        server.queue(Reply("Yes.", usage={"prompt_tokens": 2560, "completion_tokens": 2} | none_cached))
        return {"model": GPT, "messages": said("Again.")}

    none_cached = {"prompt_tokens_details": {"cached_tokens": 0}}
    app.talk("unlucky", lost, turns=2)
    server.queue(*[Reply("Yes.", usage={"prompt_tokens": 2560, "completion_tokens": 2})] * 3)
    app.serve("silent", lambda _: {"model": GPT})

    server.queue(*[Reply("Yes.", delay=1)] * 3)
    with tollgraph.request("parallel"), tollgraph.agent("parallel"), ThreadPoolExecutor() as pool:
        for number in range(3):
            pool.submit(
                copy_context().run, app.ask, system_of("parallel"), said(f"Part {number}"), marks=("system",)
            )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    store = tmp_path_factory.mktemp("misses")
    with ModelServer(strict_caching=True) as server, pytest.MonkeyPatch.context() as patch:
        # Spans are stamped by the server's clock.
        patch.setattr("opentelemetry.sdk.trace.time_ns", server.clock.time_ns)
        tollgraph.instrument(store=store)
        try:
            plant(App(server))
            traces = Recording(store).traces()
        finally:
            tollgraph.uninstrument()
    report = traces.report()
    return SimpleNamespace(
        store=store,
        report=report,
        misses=lambda agent: {
            miss.reason: miss
            for miss in report.cache_misses
            if miss.agent == agent and miss.reason != "first_use"
        },
        billed=lambda agent: [attempt for attempt in server.ledger if attempt.agent == agent],
    )


@pytest.mark.parametrize("agent", ["healthy", "healthy-gpt", "own-prompts", "task-last"])
def test_an_app_that_wastes_nothing_has_only_first_uses(planted, agent):
    assert planted.misses(agent) == {}
    (first_use,) = [miss for miss in planted.report.cache_misses if miss.agent == agent]
    assert first_use.tokens == sum(
        call.input_tokens - call.cache_read_tokens for call in planted.billed(agent)
    )
    assert not first_use.avoidable


@pytest.mark.parametrize(
    ("agent", "reason", "rate", "words"),
    [
        ("unmarked", "not_requested", INPUT, "do not ask for the cache"),
        ("half-marked", "not_requested", INPUT, "No cache mark ends"),
        ("clock", "system_changed", WRITE, "differs from character 6 of 10,8"),
        ("shuffled", "tools_changed", WRITE, "The tools change order."),
        ("growing", "tools_changed", WRITE, "The tool refund comes and goes."),
        ("switching", "model_changed", WRITE, "from claude-sonnet-4-6 to claude-sonnet-4-5"),
        ("slow", "expired", WRITE, "after about 7 minutes, and the cache keeps it for 5 minutes"),
        ("diagnosed", "tools_changed", WRITE, "definitions change"),
    ],
)
def test_a_conversation_misses_what_its_last_call_sent(planted, agent, reason, rate, words):
    calls = planted.billed(agent)
    tokens = sum(last.input_tokens - call.cache_read_tokens for last, call in pairwise(calls))
    (miss,) = planted.misses(agent).values()
    assert (miss.reason, miss.calls, miss.tokens) == (reason, len(calls) - 1, tokens)
    assert miss.cost_usd == pytest.approx(tokens * (rate - READ) / 1e6)
    assert words in miss.detail
    assert miss.from_provider == (agent == "diagnosed")


@pytest.mark.parametrize(
    ("agent", "reason", "kind", "position"),
    [
        ("end-marked", "not_requested", None, None),
        ("short", "too_short", None, None),
        ("parallel", "concurrent", None, None),
        ("session", "system_changed", "id", 4),
        ("lambda", "system_changed", "time", 6),
    ],
)
def test_separate_calls_miss_the_system_prompt_that_they_share(planted, agent, reason, kind, position):
    (miss,) = planted.misses(agent).values()
    assert (miss.reason, miss.calls, miss.kind, miss.position) == (reason, 2, kind, position)
    assert miss.tokens == pytest.approx(2 * count_tokens(planted.billed(agent)[0].prompt.system), rel=0.07)
    assert miss.avoidable == (reason != "too_short")


def test_an_edited_history_misses_the_messages_and_not_the_system_prompt(planted):
    calls = planted.billed("editing")
    (miss,) = planted.misses("editing").values()
    assert (miss.reason, miss.calls) == ("history_changed", 2)
    sent_before = sum(call.input_tokens - calls[1].cache_read_tokens for call in calls[:2])
    assert miss.tokens == pytest.approx(sent_before, rel=0.07)


def test_a_miss_that_the_rules_do_not_predict_is_unexplained(planted):
    (miss,) = planted.misses("unlucky").values()
    assert (miss.reason, miss.tokens) == ("unexplained", 2560)
    assert miss.cost_usd == pytest.approx(2560 * (2 - 0.5) / 1e6)


def test_no_cache_counts_are_not_a_hit_rate_of_zero(planted):
    rates = {agent.name: agent.cache_hit_rate for agent in planted.report.agents}
    assert (rates["silent"], rates["unmarked"]) == (None, 0)
    assert not [miss for miss in planted.report.cache_misses if miss.agent == "silent"]
    assert cache_lines(planted.report)[-1] == "Left out: 3 calls with no cache counts."
    silent = tollgraph.load(planted.store, request_class="silent").report()
    assert (silent.cache.reported, silent.cache.read_share) == (False, None)
    assert cache_lines(silent) == ["not reported, so no input gets the cache's lower price here"]


def test_the_share_that_could_be_read_is_what_a_healthy_twin_reads(planted):
    broken = tollgraph.load(planted.store, request_class="clock").report()
    twin = planted.billed("healthy")[:3]
    share = sum(call.cache_read_tokens for call in twin) / sum(call.input_tokens for call in twin)
    assert broken.cache.read_share == 0
    assert broken.cache.possible_share == pytest.approx(share, abs=0.01)
    assert cache_lines(broken)[1].endswith("at a date and time.")


def test_a_floor_on_the_hit_rate_is_judged_only_where_there_are_counts(planted):
    budgets = dict.fromkeys(("healthy", "clock", "silent"), Budget(min_cache_hit_rate=0.5))
    verdicts = {v.scope: v for v in check_budgets(tollgraph.load(planted.store)._profile, budgets).verdicts}
    assert [verdicts[scope].status for scope in budgets] == ["passed", "breached", "unknown"]
    assert [gap.kind for gap in verdicts["silent"].gaps] == ["no_cache_counts"]
    calls = planted.billed("healthy")
    share = sum(call.cache_read_tokens for call in calls) / sum(call.input_tokens for call in calls)
    assert verdicts["healthy"].value == pytest.approx(share)


def test_in_a_large_store_recent_misses_are_scaled_to_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("tollgraph.analysis.cache.calls.MAX_CALLS", 5)
    asked = (chat("s" * 2_000, [user(100, chr(97 + n))], 10 * n) for n in range(10))
    misses = cache_misses(profile_of(tmp_path, *(request("c", agent("a", one)) for one in asked)))

    # Of the last five calls, four send the system prompt again.
    assert [(m.tokens, m.is_scaled) for m in misses if m.reason == "not_requested"] == [(2 * 4 * 2_000, True)]

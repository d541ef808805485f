import threading

import openai
import pytest
from anthropic.types import ToolUseBlock

import tollgraph
from examples.model_server import Reply, Usage
from tests.support.changed_requests import LONG, SYSTEM, Talk, chat, messages, under
from tests.support.driving import calls_in, chat_messages
from tests.support.sdks import Messages
from tollgraph.model import conventions as names
from tollgraph.model.changes import Changes
from tollgraph.model.errors import TollgraphError
from tollgraph.rewrites.plan import Plan

pytestmark = pytest.mark.usefixtures("recording")
MOVE = Changes(move={"logs": "gpt-5-mini"})


def tools_in(body):
    return [tool["function"]["name"] for tool in body.get("tools", [])]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"remove_loops": {"a:b": 1}}, "(?s)--remove-loops a:b from outside.*--against module:function"),
        ({"prices_on": "2026-06-08"}, "--prices-on 2026-06-08 .*changes no request"),
        ({"service_tier": {"a": "batch"}}, "a batch is another API"),
        ({"hide_tools": {"a": "unused"}}, "which tools a calls"),
        ({"cap_payload": {"a": 5}}, "caller -> callee"),
    ],
)
def test_a_change_that_cannot_be_applied_from_outside_says_why(changes, words):
    with pytest.raises(TollgraphError, match=words):
        Plan(Changes(**changes))


def test_only_the_named_agent_in_the_given_request_is_changed(ask):
    plan = Plan(MOVE | Changes(move={"lgos": "gpt-5-nano"}, cap_tool_result={"fetch": 9}))
    with under(plan):
        assert ask()["model"] == "gpt-5-mini"
        with tollgraph.agent("delegate"):
            assert ask()["model"] == "gpt-5"
    with tollgraph.request(), tollgraph.agent("logs"):
        assert ask()["model"] == "gpt-5"
    assert plan.unmatched() == ["--move lgos=gpt-5-nano", "--cap-tool-result fetch=9"]


def test_agents_go_by_their_aliases(ask, tmp_path):
    (tmp_path / "tollgraph.toml").write_text('[aliases.agents]\nlog_reader_v2 = "logs"')
    with under(Plan(MOVE), "log_reader_v2"):
        assert ask()["model"] == "gpt-5-mini"


def test_requests_side_by_side_keep_their_own_plans(ask, server):
    plans = {"gpt-5-mini": Plan(MOVE), "gpt-5": Plan(Changes())}

    def work(model):
        with under(plans[model]):
            ask(messages=chat_messages(model))

    threads = [threading.Thread(target=work, args=[model]) for model in [*plans] * 6]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [attempt.model == attempt.prompt.last for attempt in server.ledger] == [True] * 12


def test_a_call_that_escalates_stays_on_its_model(ask):
    with under(Plan(Changes(move={"logs": "gpt-5-nano"}))):
        assert [ask(model=model)["model"] for model in ("gpt-5-mini", "gpt-5")] == ["gpt-5-nano", "gpt-5"]


def test_a_move_drops_the_settings_that_the_new_model_refuses(ask):
    with under(Plan(MOVE)):
        body = ask(model="gpt-4o", max_tokens=50, extra_body={"temperature": 0})
    assert body == {"model": "gpt-5-mini", "messages": chat_messages("Hello"), "max_completion_tokens": 50}
    with under(Plan(Changes(move={"logs": "openai/gpt-4.1-mini"}))):
        assert ask(reasoning_effort="high") == {"model": "gpt-4.1-mini", "messages": chat_messages("Hello")}


def test_a_model_that_the_client_cannot_reach_is_never_asked_for(server):
    with under(plan := Plan(MOVE)):
        Messages(server.url, is_async=False).send(stream=False)
    assert [attempt.model for attempt in server.ledger] == ["claude-haiku-4-5"]
    assert plan.failures() == [
        "Cannot apply --move logs=gpt-5-mini: the app's client talks to Anthropic, "
        "and cannot reach a model of OpenAI's."
    ]


def test_a_client_that_is_tied_to_one_deployment_is_not_moved(server, recording):
    client = openai.OpenAI(base_url=f"{server.url}/openai/deployments/big", api_key="none")
    with under(plan := Plan(MOVE)):
        client.chat.completions.create(model="gpt-5", messages=chat_messages("Hello"))
    assert "one Azure deployment" in plan.failures()[0]
    assert calls_in(recording)[0].attributes[names.REQUEST_MODEL] == "gpt-5"


def test_a_request_that_is_bad_anyway_fails_as_it_would_and_blames_no_change(ask, server):
    server.queue(Reply("changed", status=400), Reply("original", status=400))
    with under(plan := Plan(MOVE)):
        with pytest.raises(openai.BadRequestError, match="original"):
            ask()
        assert ask()["model"] == "gpt-5-mini"
    assert plan.failures() == []


@pytest.mark.parametrize("status", [401, 429, 500])
def test_other_errors_are_the_apps_to_handle(ask, server, status):
    server.script = lambda _: Reply(status=status)
    with under(plan := Plan(MOVE)), pytest.raises(openai.APIStatusError):
        ask()
    assert ({attempt.model for attempt in server.ledger}, plan.failures()) == ({"gpt-5-mini"}, [])


def test_a_model_that_the_key_may_not_use_is_a_rejection(ask, server):
    server.queue(Reply(status=403))
    with under(plan := Plan(MOVE)):
        assert ask()["model"] == "gpt-5"
    assert "HTTP 403" in plan.failures()[0]


def test_a_full_flex_tier_sends_this_call_as_usual_and_stays_on(ask, server):
    server.queue(*[Reply(status=429)] * 3)
    with under(Plan(Changes(service_tier={"logs": "flex"}))):
        assert [ask().get("service_tier") for _ in range(2)] == [None, "flex"]


def test_a_rejected_attempt_is_not_billed_and_does_not_count_toward_a_cap(ask, server, recording, tmp_path):
    (tmp_path / "tollgraph.toml").write_text(
        '[models.gpt-5]\ninput = 1\noutput = 2\n[caps."*"]\ncalls = 1\nenforce = true'
    )
    tollgraph.instrument(store=recording.store)
    server.queue(Reply(status=404), Reply(tokens=Usage(1_000, 500)))
    with under(Plan(MOVE)):
        ask()
    report = recording.report()
    assert (report.totals.calls, report.totals.failed_attempts) == (1, 1)
    assert dict(report.causes.ranked()) == {"core": 0.002}


def test_a_forced_tool_stays_and_a_choice_goes_with_the_last_tool(ask):
    plan = Plan(Changes(hide_tools={"logs": "unused"}), called_tools={})
    request = chat(Talk("gpt-5", results=()))
    with under(plan):
        assert tools_in(ask(**request, tool_choice={"type": "function", "function": {"name": "grep"}})) == [
            "grep"
        ]
        assert tools_in(ask(**request, tool_choice="required")) == ["fetch", "grep", "research"]
        assert set(ask(**request, tool_choice="auto", parallel_tool_calls=False)) == {"model", "messages"}


def test_a_dropped_agent_that_runs_all_the_same_is_a_failure(ask):
    with under(plan := Plan(Changes(drop=["critic"]))), tollgraph.tool("review"), tollgraph.agent("critic"):
        ask()
    assert "--hide-tools logs=review" in plan.failures()[0]


def test_a_capped_payload_keeps_its_bytes_as_the_run_grows(ask):
    first = chat_messages("x" * 5_000, SYSTEM)
    later = [*first, {"role": "assistant", "content": LONG}, {"role": "user", "content": LONG}]
    with under(Plan(Changes(cap_payload={"lead:logs": 200})), "lead"):
        with tollgraph.agent("logs"):
            one, two = ask(messages=first)["messages"], ask(messages=later)["messages"]
        with tollgraph.agent("other"), tollgraph.agent("logs"):
            assert ask(messages=first)["messages"] == first
    assert sum(len(message["content"]) for message in one) == 800
    assert two == [*one, *later[2:]]


def test_a_system_prompt_that_never_repeats_ends_the_marks(server):
    client = Messages(server.url, is_async=False)
    with under(plan := Plan(Changes(cache_prefix={"logs": None}))):
        for second in range(9):
            client.send(system=f"It is 10:00:0{second}.", stream=False)
    assert [bool(attempt.prompt.cache_marks) for attempt in server.ledger] == [True] * 7 + [False] * 2
    assert "a clock or an id" in plan.failures()[0]


def test_marks_are_read_by_the_next_call(server):
    client, plan = Messages(server.url, is_async=False), Plan(Changes(cache_history=["logs"]))
    talks = [Talk(client.model, "why " * 2_000, results=Talk.results[:turns]) for turns in range(3)]
    with under(plan):
        for talk in talks:
            client.resource.create(**messages(talk))
    first, second, third = server.ledger
    assert (second.cache_read_tokens, third.cache_read_tokens) == (first.input_tokens, second.input_tokens)


def test_an_answer_that_is_passed_back_as_the_sdks_objects_still_names_its_tool(server):
    client = Messages(server.url, is_async=False).resource
    asked = [ToolUseBlock(type="tool_use", id="1", name="search", input={})]
    result = [{"type": "tool_result", "tool_use_id": "1", "content": "x" * 9_000}]
    talk = [
        {"role": role, "content": said}
        for role, said in (("user", "Hi"), ("assistant", asked), ("user", result))
    ]

    with under(Plan(Changes(cap_tool_result={"search": 100}))):
        client.create(model="claude-haiku-4-5", max_tokens=9, messages=talk)
        client.create(model="claude-haiku-4-5", max_tokens=9, messages=iter(talk))

    changed, untouched = (attempt.prompt.body["messages"] for attempt in server.ledger)
    assert (len(changed[2]["content"][0]["content"]), len(untouched[2]["content"][0]["content"])) == (
        400,
        9_000,
    )
    assert changed[:2] == untouched[:2]

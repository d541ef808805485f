"""The corners of each format, which no server is needed to see."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.changed_requests import MARK, MASK, POINT, Talk, converse, messages
from tollgraph.rewrites.cache_marks import with_cached_history, with_cached_prefix
from tollgraph.rewrites.draft import CannotApply, Draft
from tollgraph.rewrites.effort import with_effort
from tollgraph.rewrites.models import moved
from tollgraph.rewrites.shortening import cut, with_capped_results, with_masked_results
from tollgraph.rewrites.tools import without_tools

CLAUDE = "claude-opus-5-5"
ON_AWS = "us.anthropic.claude-opus-4-6-v1"


@given(st.integers(0, 3_000), st.integers(50, 2_000))
def test_a_cut_fits_its_limit_and_a_second_changes_nothing(size, limit):
    shorter = cut("x" * size, limit)
    assert min(size, limit - 3) <= len(shorter) <= limit
    assert cut(shorter, limit) == shorter


@pytest.mark.parametrize(
    ("kind", "platform", "model", "target", "sent"),
    [
        ("chat", "openai", "gpt-5", "openai:gpt-5-mini", "gpt-5-mini"),
        ("chat", "openrouter", "openai/gpt-5", "gpt-5-mini", "openai/gpt-5-mini"),
        ("chat", "openrouter", "openai/gpt-5", "google/gemini-3-flash", "google/gemini-3-flash"),
        ("chat", None, "gpt-5", "claude-haiku-4-5", "claude-haiku-4-5"),
        ("converse", "aws.bedrock", ON_AWS, "us.amazon.nova-lite-v1:0", "us.amazon.nova-lite-v1:0"),
        ("converse", "aws.bedrock", ON_AWS, "zai.glm-4.7", "zai.glm-4.7"),
        ("chat", "openai", "gpt-5", "claude-haiku-4-5", None),
        ("gemini", "gcp.vertex_ai", "gemini-3-pro", "gpt-5", None),
        ("converse", "aws.bedrock", ON_AWS, "gemini-2.5-flash", None),
        ("messages", "aws.bedrock", ON_AWS, "us.amazon.nova-lite-v1:0", None),
    ],
)
def test_a_model_is_written_as_the_client_needs_it_or_refused(kind, platform, model, target, sent):
    draft = Draft(kind, model, {}, platform)
    if sent:
        assert moved(draft, target).model == sent
    else:
        with pytest.raises(CannotApply):
            moved(draft, target)


def test_a_model_from_before_effort_levels_gets_none():
    body = {"model": CLAUDE, "thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}
    assert moved(Draft("messages", CLAUDE, body), "claude-haiku-4-5").body == {"model": "claude-haiku-4-5"}


def test_geminis_level_replaces_its_budget_in_either_spelling():
    body = {"generationConfig": {"thinkingConfig": {"thinking_budget": 9_000, "include_thoughts": True}}}
    config = with_effort(Draft("gemini", "gemini-3-pro", body), "low").body["generationConfig"]
    assert config == {"thinkingConfig": {"include_thoughts": True, "thinkingLevel": "LOW"}}


@pytest.mark.parametrize("budget", ["500", "4000"])
def test_a_budget_that_claude_would_refuse_is_not_sent(budget):
    with pytest.raises(CannotApply):
        with_effort(Draft("messages", CLAUDE, {"max_tokens": 4_000}), budget)


def test_results_that_came_back_together_are_one_turn():
    def turn(*keys):
        calls = [{"type": "function_call", "call_id": key, "name": "fetch"} for key in keys]
        return calls + [{"type": "function_call_output", "call_id": key, "output": key * 99} for key in keys]

    items = with_masked_results(Draft("responses", "gpt-5", {"input": turn(*"ab") + turn(*"cd")}), 1).body[
        "input"
    ]
    assert [item["output"] for item in items if "output" in item] == [MASK, MASK, "c" * 99, "d" * 99]


def test_a_capped_result_keeps_its_picture_and_its_mark():
    body, picture = messages(Talk(CLAUDE)), {"type": "image", "source": {}}
    body["messages"][2]["content"][0]["content"] = [
        picture,
        {"type": "text", "text": "x" * 999, "cache_control": MARK},
    ]
    text, other = with_capped_results(Draft("messages", CLAUDE, body), "fetch", 50).at(
        "messages", 2, "content", 0, "content"
    )
    assert (len(text["text"]), text["cache_control"], other) == (200, MARK, picture)


def test_a_hidden_tools_mark_moves_to_the_last_that_stays():
    body = messages(Talk(CLAUDE))
    body["tools"][-1]["cache_control"] = MARK
    tools = without_tools(Draft("messages", CLAUDE, body), "research".__eq__).body["tools"]
    assert [(tool["name"], tool.get("cache_control")) for tool in tools] == [("fetch", None), ("grep", MARK)]


def test_converse_keeps_its_tools_while_its_history_has_tool_calls():
    body = converse(Talk(ON_AWS))
    body["toolConfig"]["tools"].append(POINT)
    assert without_tools(Draft("converse", ON_AWS, body), lambda _: True).body == body
    start = body | {"messages": body["messages"][:1]}
    assert "toolConfig" not in without_tools(Draft("converse", ON_AWS, start), lambda _: True).body


def test_a_new_mark_is_never_the_fifth_nor_shorter_than_a_later_one():
    def with_marks(count):
        blocks = [{"type": "text", "text": "a", "cache_control": MARK | {"ttl": "1h"}}] * count
        said = [{"role": "user", "content": blocks}, {"role": "user", "content": "b"}]
        return Draft("messages", CLAUDE, {"system": "s", "messages": said})

    assert with_cached_prefix(with_marks(3)).at("system", 0, "cache_control", "ttl") == "1h"
    assert with_cached_history(with_cached_prefix(with_marks(4))) == with_marks(4)

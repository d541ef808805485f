"""Claude Code's OpenTelemetry spans, as its monitoring guide describes them."""

from pathlib import Path

from tests.ingest.transcripts.made_up import answer_of, edges, moment, write


def span(own, parent, kind, start, end, **attributes):
    ids = {"trace_id": "ab" * 16, "span_id": f"{own:016x}", "parent_span_id": parent and f"{parent:016x}"}
    times = {"start_time": moment(start), "end_time": moment(end)}
    return ids | times | {"name": f"claude_code.{kind}", "attributes": attributes}


def call(own, parent, start, agent=None, source="repl_main_thread"):
    counts = {"model": "claude-sonnet-4-5", "input_tokens": 100 * own, "output_tokens": 5}
    return span(
        own, parent, "llm_request", start, start + 1, agent_id=agent, query_source_safe=source, **counts
    )


def test_subagents_are_named_by_their_calls_and_a_hook_is_no_person():
    spans = [
        span(1, None, "interaction", 0, 60),
        call(2, 1, 0),
        span(3, 1, "tool", 2, 10, tool_name="Agent", tool_name_safe="Agent"),
        call(4, 3, 2, "a", "agent.builtin.Explore"),
        span(5, 3, "tool", 4, 6, tool_name="Grep", agent_id="a"),
        call(6, 3, 7, "a", "agent.builtin.Explore"),
        span(7, 1, "tool", 11, 20, tool_name="Agent", tool_name_safe="Agent", subagent_type="reviewer"),
        call(8, 7, 12, "b", "agent.custom"),
        span(9, 1, "tool", 21, 40, tool_name="Workflow"),
        span(10, 9, "tool.blocked_on_user", 21, 24, source="user_temporary"),
        span(11, 5, "tool.blocked_on_user", 4, 5, source="hook"),
        call(12, 9, 25, "c", "agent.builtin.workflow-subagent"),
        call(13, 9, 25, "d", "agent.builtin.workflow-subagent"),
    ]

    report = answer_of("report", write(Path("spans.jsonl"), spans))

    assert edges(report) == {
        ("(user)", "claude-code"): (1, 1),
        ("claude-code", "Explore"): (1, 2),
        ("claude-code", "reviewer"): (1, 1),
        ("claude-code", "workflow-subagent"): (2, 2),
    }
    assert report["totals"]["human_wait_s"] == 3
    assert [row["agent"] for row in report["content"] if row["name"] == "Grep"] == ["Explore"]

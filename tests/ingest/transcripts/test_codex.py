from pathlib import Path

import pytest

from tests.ingest.transcripts.made_up import (
    answer_of,
    edges,
    imported_tokens,
    moment,
    run,
    totals,
    words,
    write,
)


class Rollout:
    def __init__(self, thread, second=0, **meta):
        self.lines, self.second, self.total = [], second, {}
        self.add("session_meta", id=thread, model_provider="openai", **meta)

    def add(self, line_type, **payload):
        self.second += 2
        self.lines.append({"timestamp": moment(self.second), "type": line_type, "payload": payload})
        return self

    def user(self):
        self.add("event_msg", type="user_message", message=words(40))
        self.add("response_item", type="message", role="user", content=[{"text": words(40)}])
        return self.add("turn_context", model="gpt-5-codex", effort="high")

    def count(self, tokens_in, tokens_out, *, has_record=False):
        last = {"input_tokens": tokens_in, "cached_input_tokens": 0, "output_tokens": tokens_out}
        self.total = {name: self.total.get(name, 0) + count for name, count in last.items()}
        if has_record:
            self.add("token_usage_record", usage=last)
        info = {"total_token_usage": self.total, "last_token_usage": last}
        return self.add("event_msg", type="token_count", info=info).add(
            "event_msg", type="token_count", info=info
        )

    def shell(self):
        return self.add(
            "response_item", type="function_call", name="shell", call_id="c1", arguments=words(40)
        )

    def output(self):
        return self.add("response_item", type="function_call_output", call_id="c1", output=words(2_000))

    def says(self):
        return self.add("response_item", type="message", role="assistant", content=[{"text": words(40)}])


def parent():
    return Rollout("p").user().shell().count(1_000, 10).output().says().count(1_510, 20)


ORDERS = {
    "usage after the call": parent,
    "usage after the result": lambda: (
        Rollout("p").user().shell().output().count(1_000, 10).says().count(1_510, 20)
    ),
    "usage first": lambda: Rollout("p").user().count(1_000, 10).shell().output().count(1_510, 20).says(),
    "usage in two kinds of line": lambda: (
        Rollout("p")
        .user()
        .shell()
        .count(1_000, 10, has_record=True)
        .output()
        .says()
        .count(1_510, 20, has_record=True)
    ),
}


@pytest.mark.parametrize("order", ORDERS)
def test_each_call_counts_once_and_its_tool_result_is_known(order):
    report = answer_of("report", write(Path("r.jsonl"), ORDERS[order]().lines))

    assert totals(report) == (1, 2, 2_510, 30)
    assert [(row["name"], row["tokens"]) for row in report["content"] if row["name"]] == [("shell", 500)]


def child(is_restamped, **meta):
    copied = parent()
    rollout = Rollout("c", copied.second, forked_from_id="p", **meta)
    stamp = {"timestamp": rollout.lines[0]["timestamp"]} if is_restamped else {}
    rollout.lines += [line | stamp for line in copied.lines]
    rollout.total = copied.total
    return rollout.user().says().count(2_000, 5)


@pytest.mark.parametrize("is_restamped", [True, False])
def test_a_subagent_does_not_pay_for_the_history_that_it_copies(is_restamped):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "p", "agent_role": "explorer"}}}
    write(Path("sessions/2/p.jsonl"), parent().lines)
    path = write(Path("sessions/1/c.jsonl"), child(is_restamped, source=source).lines)

    report = answer_of("report", "sessions")

    assert totals(report) == (1, 3, 4_510, 35)
    assert edges(report) == {("(user)", "main"): (1, 2), ("main", "explorer"): (1, 1)}
    assert imported_tokens(path) == (1, 1, 2_000, 5)


def test_a_fork_is_a_conversation_of_its_own():
    write(Path("sessions/p.jsonl"), parent().lines)
    write(Path("sessions/c.jsonl"), child(True).lines)

    assert imported_tokens("sessions") == (2, 3, 4_510, 35)


def test_a_rollout_that_has_grown_can_be_imported_again():
    lines = parent().user().says().count(1_600, 1).lines
    for size in (7, 9, 99):
        run("import", write(Path("r.jsonl"), lines[:size]))

    assert totals(answer_of("report")) == (2, 3, 4_110, 31)

"""A profile's calls, as the simulator takes them."""

from collections.abc import Hashable

import msgspec

from tollgraph.analysis.cache.cuts import Shape, cuts_of, merged, with_implied_marks
from tollgraph.analysis.cache.rules import rules_for
from tollgraph.analysis.cache.simulator import Call, prefix_of
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question, Row
from tollgraph.prompts.layout import Layout

# Of a larger store, only the most recent requests are replayed, with about this many calls.
MAX_CALLS = 20_000
_LAYOUTS = msgspec.json.Decoder(Layout)


def _layout(text: str | None) -> Layout | None:
    try:
        return _LAYOUTS.decode(text) if text else None
    except msgspec.DecodeError:  # any sender can set the attribute
        return None


def _head_keys(row: Row, layout: Layout | None) -> tuple[Hashable, Hashable]:
    if layout:
        return (layout.tools, row["tools_chars"]), (layout.system, row["system_chars"])
    # One checksum covers both. With none, they are known to stay the same only within the thread.
    both = row["thread_key"] if row["prefix_checksum"] is None else row["prefix_checksum"]
    return (both, row["tools_chars"]), (both, row["system_chars"])


def _call(row: Row, previous: Call | None) -> Call:
    layout = _layout(row["layout"])
    tools_key, system_key = _head_keys(row, layout)
    rules = rules_for(row["provider"], row["model_name"])
    if options := layout and layout.cache:
        if rules.bills_writes and options.key is not None:  # on older models, a key only steers the routing
            tools_key = (tools_key, options.key)
        rules = rules.asked_for(options.ttl, options.mode)
    call = Call(
        row["request_key"], row["ordinal"], row["agent"], row["thread_key"], row["turn"],
        row["start_ns"], row["ready_ns"],
        row["provider"], row["model"], rules, row["is_batch"],
        row["input_tokens"], row["cache_read_tokens"], row["cache_write_tokens"], row["reports_cache"],
        tools_key, system_key, row["tools_tokens"] + row["system_tokens"], (), layout, row["tools_tokens"],
        row["system_chars"],
    )  # fmt: skip
    end_tokens = row["input_tokens"] - row["hosted_tokens"]
    shape = Shape(row["tools_chars"], row["system_chars"], row["unknown_tokens"], end_tokens, row["is_whole"])
    return call._replace(cuts=cuts_of(call, shape, previous))


def _with_known_sizes(call: Call, ends: dict[Hashable, int]) -> Call:
    """Characters do not show where hosted results lie, but the size of an earlier prompt that ended there does."""
    if call.turn > 1 or not (call.cuts and call.layout and call.layout.hosted):
        return call
    *inner, end = call.cuts
    sized = [
        cut._replace(tokens=min(ends.get(prefix_of(call, cut), cut.tokens), end.tokens)) for cut in inner
    ]
    return call._replace(cuts=merged([*sized, end]))


def recent_part(profile: Profile) -> Profile:
    """It has the same recent requests, and reads only their buckets."""
    return profile.recent(MAX_CALLS)


def choose_recent_requests(question: Question, most: int | None = None) -> None:
    """Makes the table `recent_request`, which bounds the time and memory of what follows call after call."""
    question.run(sql("analysis/cache/recent_requests"), most=most or MAX_CALLS)


def load_calls(question: Question, most: int | None = None) -> list[Call]:
    """The chat calls with usage, in order of their start.

    It leaves the table `recent_request` in `question`, with the key of each request that they come from.
    """
    choose_recent_requests(question, most)
    rows = question.rows(sql("analysis/cache/calls"))
    # Only a mark after the system prompt lets the first call of a thread read anything.
    share_heads = {row["model"] for row in rows if row["turn"] == 1 and row["cache_read_tokens"]}
    keep_an_hour = {row["agent"] for row in rows if row["writes_for_an_hour"]}
    calls: list[Call] = []
    latest: dict[int, Call] = {}
    ends: dict[Hashable, int] = {}
    for row in rows:
        call = _with_known_sizes(_call(row, latest.get(row["thread_key"])), ends)
        if call.cuts and call.cuts[-1].section == "messages":
            ends[prefix_of(call, call.cuts[-1])] = call.cuts[-1].tokens
        ttl = "1h" if call.agent in keep_an_hour else ""
        latest[call.thread] = call = with_implied_marks(call, ttl, marks_head=call.model in share_heads)
        calls.append(call)
    return calls

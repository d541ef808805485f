"""The simulator against what providers really billed. The recordings are not ours, so these may be skipped."""

import pytest

from benchmarks.recordings import RECORDINGS, as_traces, recorded
from tests.support.conversations import described
from tests.support.graphs import agent, call, profile_of, request
from tollgraph.analysis.cache.calls import load_calls
from tollgraph.analysis.cache.simulator import simulate
from tollgraph.analysis.savings.whatif import what_if
from tollgraph.config.schema import Config
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile
from tollgraph.providers.messages import prompt_of

pytestmark = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recordings are absent")


def simulated(folder, traces):
    profile = profile_of(folder, *traces)
    with profile.question() as question:
        calls = load_calls(question)
    return list(zip(calls, simulate(calls), strict=True))


def anthropic_input(usage):
    return usage["input_tokens"] + usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]


def anthropic_cost(tokens, read, five_minutes, hour):
    return tokens - 0.9 * read + 0.25 * five_minutes + hour


def test_every_cold_anthropic_call_hits_or_misses_as_recorded(tmp_path):
    cold = [one["calls"] for one in recorded("cache/anthropic") if not one["warm_start"]]

    def span(sent):
        body = sent["request"]
        prompt = prompt_of(body.get("system"), body.get("tools"), body["messages"], body)
        return call(
            anthropic_input(sent["usage"]),
            sent["usage"]["output_tokens"],
            model=body["model"],
            **described(prompt),
        )

    traces = [request("cold", agent("a", *map(span, calls)), day=day) for day, calls in enumerate(cold)]
    usages = [sent["usage"] for calls in cold for sent in calls]
    outcomes = [outcome for _, outcome in simulated(tmp_path, traces)]
    billed = predicted = 0
    for usage, outcome in zip(usages, outcomes, strict=True):
        tokens, read = anthropic_input(usage), usage["cache_read_input_tokens"]
        hour = usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens", 0)
        billed += anthropic_cost(tokens, read, usage["cache_creation_input_tokens"] - hour, hour)
        predicted += anthropic_cost(
            tokens, outcome.read, outcome.written.get("5m", 0), outcome.written.get("1h", 0)
        )
    print(f"{len(usages)} calls; input costs {predicted / billed - 1:+.2%}")

    assert [one.read > 0 for one in outcomes] == [usage["cache_read_input_tokens"] > 0 for usage in usages]
    assert predicted == pytest.approx(billed, rel=0.02)


def test_the_support_agents_bill_is_predicted_from_its_prompts(tmp_path):
    conversations = [one for run in recorded("tau2/agent") for one in run["conversations"]]
    origin = min(one["start"] for one in conversations)

    def span(conversation, sent):
        prompt = prompt_of(
            conversation["system"], conversation["tools"], conversation["messages"][: sent["seen"]]
        )
        usage, times = sent["usage"], (sent["start"] - origin, sent["end"] - origin)
        return call(
            usage["input"], usage["output"], model=conversation["model"], at=times, **described(prompt)
        )

    traces = [
        request("support", agent("a", *(span(one, sent) for sent in one["calls"]))) for one in conversations
    ]
    output = sum(sent["usage"]["output"] for one in conversations for sent in one["calls"])
    inputs = sum(2 * one.input_tokens - 1.5 * outcome.read for one, outcome in simulated(tmp_path, traces))
    print(f"${(inputs + 8 * output) / 1e6:.4f}")

    assert (inputs + 8 * output) / 1e6 == pytest.approx(5.7916, rel=0.05)


def test_masking_old_results_of_a_cached_coding_agent_costs_more(tmp_path):
    traces = as_traces("tokbench/claude", tmp_path)
    profile = open_profile([traces], None, Config(), Filters())
    agents = [row["name"] for row in profile.rows("SELECT name FROM agents")]
    ratio = what_if(profile, mask_tool_results=dict.fromkeys(agents, 10)).cost_ratio
    print(f"{ratio - 1:+.1%}")

    # A separate prototype measured 1.35 with a cache that can be read up to any token. Claude's ends only at marks.
    assert 1.35 < ratio < 2

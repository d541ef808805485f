"""Each finding stands on its own cost. A fresh input token costs 1 millionth of a dollar, and a cached one 0.1."""

import pytest

from tests.support.graphs import agent, call, micro, request, traces_of


def reader(turns, start=100, cached=lambda sent_before: 0):
    """Its prompt grows by 1,000 tokens a turn."""
    sizes = [start + 1_000 * turn for turn in range(turns)]
    return agent("reader", *(call(size, 0, cache_read_tokens=cached(max(size - 1_000, 0))) for size in sizes))


def found(folder, *traces):
    return {one.kind: micro(one.cost_usd) for one in traces_of(folder, *traces).report().findings}


@pytest.mark.parametrize(("other", "findings"), [(100_000, {"context": 10_000}), (120_000, {})])
def test_rereading_is_found_from_a_twentieth_of_the_bill(tmp_path, other, findings):
    # The reader costs 10,500. Of its 10,000 of context, 6,000 were sent before.
    assert found(tmp_path, request("a", reader(5)), request("b", agent("other", call(other, 0)))) == findings


def test_a_cached_system_prompt_does_not_hide_an_uncached_history(tmp_path):
    steady = reader(5, start=20_000, cached=lambda sent_before: min(sent_before, 20_000))
    assert found(tmp_path, request("a", steady)) == {"context": 10_000}


@pytest.mark.parametrize(
    "run", [reader(2), reader(9, cached=lambda sent: sent), reader(9, cached=lambda _: None)]
)
def test_a_first_reading_a_cached_history_and_an_unreported_cache_are_no_finding(tmp_path, run):
    assert found(tmp_path, request("a", run)) == {}


def test_a_small_fan_out_is_found_beside_a_large_context(tmp_path):
    workers = [agent(name, call(100, 200, at=(2, 3)), at=(2, 3)) for name in "xyz"]
    traces = [request("a", agent("boss", call(100, 0, at=(0, 1)), *workers)) for _ in range(3)]
    assert found(tmp_path, *traces, request("b", reader(9))) == {"context": 36_000, "fan_out": 3 * 1_000}

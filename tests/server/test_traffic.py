import random

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.server.harness import as_protobuf, conversation, conversations, eventually
from tollgraph.ingest.model import Span
from tollgraph.server import held_traces
from tollgraph.server.held_traces import HeldTraces

MINI_USD = (400 * 0.15 + 40 * 0.60) / 1e6  # of one conversation


def scrape(client, name, *labels):
    """The counter's totals by these labels."""
    totals = {}
    for family in text_string_to_metric_families(client.ask("GET", "/metrics").body.decode()):
        for sample in family.samples if family.name == f"tollgraph_{name}" else ():
            key = " ".join(sample.labels[label] for label in labels)
            totals[key] = totals.get(key, 0) + sample.value
    return {key: total for key, total in totals.items() if total}


def send(client, *batches):
    for spans in batches:
        assert client.post(as_protobuf(spans)).status == 200


def test_each_call_counts_once_in_any_order_batch_or_repeat(listen, monkeypatch):
    monkeypatch.setattr("tollgraph.server.traffic.INTERVAL_S", 0.05)
    monkeypatch.setattr(held_traces, "QUIET_S", 0)
    client, spans = listen(), conversations(25)
    spans[-1]["attributes"]["gen_ai.request.model"] = "home-made"
    spans[-3]["attributes"]["gen_ai.usage.cache_read.input_tokens"] = 80
    spans[-2]["attributes"]["tollgraph.contract.violations"] = ["cap:calls"]
    spans[-7]["attributes"]["gen_ai.usage.input_tokens"] = 100_100
    twice = random.Random(1).sample(spans * 2, 200)
    send(client, *(twice[start : start + 40] for start in range(0, 200, 40)))

    assert eventually(lambda: scrape(client, "requests", "tollgraph_request_class")) == {"triage": 25}
    assert scrape(client, "calls", "tollgraph_caller", "gen_ai_agent_name") == {
        "(user) triage": 25,
        "triage billing é": 25,
    }
    cost_usd = 25 * MINI_USD + (100_000 * 0.15 - 80 * 0.075 - 300 * 0.15 - 30 * 0.60) / 1e6
    assert scrape(client, "cost_usd", "gen_ai_request_model") == {"gpt-4o-mini": pytest.approx(cost_usd)}
    assert scrape(client, "calls_without_cost", "gen_ai_request_model") == {"home-made": 1}
    assert scrape(client, "cache_read_tokens") == {"": 80}
    assert scrape(client, "cap_hits", "tollgraph_cap") == {"calls": 1}
    assert scrape(client, "runaways", "tollgraph_runaway") == {"outlier": 1}


def test_late_spans_add_only_what_is_new(listen, count_now):
    client = listen()
    triage, first_call, billing, second_call = conversation(0)
    wrapper = {**second_call, "id": "00000000000000aa"}  # another tracer's span around the same call
    second_call["parent"] = wrapper["id"]
    triage["attributes"]["tollgraph.request.id"] = "one"

    send(client, [triage, wrapper])
    count_now()
    assert scrape(client, "calls") == {"": 1}
    send(client, [second_call, billing, first_call], [triage, wrapper])
    count_now()

    assert (scrape(client, "calls"), scrape(client, "requests")) == ({"": 2}, {"": 1})
    assert scrape(client, "cost_usd") == {"": pytest.approx(MINI_USD)}


def test_an_exporters_running_count_of_losses_is_not_summed(listen):
    client, [note, *_] = listen(), conversation(0)
    send(client, *([{**note, "attributes": {"tollgraph.spans.dropped": lost}}] for lost in (5, 12, 5, 12)))

    assert scrape(client, "spans_lost") == {"": 12}


def test_a_running_request_is_looked_at_each_minute_and_counted_after_ten():
    held = HeldTraces()
    held.add([Span("a", 2, 1, 0, 1)], now=0)

    def due(now):
        return [each.uncounted for each in held.take_due(now).values()]

    assert [due(now) for now in (59, 60, 599, 600, 9_999)] == [[], [0], [], [1], []]


def test_memory_is_bounded_and_what_was_never_counted_is_admitted(monkeypatch):
    monkeypatch.setattr(held_traces, "MAX_BYTES", 100_000)
    held = HeldTraces()
    held.add([Span(str(number), 1, None, 0, 1) for number in range(1_000)], now=0)

    kept = len(held.take_due(60))
    assert 0 < kept < 50 and held.spans_forgotten == 1_000 - kept

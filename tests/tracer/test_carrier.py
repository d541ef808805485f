import email.message
import json
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider

import tollgraph
from examples.model_server import ModelServer
from tollgraph.tracer import carrier as carriers

TRACE, SPAN = "ab" * 16, "cd" * 8
TRACEPARENT = f"00-{TRACE}-{SPAN}-01"
IDS = f"trace={TRACE}&span={SPAN}"


def serve(carrier, agent="billing"):
    """The recipient's side, in a context that knows nothing of the sender's."""

    def handle():
        with tollgraph.extract(carrier), tollgraph.agent(agent), tollgraph.model_call("gpt-4.1") as call:
            call.usage(100, 10)

    Context().run(handle)


def sent(**options):
    with tollgraph.request("refund"), tollgraph.agent("triage"):
        return tollgraph.inject(**options)


def test_caller_class_and_description_cross(recording):
    with tollgraph.request("refund"), tollgraph.agent("triage"):
        tollgraph.handoff("billing", purpose="escalation", payload={"order": "SECRET"}, reason="SECRET!")
        message = json.dumps(tollgraph.inject({"job": 7}, to="billing", retries=2))
    serve(json.loads(message))

    [send], [receipt] = recording.spans("send"), recording.spans("receive")
    [run] = recording.spans("invoke_agent billing")
    assert "SECRET" not in message
    assert len({span.trace for span in recording.spans()}) == 1
    assert (run.parent, receipt.parent, receipt.end - receipt.start) == (receipt.id, send.id, 0)
    assert send.attributes["tollgraph.handoff.recipient"] == "billing"
    assert send.attributes["tollgraph.retries"] == 2
    assert receipt.attributes == {"tollgraph.request.class": "refund"}
    assert {key: value for key, value in run.attributes.items() if key.startswith("tollgraph.")} == {
        "tollgraph.caller": "triage",
        "tollgraph.handoff.kind": "delegate",
        "tollgraph.handoff.purpose": "escalation",
        "tollgraph.handoff.payload.bytes": 6,
        "tollgraph.handoff.payload.keys": ["order"],
        "tollgraph.handoff.reason.chars": 7,
    }


def test_a_description_reaches_one_run_even_in_a_request_and_a_thread(recording):
    tollgraph.handoff("billing", purpose="clarification")
    first, second = tollgraph.inject(to="billing"), tollgraph.inject(to="billing")
    with tollgraph.extract(first), tollgraph.request(), ThreadPoolExecutor(1) as pool:
        for name in ("guard", "billing", "billing"):
            pool.submit(tollgraph.agent(name)(lambda: None)).result()
    serve(second)

    purposes = [span.attributes.get("tollgraph.handoff.purpose") for span in recording.spans("invoke_agent")]
    assert purposes == [None, "clarification", None, None]


def test_a_declared_transfer_links_to_its_sender(recording):
    with tollgraph.agent("triage"):
        tollgraph.handoff("billing", kind="transfer")
        carrier = tollgraph.inject(to="billing")
    serve(carrier)

    triage, billing = recording.spans("invoke_agent")
    assert (billing.attributes["tollgraph.handoff.kind"], billing.links) == ("transfer", [triage.id])


def test_the_class_and_caller_cross_a_relay(recording):
    with tollgraph.extract(sent()):
        onward = tollgraph.inject()
    serve(onward)

    [run] = recording.spans("invoke_agent billing")
    assert run.attributes["tollgraph.request.class"] == "refund"
    assert run.attributes["tollgraph.caller"] == "triage"


def test_waiting_covers_the_recipient_and_its_attempts(recording):
    with (
        pytest.raises(TimeoutError),
        tollgraph.agent("triage"),
        tollgraph.inject(to="billing", wait=True) as headers,
    ):
        serve(tollgraph.inject(headers, to="billing", retries=1))
        with tollgraph.tool("local work"):
            raise TimeoutError

    [send], [run] = recording.spans("send"), recording.spans("invoke_agent billing")
    assert send.start < run.start < run.end < send.end
    assert send.failed and send.attributes["tollgraph.retries"] == 1
    assert [span.name for span in recording.spans() if span.parent == send.id] == ["receive billing"]


def test_started_shows_before_the_recipient_finishes(recording):
    carrier = sent(to="billing")
    assert not recording.spans("receive")
    with tollgraph.extract(carrier), tollgraph.agent("billing"):
        assert len(recording.spans("receive")) == 1
        assert not recording.spans("invoke_agent billing")


def test_another_tracer_may_replace_traceparent(recording):
    carrier = sent(to="billing")
    [send] = recording.spans("send")
    serve({**carrier, "traceparent": f"00-{send.trace}-{SPAN}-01"})
    serve({**carrier, "traceparent": TRACEPARENT})

    same_trace, other_trace = recording.spans("invoke_agent billing")
    assert [span.parent for span in recording.spans("receive")] == [send.id]
    assert (same_trace.trace, other_trace.trace) == (send.trace, TRACE)
    assert "tollgraph.caller" not in other_trace.attributes


def as_message(carrier):
    message = email.message.Message()
    for key, value in carrier.items():
        message[key.title()] = value
    return message


@pytest.mark.parametrize(
    "transport",
    [
        as_message,
        lambda carrier: {key.upper(): value for key, value in carrier.items()},
        lambda carrier: [(key.encode(), value.encode()) for key, value in carrier.items()],
    ],
)
def test_carriers_read_as_transports_give_them(recording, transport):
    serve(transport(sent(to="billing")))

    assert recording.spans("invoke_agent billing")[0].attributes["tollgraph.caller"] == "triage"


@pytest.mark.parametrize(
    "carrier",
    [
        None,
        7,
        "traceparent",
        [1, (2,), ("traceparent", None)],
        {"traceparent": "nonsense", "tollgraph": f"{IDS}&caller=x"},
        {"traceparent": f"00-{'0' * 32}-{SPAN}-01"},
        {"traceparent": ["a", "b"], 3: 4},
        {"traceparent": TRACEPARENT + " " * 1_000_000},
    ],
    ids=range(8),
)
def test_a_bad_carrier_is_ignored(recording, caplog, carrier):
    with tollgraph.agent("local"), tollgraph.extract(carrier), tollgraph.agent("billing"):
        pass

    local, billing = recording.spans()
    assert (billing.parent, billing.attributes["tollgraph.caller"]) == (local.id, "local")
    assert not caplog.records


@pytest.mark.parametrize(
    "fields",
    ["caller=" + "x" * 201, "caller=%1B[2J", "purpose=x&bytes=-1&reason=" + "9" * 99, "caller=x&" * 999],
    ids=range(4),
)
def test_bad_fields_are_left_out(recording, caplog, fields):
    state = "a=1,a=2,BAD KEY=3,x@@y=4,," + "z" * 600
    serve({"traceparent": TRACEPARENT, "tracestate": state, "tollgraph": f"{IDS}&to=billing&{fields}"})

    [run] = recording.spans("invoke_agent")
    assert run.trace == TRACE
    assert [key for key in run.attributes if key.startswith("tollgraph.")] == ["tollgraph.handoff.kind"]
    assert not caplog.records


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=200), st.text())
def test_any_name_crosses_as_a_bounded_ascii_header(name, noise):
    parent = trace.SpanContext(1, 2, False, trace.TraceFlags(1))
    entries = carriers.write(parent, {"caller": name, "class": noise * 500})

    assert entries["tollgraph"].isascii() and entries["tollgraph"].isprintable()
    assert len(entries["tollgraph"]) <= 4096
    assert carriers.read(entries).fields["caller"] == name


def test_the_sampling_rate_crosses():
    with tollgraph.extract({"traceparent": TRACEPARENT, "tracestate": "ot=th:c,t1@vendor=x"}):
        assert tollgraph.inject()["tracestate"] == "ot=th:c,t1@vendor=x"


def test_outside_a_trace_nothing_is_added():
    assert tollgraph.inject({"job": 7}) == {"job": 7}


def test_the_apps_own_span_and_baggage_still_work(recording):
    carrier = sent(to="billing")
    with TracerProvider().get_tracer("app").start_as_current_span("POST /") as server_span:
        token = context.attach(baggage.set_baggage("tenant", "acme"))
        with tollgraph.extract(carrier), tollgraph.agent("billing"):
            assert baggage.get_baggage("tenant") == "acme"
        with tollgraph.extract(carrier):
            trace.get_current_span().set_attribute("order", 7)
        context.detach(token)
        assert trace.get_current_span() is server_span and server_span.is_recording()

    assert server_span.attributes == {"order": 7}
    assert recording.spans("invoke_agent billing")[0].parent == recording.spans("receive")[0].id


def test_model_providers_see_none_of_it(recording):
    anthropic, openai = pytest.importorskip("anthropic"), pytest.importorskip("openai")
    with tollgraph.request("classified"), tollgraph.agent("confidant"):
        tollgraph.handoff("accountant", purpose="escalation")
        carrier = tollgraph.inject(to="accountant")
    prompt = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9}
    with (
        ModelServer() as server,
        tollgraph.extract(carrier),
        tollgraph.agent("accountant"),
        tollgraph.inject(to="auditor", wait=True),
    ):
        anthropic.Anthropic(base_url=server.url, api_key="none").messages.create(**prompt)
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="none").chat.completions.create(**prompt)

    assert len(server.ledger) == 2
    seen = repr([(attempt.headers, attempt.prompt.body) for attempt in server.ledger])
    for word in ("tollgraph", "baggage", "classified", "confidant", "accountant", "auditor", "escalation"):
        assert word not in seen

import json
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as service

import tollgraph
from examples.model_server import ModelServer, Reply
from tollgraph.exporters import metrics as counting
from tollgraph.model.counters import Totals
from tollgraph.tracer.observers import observers

MODEL, CLASS = "gen_ai.request.model", "tollgraph.request.class"
RELEASED = ("calls", "calls_without_usage", "input_tokens", "output_tokens", "retries")


def counters(request):
    """What a dashboard made for the first release sees: {(caller, callee, tier): {counter: value}}"""
    found = {}
    for metric in request.resource_metrics[0].scope_metrics[0].metrics:
        name = metric.name.removeprefix("tollgraph.")
        for point in metric.sum.data_points if name in RELEASED else ():
            labels = {pair.key: pair.value.string_value for pair in point.attributes}
            series = (labels["tollgraph.caller"], labels["gen_ai.agent.name"], labels["tollgraph.tier"])
            assert metric.sum.is_monotonic
            if point.as_int:
                found.setdefault(series, Counter())[name] += point.as_int
    return found


def totals(request, name, label):
    found = Counter()
    for metric in request.resource_metrics[0].scope_metrics[0].metrics:
        for point in metric.sum.data_points if metric.name == f"tollgraph.{name}" else ():
            labels = {pair.key: pair.value.string_value for pair in point.attributes}
            found[labels.get(label)] += point.as_int or point.as_double
    return dict(+found)


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if self.path.endswith("/v1/metrics"):
                server.paths.append(self.path)
                server.last = service.ExportMetricsServiceRequest.FromString(body)
                server.exports.append(counters(server.last))
            self.send_response(server.metrics_status if "metrics" in self.path else 200)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.exports, server.paths = f"http://127.0.0.1:{server.server_port}", [], []
        server.metrics_status = 200
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        tollgraph.uninstrument()
        server.shutdown()


@pytest.fixture(autouse=True)
def patient_flush(monkeypatch):
    monkeypatch.setattr("tollgraph.exporters.destinations.EXIT_SECONDS", 60)


def call(agent, model="gpt-4.1"):
    with tollgraph.agent(agent), tollgraph.model_call(model) as made:
        made.usage(100, 10)


def test_counters_equal_the_ledger(collector):
    openai = pytest.importorskip("openai")
    Path("tollgraph.toml").write_text('[models.tuned]\ntier = "frontier"')
    tollgraph.instrument(store=False, otlp_endpoint=f"{collector.url}/otel/v1/traces")
    with ModelServer() as server, tollgraph.agent("triage"):
        create = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none").chat.completions.create
        hello = [{"role": "user", "content": "Hello"}]
        server.queue(Reply(status=429), Reply("Hi"), *[Reply(status=500)] * 3, Reply("Hi", usage=None))
        with tollgraph.model_call("gpt-4.1"):  # a wrapper, which must not count
            create(model="gpt-4.1", messages=hello)
        with tollgraph.agent("billing"):
            with suppress(openai.InternalServerError):
                create(model="tuned", messages=hello)
            create(model="other", messages=hello)
    tollgraph.uninstrument()

    answered = server.ledger[1]
    tokens = {"input_tokens": answered.input_tokens, "output_tokens": answered.output_tokens}
    assert collector.paths[-1] == "/otel/v1/metrics"
    assert collector.exports[-1] == {
        ("(user)", "triage", "mid"): {"calls": 1, "retries": 1, **tokens},
        ("triage", "billing", "frontier"): {"retries": 3},
        ("triage", "billing", "unknown"): {"calls": 1, "calls_without_usage": 1},
    }


def test_dollars_caps_and_runaways_are_counted_by_class_and_model(collector, monkeypatch):
    openai = pytest.importorskip("openai")
    from examples.alerts.desk import answer, script

    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "otlp")
    Path("tollgraph.toml").write_text("[caps.looping]\ncalls = 3\n[caps.stopped]\ncalls = 1\nenforce = true")
    tollgraph.instrument(store=False, otlp_endpoint=collector.url)
    with ModelServer(script) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
        answer(client, "looping", "runaway")
        answer(client, "blind", "no_usage")
    with tollgraph.request("stopped"):
        for _ in range(3):
            with suppress(tollgraph.CapExceeded):
                call("triage", "home-made")
    for calls in [1] * 20 + [9, 30]:
        with tollgraph.request("plain"):
            for _ in range(calls):
                call("triage")
    tollgraph.uninstrument()

    last = collector.last
    assert totals(last, "cost_usd", CLASS) == {
        "looping": pytest.approx(6 * (514 * 2 + 1_536 * 0.5 + 500 * 8) / 1e6),
        "plain": pytest.approx(59 * (100 * 2 + 10 * 8) / 1e6),
    }
    assert totals(last, "calls_without_cost", MODEL) == {"gpt-4.1": 1, "home-made": 1}
    assert totals(last, "cache_read_tokens", CLASS) == {"looping": 6 * 1_536}
    assert totals(last, "requests", CLASS) == {"looping": 1, "blind": 1, "stopped": 1, "plain": 22}
    assert totals(last, "cap_hits", CLASS) == {"looping": 1, "stopped": 1}
    assert totals(last, "runaways", CLASS) == {"looping": 1, "plain": 1}
    assert totals(last, "runaways", "tollgraph.runaway") == {"repeats": 1, "outlier": 1}


def test_many_models_and_classes_are_bounded_and_leave_edges_their_names():
    counts = Totals()
    for number in range(5_000):
        counts.add(
            ("(user)", f"agent-{number % 2}", "mid", f"model-{number}", f"class-{number}"), {"calls": 1}
        )

    calls = counts.of("calls")
    assert (len(calls), sum(calls.values()), len({series[4] for series in calls})) == (2_002, 5_000, 101)
    assert sum(n for series, n in calls.items() if series[1] == "agent-1") == 2_500


def test_a_remote_call_counts_on_its_callers_edge(collector):
    tollgraph.instrument(store=False, otlp_endpoint=collector.url)
    with tollgraph.agent("triage"), tollgraph.agent("billing"):
        carrier = tollgraph.inject()
    with tollgraph.extract(carrier), tollgraph.model_call("gpt-4.1"):
        pass
    with tollgraph.model_call("gpt-4.1"):
        pass
    tollgraph.uninstrument()

    assert set(collector.exports[-1]) == {("triage", "billing", "mid"), ("(unattributed)",) * 2 + ("mid",)}


def test_series_are_bounded_and_still_add_up(collector):
    tollgraph.instrument(store=False, otlp_endpoint=collector.url)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, [f"agent-{number}" for number in range(600)]))
    tollgraph.uninstrument()

    last = collector.exports[-1]
    assert len(last) == 501
    assert last[("(other)",) * 3] == {"calls": 100, "input_tokens": 10_000, "output_tokens": 1_000}
    assert sum(counts["calls"] for counts in last.values()) == 600


def test_grpc_endpoints_get_counters_too():
    grpc = pytest.importorskip("grpc")
    from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as stubs

    exports = []

    class Receiver(stubs.MetricsServiceServicer):
        def Export(self, request, context):
            exports.append(counters(request))
            return service.ExportMetricsServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    stubs.add_MetricsServiceServicer_to_server(Receiver(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    tollgraph.instrument(store=False, otlp_endpoint=f"127.0.0.1:{port}", otlp_protocol="grpc")
    call("triage")
    tollgraph.uninstrument()
    server.stop(0).wait()

    assert exports[-1][("(user)", "triage", "mid")]["calls"] == 1


def test_a_collector_that_takes_no_metrics_causes_no_noise(collector, caplog):
    collector.metrics_status = 404
    tollgraph.instrument(store=False, otlp_endpoint=collector.url)
    call("triage")
    tollgraph.uninstrument()

    assert collector.exports and not caplog.records


def test_a_stalled_collector_does_not_hold_up_the_end(monkeypatch):
    monkeypatch.setattr("tollgraph.exporters.destinations.EXIT_SECONDS", 0.01)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_TIMEOUT", "3600")
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        endpoint = f"http://127.0.0.1:{stalled.getsockname()[1]}/v1/metrics"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", endpoint)
        tollgraph.instrument(store=False)
        call("triage")
        stalled.settimeout(60)
        monkeypatch.setattr(tally := counting._tally, "reset", lambda: None)
        tollgraph.uninstrument()
        with stalled.accept()[0] as connection:
            assert connection.recv(4) == b"POST"
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n")
    type(tally).reset(tally)


def test_nothing_is_counted_with_no_provider_and_no_endpoint(recording):
    assert counting._tally not in observers


ZEROS = (
    "calls_without_cost",
    "cache_read_tokens",
    "cache_write_tokens",
    "cap_hits",
    "runaways",
    "spans_lost",
)
APP = """
import json, os, sys, tollgraph
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

os.environ["OTEL_TRACES_SAMPLER"] = "always_off"
reader = InMemoryMetricReader()
provider = MeterProvider([reader])
steps = [lambda: tollgraph.instrument(store=False), lambda: metrics.set_meter_provider(provider)]
for step in steps[:: int(sys.argv[1])] + steps[:1]:
    step()
with tollgraph.agent("triage"), tollgraph.model_call("gpt-4.1") as call:
    call.usage(100, 10, retries=2)
scopes = reader.get_metrics_data().resource_metrics[0].scope_metrics
[ours] = [scope.metrics for scope in scopes if scope.scope.name == "tollgraph"]
print(json.dumps({metric.name: metric.data.data_points[0].value for metric in ours}))
"""


@pytest.mark.parametrize("order", ["1", "-1"], ids=["provider after", "provider before"])
def test_the_apps_provider_gets_counters_even_of_unsampled_calls(order):
    done = subprocess.run([sys.executable, "-c", APP, order], capture_output=True, text=True, timeout=120)

    assert done.stderr == ""
    assert json.loads(done.stdout) == {
        "tollgraph.calls": 1,
        "tollgraph.calls_without_usage": 0,
        "tollgraph.input_tokens": 100,
        "tollgraph.output_tokens": 10,
        "tollgraph.retries": 2,
        "tollgraph.cost_usd": pytest.approx((100 * 2 + 10 * 8) / 1e6),
        "tollgraph.requests": 1,
        **{f"tollgraph.{name}": 0 for name in ZEROS},
    }


def test_an_app_that_exits_at_once_still_sends_its_counters(collector):
    app = f"""
import tollgraph
tollgraph.instrument(store=False, otlp_endpoint={collector.url!r})
with tollgraph.agent("a"), tollgraph.model_call("gpt-4.1") as call:
    call.usage(100, 10)
import sys
assert not {{"pydantic", "genai_prices"}} & set(sys.modules), "it asked only for traces"
"""
    done = subprocess.run([sys.executable, "-c", app], capture_output=True, text=True, check=True)

    assert done.stderr == ""
    assert collector.exports[-1]["(user)", "a", "mid"]["calls"] == 1
    assert totals(collector.last, "calls_without_cost", MODEL) == {"gpt-4.1": 1}
    assert "tollgraph.cost_usd" not in str(collector.last)

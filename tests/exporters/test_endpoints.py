"""Which collector gets which signal, with which credentials."""

import pytest

import tollgraph
from tests.support.collectors import over_grpc, over_http
from tests.support.driving import run_app

ONE_CALL = """
import sys, tollgraph
tollgraph.instrument(store=False, otlp_endpoint=sys.argv[1] or None)
with tollgraph.model_call("gpt-5") as call:
    call.usage(10, 1)
"""


@pytest.fixture
def send_one_call(monkeypatch):
    def send(endpoint=None, protocol=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(
                name if name.startswith(("OTEL_", "TOLLGRAPH_")) else f"OTEL_EXPORTER_OTLP_{name}", value
            )
        tollgraph.instrument(store=False, otlp_endpoint=endpoint, otlp_protocol=protocol)
        with tollgraph.model_call("gpt-5") as call:
            call.usage(10, 1)
        tollgraph.uninstrument()

    return send


def header_by_path(requests, name):
    return {path: headers[name] for path, headers in requests}


@pytest.mark.parametrize("naming", ["ENDPOINT", "TRACES_ENDPOINT", "LOGS_ENDPOINT"])
def test_a_vendors_key_stays_away_from_our_endpoint_which_gets_our_token(send_one_call, naming):
    requests = []
    with over_http(requests=requests) as (ours, _), over_http() as (vendor, _):
        send_one_call(ours, TOLLGRAPH_TOKEN="ours", HEADERS="x-api-key=theirs", **{naming: vendor})
    assert header_by_path(requests, "x-api-key") == {"/v1/traces": None, "/v1/metrics": None}
    assert header_by_path(requests, "authorization") == dict.fromkeys(
        ("/v1/traces", "/v1/metrics"), "Bearer ours"
    )


def test_the_same_holds_over_grpc(send_one_call):
    requests = []
    with over_grpc(requests) as (ours, _), over_http() as (vendor, _):
        send_one_call(ours, "grpc", TOLLGRAPH_TOKEN="ours", HEADERS="x-api-key=theirs", ENDPOINT=vendor)
    assert [(sent.get("x-api-key"), sent["authorization"]) for sent in requests] == [(None, "Bearer ours")]


def test_our_token_stays_away_from_a_vendor_which_gets_its_key(send_one_call):
    requests = []
    with over_http(requests=requests) as (vendor, _):
        send_one_call(TOLLGRAPH_TOKEN="ours", HEADERS="x-api-key=their%20key", ENDPOINT=vendor)
    assert {(headers["x-api-key"], headers["authorization"]) for _, headers in requests} == {
        ("their key", None)
    }


def test_headers_that_name_no_other_host_reach_our_endpoint(send_one_call):
    requests = []
    with over_http(requests=requests) as (ours, received):
        send_one_call(ours, HEADERS="Authorization=Bearer%20abc", COMPRESSION="gzip")
    assert {headers["authorization"] for _, headers in requests} == {"Bearer abc"}
    assert len(received) == 1


def test_a_signals_own_variables_govern_only_that_signal(send_one_call):
    requests = []
    with over_grpc() as (for_traces, received), over_http(requests=requests) as (shared, _):
        send_one_call(
            ENDPOINT=shared, TRACES_ENDPOINT=for_traces, TRACES_PROTOCOL="grpc", TRACES_HEADERS="a=b"
        )
    assert len(received) == 1
    assert header_by_path(requests, "a") == {"/v1/metrics": None}


def test_empty_variables_are_unset():
    options = ["ENDPOINT", "PROTOCOL", "HEADERS", "TIMEOUT", "COMPRESSION", "CERTIFICATE"]
    empty = [
        f"OTEL_EXPORTER_OTLP_{signal}{name}" for signal in ("", "TRACES_", "METRICS_") for name in options
    ]
    empty += [
        "OTEL_TRACES_EXPORTER",
        "OTEL_METRICS_EXPORTER",
        "OTEL_TRACES_SAMPLER",
        "OTEL_TRACES_SAMPLER_ARG",
    ]
    empty += ["OTEL_BSP_SCHEDULE_DELAY", "OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES", "OTEL_PROPAGATORS"]
    empty += ["OTEL_SDK_DISABLED", "OTEL_ATTRIBUTE_COUNT_LIMIT", "OTEL_METRIC_EXPORT_INTERVAL"]
    requests = []
    with over_http(requests=requests) as (endpoint, received):
        result = run_app(ONE_CALL, "", **dict.fromkeys(empty, "") | {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint})
    assert result.stderr == ""
    assert (len(received), {path for path, _ in requests}) == (1, {"/v1/traces", "/v1/metrics"})


def test_a_short_app_delivers_over_grpc():
    with over_grpc() as (endpoint, received):
        result = run_app(ONE_CALL, endpoint, OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    assert (result.stderr, len(received)) == ("", 1)


def test_a_busy_collector_gets_the_spans_again(send_one_call, caplog):
    with over_http(status=[503]) as (endpoint, received):
        send_one_call(endpoint, OTEL_METRICS_EXPORTER="none")
    assert (len(received), caplog.messages) == (1, [])


def test_a_wrong_token_is_named_and_never_logged(send_one_call, caplog):
    with over_http(status=401) as (endpoint, _):
        send_one_call(endpoint, TOLLGRAPH_TOKEN="ZEBRA")
    (warning,) = caplog.messages
    assert "TOLLGRAPH_TOKEN" in warning and "ZEBRA" not in warning


def test_an_endpoint_that_is_no_address_leaves_the_files_working(tmp_path, caplog):
    tollgraph.instrument(store=tmp_path / "store", otlp_endpoint="http://localhost:port")
    with tollgraph.model_call("gpt-5"):
        pass
    tollgraph.uninstrument()
    assert len(caplog.messages) == 1
    assert len(list(tmp_path.glob("store/incoming/*"))) == 1

"""One app under real servers and workers, each ended with SIGTERM as soon as its last answer is in."""

from collections import Counter

import msgpack
import pytest

from examples.hosts.launch import HOSTS, hosted
from examples.model_server import ModelServer, Reply
from tests.support.frameworks import USER, checked_report, edges
from tests.support.recording import Recording

# Of different lengths, so that one call cannot stand in for another.
QUESTIONS = ["Why was I billed" + " again" * times for times in range(11)]
DATADOG = HOSTS["ddtrace-run"]


def serve_and_check(host, folder, **settings):
    with (
        ModelServer(lambda prompt: Reply(f"{prompt.agent} is done.", delay=0.01)) as server,
        hosted(host, folder, server.url, lifetime=3, settings=settings) as app,
    ):
        answers = app.ask(QUESTIONS)
    log = (folder / "log").read_text()
    print(log)

    assert answers == ["billing is done."] * len(QUESTIONS)
    assert len(server.ledger) == 2 * len(QUESTIONS)
    recording = Recording(folder / "store")
    ours = recording.spans()
    report = checked_report(recording, server, requests=len(QUESTIONS))
    assert edges(report) == {(USER, "triage"): len(QUESTIONS), ("triage", "billing"): len(QUESTIONS)}
    assert "Traceback" not in log
    if "gunicorn" in host.command:
        assert log.count("Booting worker") > 2
    traces = [trace for payload in app.datadog_payloads for trace in msgpack.unpackb(payload)]
    return ours, [span for trace in traces for span in trace]


def under(launcher, host):
    return host._replace(command=f"{launcher} {host.command.removeprefix('ddtrace-run ')}")


@pytest.mark.parametrize("name", [name for name in HOSTS if HOSTS[name] is not DATADOG])
def test_the_report_equals_the_ledger(name, tmp_path):
    serve_and_check(HOSTS[name], tmp_path)


@pytest.mark.parametrize(
    ("launcher", "tracing"),
    [
        ("ddtrace-run", "app"),
        ("ddtrace-run tollgraph run --", "launcher"),
        ("tollgraph run -- ddtrace-run", "launcher"),
    ],
)
def test_beside_ddtrace_both_tracers_have_whole_traces(launcher, tracing, tmp_path):
    ours, theirs = serve_and_check(under(launcher, DATADOG), tmp_path, TRACING=tracing)

    names = {span["span_id"]: span["resource"] for span in theirs} | {0: None}
    nesting = Counter((names[span.get("parent_id", 0)], span["resource"]) for span in theirs)
    for pair in [
        ("handle", "escalate"),
        ("handle", "createChatCompletion"),
        ("escalate", "createChatCompletion"),
    ]:
        assert nesting[pair] == len(QUESTIONS), nesting
    assert {names[int(span.parent, 16)] for span in ours if span.name == "request"} == {"handle"}


def test_traces_that_ddtrace_samples_out_are_still_billed(tmp_path):
    _, theirs = serve_and_check(DATADOG, tmp_path, DD_TRACE_SAMPLING_RULES='[{"sample_rate": 0}]')

    assert {span["metrics"]["_sampling_priority_v1"] for span in theirs if span["resource"] == "handle"} == {
        -1
    }


def test_beside_ddtrace_requests_under_no_span_of_the_apps_stay_apart(tmp_path):
    serve_and_check(under("ddtrace-run", HOSTS["process pool"]), tmp_path)

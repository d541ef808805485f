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
        # A gevent worker serves on for up to a second past its lifetime.
        while "gunicorn" in host.command and (folder / "log").read_text().count("Booting worker") <= 2:
            assert len(answers) < 1_000, "no worker was replaced"
            answers += app.ask(QUESTIONS)
    log = (folder / "log").read_text()
    print(log)

    asked = len(answers)
    assert set(answers) == {"billing is done."}
    assert len(server.ledger) == 2 * asked
    recording = Recording(folder / "store")
    ours = recording.spans()
    report = checked_report(recording, server, requests=asked)
    assert edges(report) == {(USER, "triage"): asked, ("triage", "billing"): asked}
    assert "Traceback" not in log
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
    requests = [span for span in ours if span.name == "request"]
    for pair in [
        ("handle", "escalate"),
        ("handle", "createChatCompletion"),
        ("escalate", "createChatCompletion"),
    ]:
        assert nesting[pair] == len(requests), nesting
    assert {names[int(span.parent, 16)] for span in requests} == {"handle"}


def test_traces_that_ddtrace_samples_out_are_still_billed(tmp_path):
    _, theirs = serve_and_check(DATADOG, tmp_path, DD_TRACE_SAMPLING_RULES='[{"sample_rate": 0}]')

    assert {span["metrics"]["_sampling_priority_v1"] for span in theirs if span["resource"] == "handle"} == {
        -1
    }


@pytest.mark.parametrize("name", ["process pool", "uvicorn"])
def test_workers_that_ddtraces_own_signal_handler_ends_lose_nothing(name, tmp_path):
    """In the pool, requests also lie under no span of the app's, and must still stay apart."""
    serve_and_check(under("ddtrace-run", HOSTS[name]), tmp_path)

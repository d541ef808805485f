"""Pulling from a loopback server that follows each tool's published API."""

import base64
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from click.testing import CliRunner

from tests.ingest.formats.samples import ids, observation, phoenix_span, stored
from tollgraph.cli.main import main
from tollgraph.ingest.apis import client
from tollgraph.store.store import Store

KEYS = {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk", "PHOENIX_API_KEY": "key"}
ACCEPTED = ("Bearer key", f"Basic {base64.b64encode(b'pk:sk').decode()}")
KINDS = ["phoenix", "langfuse", "langfuse v1"]


class Handler(BaseHTTPRequestHandler):
    """Has six spans, and gives two a page."""

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        status, body = (
            self.answer(url.path, query) if self.headers["Authorization"] in ACCEPTED else (401, {})
        )
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def answer(self, path, query):
        if path == "/v1/projects":
            projects = [{"id": "UHJvamVjdDox", "name": "default"}]
            if query.get("include_experiment_projects") == "true":
                projects.append({"id": "RXhw", "name": "Experiment-1"})
            return 200, {"data": projects, "next_cursor": None}
        if path == "/v1/projects/RXhw/spans":
            return 200, {"data": []}
        page = int(query.get("cursor") or query.get("page") or 1)
        span_ids, cursor = (
            [f"{n:016x}" for n in (2 * page - 1, 2 * page)],
            str(page + 1) if page < 3 else None,
        )
        observations = [observation(span_id) for span_id in span_ids]
        served, body = {
            "phoenix": (
                "/v1/projects/UHJvamVjdDox/spans",
                {"data": [phoenix_span(span_id) for span_id in span_ids], "next_cursor": cursor},
            ),
            "langfuse": ("/api/public/v2/observations", {"data": observations, "meta": {"cursor": cursor}}),
            "langfuse v1": ("/api/public/observations", {"data": observations, "meta": {"totalPages": 3}}),
        }[self.server.kind]
        if path != served:
            return 404, {}
        self.server.asked.append((page, query))
        failures = self.server.failures.get(page)
        return (failures.pop(), {}) if failures else (200, body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "RETRY_WAITS_S", (0.001, 0.001))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked, server.failures = f"http://127.0.0.1:{server.server_port}", [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def pull(server, kind, *options, keys=KEYS):
    server.kind = kind
    return CliRunner().invoke(main, ["import", "--from", kind.split()[0], server.url, *options], env=keys)


@pytest.mark.parametrize("kind", KINDS)
def test_every_page_of_the_period_is_stored(server, kind):
    server.failures[2] = [429, 503]

    result = pull(server, kind, "--since", "2026-03-01", "--until", "2026-04-01T02:00+02:00")

    assert (result.exit_code, result.stderr) == (0, "")
    assert [(row["span_id"], row["input_tokens"]) for row in stored(Store())] == [
        (n, 120) for n in range(1, 7)
    ]
    names = ("start_time", "end_time") if kind == "phoenix" else ("fromStartTime", "toStartTime")
    periods = {tuple(query[name] for name in names) for _, query in server.asked}
    assert periods == {("2026-03-01T00:00:00Z", "2026-04-01T00:00:00Z")}


@pytest.mark.parametrize("kind", KINDS)
def test_a_pull_goes_on_where_it_stopped_with_the_same_period(server, kind):
    server.failures[3] = [500] * 3
    stopped = pull(server, kind, "--since", "7d")
    assert (stopped.exit_code, ids(stored(Store()))) == (2, [1, 2, 3, 4])
    assert "Run the same command" in stopped.stderr
    refused = server.asked[-1]
    server.asked.clear()

    assert pull(server, kind, "--since", "7d").exit_code == 0
    assert (server.asked, ids(stored(Store()))) == ([refused], [1, 2, 3, 4, 5, 6])

    pull(server, kind, "--since", "7d")
    assert [page for page, _ in server.asked] == [3, 1, 2, 3]


def test_a_strict_pull_that_stops_stores_nothing(server):
    server.failures[3] = [500] * 3

    assert (pull(server, "phoenix", "--strict").exit_code, Store().files()) == (2, [])


@pytest.mark.parametrize(
    ("kind", "variable"), [("phoenix", "PHOENIX_API_KEY"), ("langfuse", "LANGFUSE_SECRET_KEY")]
)
def test_a_wrong_key_names_its_variable_and_not_its_value(server, kind, variable):
    result = pull(server, kind, keys=KEYS | {variable: "hunter2"})

    assert result.exit_code == 2
    assert variable in result.stderr and "hunter2" not in result.stderr


def test_credentials_do_not_follow_a_redirect(server):
    server.failures[1] = [302]

    assert "moved to" in pull(server, "phoenix").stderr


def test_an_unknown_project_names_the_nearest(server):
    assert "Did you mean default?" in pull(server, "phoenix", "--project", "defualt").stderr


def test_an_experiments_project_can_be_named(server):
    assert pull(server, "phoenix", "--project", "Experiment-1").exit_code == 0


def test_the_next_pull_goes_back_for_spans_that_arrived_late(server):
    def began_minutes_ago(*options):
        server.asked.clear()
        pull(server, "langfuse", *options)
        since = datetime.fromisoformat(server.asked[0][1]["fromStartTime"])
        return round((datetime.now(UTC) - since) / timedelta(minutes=1))

    assert began_minutes_ago("--since", "24h", "--until", "10m") == 24 * 60
    assert began_minutes_ago("--since", "10m") == 60
    assert began_minutes_ago("--since", "3h") == 180

"""The example's traffic, through a receiver, into a real Prometheus with the rules that we ship."""

import json
import re
import shutil
import socket
import subprocess
import time
import urllib.parse
from contextlib import suppress
from pathlib import Path

import pytest

import tollgraph
from examples.model_server import ModelServer
from tests.server.harness import Client, eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "alerts"
WINDOW_S = 4
TOPICS = ("steady", "dearer", "uncached", "no_usage")


@pytest.fixture
def receiver(listen, count_now):
    if not shutil.which("prometheus"):
        pytest.skip("needs Prometheus")
    return listen()


@pytest.fixture
def query(receiver):
    rules = (EXAMPLE / "rules.yml").read_text()
    Path("rules.yml").write_text(rules.replace("15m", f"{WINDOW_S}s").replace("for: 5m", "for: 500ms"))
    config = (EXAMPLE / "prometheus.yml").read_text()
    config = config.replace("4318", str(receiver.http_port)).replace(
        "scrape_interval: 15s", "scrape_interval: 500ms"
    )
    Path("prometheus.yml").write_text(config.replace("15s", "250ms"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def ask(expression):
        with suppress(ConnectionError):
            answer = Client(port, 0).ask("GET", f"/api/v1/query?query={urllib.parse.quote(expression)}")
            if answer.status == 200:
                return json.loads(answer.body)["data"]["result"]
        return []

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    with subprocess.Popen(["prometheus", *options, f"--web.listen-address=127.0.0.1:{port}"]) as prometheus:
        yield ask
        prometheus.kill()


def test_each_rule_fires_on_its_fault_and_none_on_healthy_traffic(receiver, query, count_now, monkeypatch):
    openai = pytest.importorskip("openai")
    from examples.alerts.desk import QUEUE_SPANS, answer, script

    def count_until_seen(requests):
        """Counted on the test's word, so that a slow machine cannot spread one batch over several windows."""
        assert tollgraph.flush()
        count_now()
        eventually(
            lambda: query(f'tollgraph_requests_total{{tollgraph_request_class="steady"}} == {requests}')
        )

    def ever(state):
        ours = ("tollgraph_request_class", "gen_ai_agent_name", "gen_ai_request_model", "tollgraph_runaway")
        found = [row["metric"] for row in query(f'last_over_time(ALERTS{{alertstate=~"{state}"}}[1h])')]
        return {(labels["alertname"], *filter(None, map(labels.get, ours))) for labels in found}

    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", str(QUEUE_SPANS))
    tollgraph.instrument(store=False, otlp_endpoint=f"http://127.0.0.1:{receiver.http_port}")
    try:
        with ModelServer(script) as server:
            client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
            for each, total in ((1, 1), (21, 22)):
                for topic in TOPICS * each:
                    answer(client, topic)
                count_until_seen(total)
            healthy_until = time.monotonic() + WINDOW_S + 1
            for topic in TOPICS * 21:
                answer(client, topic, topic if topic != "steady" else None)
            answer(client, "looping", "runaway")
            time.sleep(max(healthy_until - time.monotonic(), 0))
            assert ever(".+") == set()
            assert tollgraph.flush()
            answer(client, "flooded", "flood")
            count_until_seen(43)
    finally:
        tollgraph.uninstrument()

    planted = {
        ("TollgraphCostPerRequestJumped", "dearer"),
        ("TollgraphCacheHitRateFell", "uncached"),
        ("TollgraphRunaway", "looping", "repeats"),
        ("TollgraphSpansLost",),
        ("TollgraphCostUnknown", "gpt-4.1"),
    }
    quiet_by = time.monotonic() + 3 * WINDOW_S
    eventually(lambda: ever("firing") >= planted or time.monotonic() > quiet_by)
    assert ever("firing") == ever(".+") == planted
    assert {name for name, *_ in planted} == set(re.findall(r"alert: (\w+)", Path("rules.yml").read_text()))

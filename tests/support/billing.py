"""Serves a chosen response on loopback to a real SDK, and reads what tollgraph bills for it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import chain, repeat
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
from websockets.sync.server import serve

import tollgraph

NO_USAGE, NO_PRICE = "no usage", "no price"
HANG_UP = "hang up"
CHAT = [{"role": "user", "content": "Hello"}]


@contextmanager
def serving(response):
    """JSON, unless it has `_events` to stream or `_bytes` to send as they are."""
    kind, body = "application/json", json.dumps(response).encode()
    if events := response.get("_events"):
        named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        lines = (f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True))
        kind, body = "text/event-stream", "".join(lines).encode()
    elif "_bytes" in response:
        kind, body = response["_type"], response["_bytes"].encode()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(response.get("_status", 200))
            for name, value in {"content-type": kind, **response.get("_headers", {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def conversing(*replies):
    """A WebSocket server, which answers the client's nth message with the nth list of events."""

    def converse(connection):
        for _, events in zip(connection, chain(replies, repeat([])), strict=False):
            for event in events:
                if event == HANG_UP:
                    return
                connection.send(json.dumps(event))

    with serve(converse, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


class ToLoopback(httpx2.HTTPTransport):
    """A host's name can set the price, so the client keeps the name while its requests go to the test's server."""

    def __init__(self, url):
        super().__init__(verify=False)
        self.port = httpx2.URL(url).port

    def handle_request(self, request):
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=self.port)
        return super().handle_request(request)


def through_stainless(case, url):
    http = {"http_client": httpx2.Client(transport=ToLoopback(url), trust_env=False), "max_retries": 0}
    asked = {"model": case["model"], "extra_body": case.get("request_extra")}
    if "_events" in case["response"]:
        asked["stream"] = True
    if case["sdk"].startswith("anthropic"):
        kind, options = {
            "anthropic": ("Anthropic", {"api_key": "none"}),
            "anthropic-bedrock": ("AnthropicBedrock", {"api_key": "none", "aws_region": "us-east-1"}),
            "anthropic-vertex": (
                "AnthropicVertex",
                {"access_token": "none", "project_id": "p", "region": "us-east5"},
            ),
        }[case["sdk"]]
        with getattr(anthropic, kind)(base_url=url, **options, **http) as client:
            messages = (client.beta if "beta" in case["api"] else client).messages
            list(messages.create(max_tokens=9, messages=CHAT, **asked))
        return
    if case["sdk"] == "azure":
        client = openai.AzureOpenAI(azure_endpoint=url, api_version="1", api_key="none", **http)
    else:
        client = openai.OpenAI(base_url=case.get("host", url), api_key="none", **http)
    with client:
        if case["api"] == "chat":
            client.chat.completions.create(messages=CHAT, **asked)
        elif case["api"] == "images":
            client.images.generate(prompt="A gate", **asked)
        elif case["api"] == "responses.connect":
            with client.responses.connect() as connection:
                connection.response.create(model=case["model"], input="Hello")
                connection.recv()
        else:
            client.responses.create(input="Hello", **asked)


def server_for(case):
    response = {"model": case["model"], **case["response"]}
    completed = [{"type": "response.completed", "response": response}]
    return conversing(completed) if case["api"] == "responses.connect" else serving(response)


def record(cases, send=through_stainless):
    """One request for each case, in a class of the case's name."""
    for case in cases:
        with server_for(case) as url, tollgraph.request(case["name"]):
            send(case, url)


def check(recording, cases, send=through_stainless):
    record(cases, send)
    found = {}
    for config in {case.get("config", "") for case in cases}:
        Path("tollgraph.toml").write_text(config)
        classes = {one.name: (one.cost_usd, one.uncertain_calls) for one in recording.report().classes}
        found |= {
            case["name"]: classes.get(case["name"]) for case in cases if case.get("config", "") == config
        }
    assert cases
    assert found == {c["name"]: (pytest.approx(c["right_usd"]), c.get("uncertain", 0)) for c in cases}


def shared_cases(shared_traces, sdks):
    data = json.loads((shared_traces / "billing.json").read_text())
    cases = data if isinstance(data, list) else data["cases"]
    return [case for case in cases if case["sdk"] in sdks]


def bill(recording):
    """Each call in order: its operation, and its cost or why it has none."""
    traces = recording.traces()
    calls = traces.sql("FROM calls ORDER BY start_ns")
    unknown = {"failed": "failed", "calls_without_usage": NO_USAGE, "unpriced_calls": NO_PRICE}
    found = [
        (call["operation"], next((why for column, why in unknown.items() if call[column]), call["cost_usd"]))
        for call in calls
    ]
    assert not any(call["uncertain_calls"] for call in calls)
    if reasons := {cost for _, cost in found} & {NO_USAGE, NO_PRICE}:
        warnings = traces.report().warnings
        assert {why for why in reasons for warning in warnings if why in warning} == reasons
    return [
        (operation, cost if isinstance(cost, str) else pytest.approx(float(cost)))
        for operation, cost in found
    ]

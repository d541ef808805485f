"""Serves a chosen response on loopback to a real SDK, and reads what tollgraph bills for it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

import tollgraph

CHAT = [{"role": "user", "content": "Hello"}]


@contextmanager
def serving(response):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            for name, value in {"content-type": "application/json", **response.get("_headers", {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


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
            (client.beta if "beta" in case["api"] else client).messages.create(
                max_tokens=9, messages=CHAT, **asked
            )
        return
    if case["sdk"] == "azure":
        client = openai.AzureOpenAI(azure_endpoint=url, api_version="1", api_key="none", **http)
    else:
        client = openai.OpenAI(base_url=case.get("host", url), api_key="none", **http)
    with client:
        if case["api"] == "chat":
            client.chat.completions.create(messages=CHAT, **asked)
        else:
            client.responses.create(input="Hello", **asked)


def record(cases, send=through_stainless):
    """One request for each case, in a class of the case's name."""
    for case in cases:
        with serving({"model": case["model"], **case["response"]}) as url, tollgraph.request(case["name"]):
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
    """Endpoints other than chat have tests of their own."""
    data = json.loads((shared_traces / "billing.json").read_text())
    cases = data if isinstance(data, list) else data["cases"]
    return [
        case for case in cases if case["sdk"] in sdks and case["api"] not in ("images", "responses.connect")
    ]

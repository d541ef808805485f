"""What is one request inside a web app or a task, and that the app behaves as it does untraced."""

import asyncio
import io
import sys
import threading
from pathlib import Path
from types import ModuleType
from wsgiref.util import FileWrapper, setup_testing_defaults

import pytest

pytest.importorskip("flask")

import flask
import uvicorn
from celery import Celery
from fastapi import FastAPI, WebSocket
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from opentelemetry import trace
from starlette.applications import Starlette

import tollgraph
from examples.model_server import Reply
from tests.support.fixtures import set_app_provider  # noqa: F401
from tests.support.frameworks import USER, checked_report, edges, serving, stored_text


def call():
    with tollgraph.model_call("gpt-5") as made:
        made.usage(10, 1)
    return "text"


def requests(recording):
    rows = recording.traces().sql("SELECT class, calls, incomplete FROM requests ORDER BY ALL")
    assert not any(row["incomplete"] for row in rows)
    return [(row["class"], row["calls"]) for row in rows]


def get(handler):
    app = FastAPI()
    app.add_middleware(GZipMiddleware)
    app.get("/do/{secret}")(handler)
    return TestClient(app).get("/do/zebra")


def over_wsgi(app, path):
    environ = {"PATH_INFO": path, "wsgi.file_wrapper": FileWrapper}
    setup_testing_defaults(environ)
    return app(environ, lambda *_: None)


def test_a_request_with_no_call_records_nothing(recording):
    assert get(lambda: "ok").json() == "ok"
    app = flask.Flask("app")
    app.get("/health")(lambda: "ok")
    assert app.test_client().get("/health").text == "ok"
    assert recording.spans() == []


def test_uvicorn_takes_an_app_for_what_it_is_and_serves_one_with_no_framework(recording):
    async def bare(scope, receive, send):
        call(), call()

    for app in (Starlette(), bare):
        (config := uvicorn.Config(app, log_config=None, ws="none")).load()
        assert config.interface == "asgi3"
    asyncio.run(config.loaded_app({"type": "http", "client": None, "headers": []}, None, None))
    assert requests(recording) == [("bare", 2)]


def test_marks_stay_requests_of_their_own(recording):
    @tollgraph.agent("batcher")
    def batch():
        call()
        for name in ("item", "item", None):
            with tollgraph.request(name):
                call(), call()
        call(), call()

    get(batch)
    assert "zebra" not in stored_text(recording)
    assert requests(recording) == [("/do/{secret}", 2), ("/do/{secret}", 3), ("item", 2), ("item", 2)]


def test_a_marked_handler_keeps_its_streamed_body(recording):
    @tollgraph.request("refund")
    def handler():
        call()
        return StreamingResponse(call() for _ in range(2))

    assert get(handler).text == "texttext"
    assert requests(recording) == [("refund", 3)]


def test_a_class_rule_wins_over_the_route(recording):
    Path("tollgraph.toml").write_text('[[classes]]\nname = "mine"\nagent = "a"')
    get(tollgraph.agent("a")(call))
    assert requests(recording) == [("mine", 1)]


def test_a_frameworks_runs_join_it_and_a_mark_inside_them_labels_it(recording):
    from langgraph.graph import START, StateGraph

    def node(state):
        with tollgraph.request("refund"):
            call()

    graph = StateGraph(dict).add_node(node).add_edge(START, "node").compile()
    get(lambda: [graph.invoke({}), graph.invoke({}), call()])
    assert requests(recording) == [("refund", 3)]


def test_mounts_threads_and_errors(recording):
    inner, outer = FastAPI(), FastAPI()
    outer.mount("/teams/{team}", inner)

    @inner.get("/work")
    async def work():
        (thread := threading.Thread(target=call)).start()
        thread.join()
        await asyncio.get_running_loop().run_in_executor(None, call)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        TestClient(outer).get("/teams/red/work")
    assert requests(recording) == [("/teams/{team}/work", 2)]


def test_websockets_lifespans_and_workers_are_not_one_endless_request(recording):
    async def lifespan(app):
        call(), call()
        yield

    app, go, workers = FastAPI(lifespan=lifespan), asyncio.Event(), []

    async def worker():
        await go.wait()
        call(), call()

    @app.get("/")
    async def start():
        workers.append(asyncio.create_task(worker()))

    @app.websocket("/")
    async def talk(socket: WebSocket):
        call(), call()
        go.set()
        await workers[0]
        await socket.accept()

    with TestClient(app) as client:
        client.get("/")
        with client.websocket_connect("/"):
            pass
    assert [calls for _, calls in requests(recording)] == [1] * 6


def test_a_wsgi_body_is_closed_once_and_a_file_stays_a_file(recording):
    app, closed = flask.Flask("app"), []

    @app.get("/stream")
    def stream():
        try:
            yield call()
            yield call()
        finally:
            closed.append(call())

    app.get("/file")(lambda: call() and flask.send_file(io.BytesIO(b"x"), "text/plain"))
    body = over_wsgi(app, "/stream")
    assert (next(iter(body)), hasattr(body, "__len__")) == (b"text", False)
    call()  # the server's own, between two chunks
    body.close()
    assert closed == ["text"]
    assert type(over_wsgi(app, "/file")) is FileWrapper
    assert requests(recording)[:2] == [("/file", 1), ("/stream", 2)]


def test_django_under_wsgi_and_asgi(recording, monkeypatch):
    from django.conf import settings
    from django.core.asgi import get_asgi_application
    from django.core.wsgi import get_wsgi_application
    from django.http import StreamingHttpResponse
    from django.urls import include, path

    def view(request, number):
        return StreamingHttpResponse(call() for _ in range(number))

    monkeypatch.setitem(sys.modules, "urls", urls := ModuleType("urls"))
    urls.urlpatterns = [path("api/", include([path("<int:number>/", view)]))]
    settings.configure(ROOT_URLCONF="urls", ALLOWED_HOSTS=["*"], LOGGING_CONFIG=None)
    body = over_wsgi(get_wsgi_application(), "/api/2/")
    assert (list(body), body.status_code) == ([b"text"] * 2, 200)
    body.close()
    with pytest.warns(Warning, match="synchronous iterators"):
        assert TestClient(get_asgi_application()).get("/api/3/").text == "text" * 3
    assert requests(recording) == [("/api/<int:number>/", 2), ("/api/<int:number>/", 3)]


def test_an_eager_task_is_a_part_of_the_work_that_calls_it(recording):
    @Celery(set_as_current=False).task(name="job")
    def task():
        return call() + call()

    assert task.apply().get() == "texttext"
    get(lambda: task.apply().get() + call())
    assert requests(recording) == [("/do/{secret}", 3), ("job", 2)]


def test_another_tracers_agent_keeps_its_calls(recording, set_app_provider):  # noqa: F811
    set_app_provider()
    tracer = trace.get_tracer("theirs")

    def handler():
        about = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "theirs"}
        with tracer.start_as_current_span("invoke_agent theirs", attributes=about):
            call(), call()

    get(handler)
    assert requests(recording) == [("/do/{secret}", 2)]
    assert edges(recording.report(), "calls") == {(USER, "theirs"): 2}
    assert not any("inferred" in warning for warning in recording.report().warnings)


def test_the_apps_own_spans_do_not_split_it(recording, set_app_provider):  # noqa: F811
    theirs = set_app_provider()

    def handler():
        for step in ("first", "second"):
            with trace.get_tracer("app").start_as_current_span(step):
                call()

    get(handler)
    assert requests(recording) == [("/do/{secret}", 2)]
    assert {"first", "second"} <= {span.name for span in theirs.get_finished_spans()}


def test_caps_go_by_the_route_and_rollouts_by_the_function(recording):
    Path("tollgraph.toml").write_text(
        '[caps."/do/{secret}"]\ncalls = 2\nenforce = true\n'
        '[rollouts.cheap]\nshare = 1\nmove = { review = "gpt-4.1-nano" }'
    )
    tollgraph.instrument(store=recording.store)
    with serving(lambda _: Reply("Done.")) as server:
        from examples.web import desk

        with pytest.raises(tollgraph.CapExceeded):
            get(lambda: [desk.triage("?"), desk.review("?"), desk.triage("?")])
    assert [(a.agent, a.model) for a in server.ledger] == [
        ("triage", "gpt-4o-mini"),
        ("review", "gpt-4.1-nano"),
    ]
    checked_report(recording, server)

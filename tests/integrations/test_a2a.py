import asyncio
import socket
import time
from contextlib import aclosing, asynccontextmanager, nullcontext
from contextvars import Context

import pytest

import tollgraph
from tollgraph.tracer.decorator import Marker
from tollgraph.tracer.run import Run

pytest.importorskip("a2a")
import grpc
import httpx
import uvicorn
from a2a import types
from a2a.client import ClientCallContext, ClientConfig, ClientFactory
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server import request_handlers
from a2a.server.agent_execution import AgentExecutor
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import a2a_pb2_grpc
from a2a.utils.errors import A2AError
from starlette.applications import Starlette

INNER_AGENTS = {
    "same agent": tollgraph.agent("billing"),
    "same node": Marker(lambda: Run("billing", declared=False)),
    "other agent": tollgraph.agent("ledger"),
}


class Billing(AgentExecutor):
    async def execute(self, context, event_queue):
        order = context.get_user_input()
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        inner = INNER_AGENTS.get(order, nullcontext())
        with inner, tollgraph.model_call(order) as call:
            call.usage(100, 10)
        if order == "raise":
            raise ValueError("SECRET")
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await (task.failed() if order == "fail" else task.complete())

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def card_at(url, binding="JSONRPC"):
    interface = types.AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")
    capabilities = types.AgentCapabilities(streaming=True)
    return types.AgentCard(name="billing", supported_interfaces=[interface], capabilities=capabilities)


@asynccontextmanager
async def connected(binding="JSONRPC", streaming=False, handler="DefaultRequestHandler", build=None):
    """A client of an agent on loopback, whose server shares no context with it."""
    listener = socket.create_server(("127.0.0.1", 0))
    card = card_at(f"http://127.0.0.1:{listener.getsockname()[1]}", binding)
    handler = (build or getattr(request_handlers, handler))(
        agent_executor=Billing(), task_store=InMemoryTaskStore(), agent_card=card
    )
    if binding == "GRPC":
        server = grpc.aio.server()
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(request_handlers.GrpcHandler(handler), server)
        card = card_at(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", binding)
        await server.start()
    else:
        routes = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
        config = uvicorn.Config(Starlette(routes=routes), log_config=None, lifespan="off")
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener]), context=Context())
    config = ClientConfig(
        streaming=streaming,
        httpx_client=httpx.AsyncClient(timeout=60),
        supported_protocol_bindings=[binding],
        grpc_channel_factory=grpc.aio.insecure_channel,
    )
    async with ClientFactory(config).create(card) as client:
        yield client
    if binding == "GRPC":
        await server.stop(1)
        listener.close()
    else:
        server.should_exit = True
        await serving


def message(text):
    return types.SendMessageRequest(message=new_text_message(text, role=types.Role.ROLE_USER))


async def ask(client, text, **options):
    return [event async for event in client.send_message(message(text), **options)]


def asked_once(text, **server):
    async def main():
        async with connected(**server) as client:
            with tollgraph.agent("triage"):
                return await ask(client, text)

    return asyncio.run(main())


@pytest.mark.parametrize(
    "server",
    [
        {},
        {"streaming": True},
        {"binding": "HTTP+JSON", "streaming": True},
        {"binding": "GRPC"},
        {"handler": "LegacyRequestHandler"},
    ],
    ids=str,
)
def test_each_message_on_one_connection_joins_its_own_request(recording, server):
    shared = ClientCallContext(service_parameters={"tenant": "acme"})

    async def handle(client, name, purpose):
        with tollgraph.request(name), tollgraph.agent(name):
            tollgraph.handoff("billing", purpose=purpose)
            await ask(client, name, context=shared)

    async def main():
        async with connected(**server) as client:
            await asyncio.gather(handle(client, "one", "subtask"), handle(client, "three", "escalation"))

    asyncio.run(main())

    assert shared.service_parameters == {"tenant": "acme"}
    by_id = {span.id: span for span in recording.spans()}
    for name, purpose in [("one", "subtask"), ("three", "escalation")]:
        [call] = recording.spans(f"chat {name}")
        run = by_id[call.parent]
        send = by_id[by_id[run.parent].parent]
        assert by_id[send.parent].name == f"invoke_agent {name}"
        assert (
            send.attributes["tollgraph.handoff.recipient"] == run.attributes["gen_ai.agent.name"] == "billing"
        )
        assert send.start < call.start < call.end < send.end
        assert run.attributes["tollgraph.caller"] == name
        assert run.attributes["tollgraph.handoff.kind"] == "delegate"
        assert run.attributes["tollgraph.handoff.purpose"] == purpose
        assert run.attributes["tollgraph.handoff.payload.bytes"] == len(name)


def test_a_bad_traceparent_is_ignored(recording):
    async def main():
        async with connected() as client:
            await ask(client, "m", context=ClientCallContext(service_parameters={"traceparent": "00-bad"}))

    asyncio.run(main())

    [run] = recording.spans("invoke_agent billing")
    assert run.parent is None and not run.failed


def test_an_inner_agent_with_another_name_is_a_delegate(recording):
    asked_once("other agent")

    assert recording.spans("invoke_agent ledger")[0].attributes["tollgraph.caller"] == "billing"
    edges = {(edge.caller, edge.callee) for edge in recording.report().edges}
    assert edges == {("(user)", "triage"), ("triage", "billing"), ("billing", "ledger")}


@pytest.mark.parametrize("order", ["same agent", "same node"])
def test_an_inner_agent_with_the_cards_name_is_the_same_run(recording, order):
    asked_once(order)

    inner = recording.spans("invoke_agent billing")[-1]
    assert inner.attributes["tollgraph.caller"] == "triage"
    assert inner.attributes["tollgraph.handoff.payload.bytes"] == len(order)
    edges = {(edge.caller, edge.callee): (edge.handoffs, edge.calls) for edge in recording.report().edges}
    assert edges == {("(user)", "triage"): (1, 0), ("triage", "billing"): (1, 1)}


def test_a_failed_task_is_a_failed_run(recording):
    [event] = asked_once("fail")

    assert event.task.status.state == types.TaskState.TASK_STATE_FAILED
    assert recording.spans("invoke_agent billing")[0].failed


def test_an_executors_error_reaches_the_client(recording):
    with pytest.raises(A2AError):
        asked_once("raise")

    assert recording.spans("invoke_agent billing")[0].failed
    assert "SECRET" not in repr(recording.spans())


def test_an_agent_that_is_down_never_starts(recording):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = ClientFactory(ClientConfig()).create(card_at(f"http://127.0.0.1:{closed.getsockname()[1]}"))
        with pytest.raises(A2AError):
            asyncio.run(ask(client, "m"))

    [send] = recording.spans()
    assert send.failed and send.attributes["tollgraph.handoff.recipient"] == "billing"


def test_an_untraced_agent_that_answers_has_started(recording):
    def untraced(**options):
        tollgraph.uninstrument()
        handler = request_handlers.DefaultRequestHandler(**options)
        tollgraph.instrument(store=recording.store)
        return handler

    asked_once("m", build=untraced)

    [send], [receipt] = recording.spans("send"), recording.spans("receive")
    assert receipt.parent == send.id and not recording.spans("invoke_agent billing")


def test_the_wait_ends_at_the_last_event_that_the_app_reads(recording):
    async def main():
        async with connected(streaming=True) as client:
            with tollgraph.agent("triage"):
                async with aclosing(client.send_message(message("m"))) as events:
                    await anext(events)
                    with tollgraph.tool("own work"):
                        return time.time_ns()

    working = asyncio.run(main())

    [send], [tool] = recording.spans("send"), recording.spans("execute_tool")
    assert send.end < working and not send.failed
    assert tool.parent == send.parent

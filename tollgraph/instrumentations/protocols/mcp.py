"""MCP: a tool call carries its request in `_meta`, and the server's handler runs inside that request."""

import functools
import inspect
from types import ModuleType
from typing import Any

from opentelemetry import trace

from tollgraph.instrumentations.launch import traced_like_this_process
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer import carrier, handoff
from tollgraph.tracer.context import current_context
from tollgraph.tracer.decorator import Marker
from tollgraph.tracer.guard import contained
from tollgraph.tracer.propagation import Unchanged, entries, extract, start_send
from tollgraph.tracer.run import Tool
from tollgraph.tracer.scope import Scope, current_scope
from tollgraph.tracer.visit import inside


class ToolError(Exception):
    """Names the failure of a tool that reports it in its result."""


def _open_call(name: str) -> Scope:
    scope = current_scope()
    if handoff.peek(scope, name):  # the app has said that this tool is an agent
        return start_send(name)
    is_framework_tool = isinstance(scope, Tool) and scope.name == name
    return Unchanged() if is_framework_tool else Tool(name)


async def _call_tool(call: Any, _session: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name = str(args[0] if args else kwargs.get("name"))
    with Marker(lambda: _open_call(name)) as scope:
        with contained("adding a request to an MCP call"):
            kwargs = {**kwargs, "meta": {**entries(), **(kwargs.get("meta") or {})}}
        result = await call(*args, **kwargs)
        failed = getattr(result, "is_error", None) or getattr(result, "isError", None)
        scope.end(ToolError() if failed else None, getattr(result, "content", None))
        return result


async def _serve(handle: Any, meta: Any, tool: Any) -> Any:
    # One HTTP request may carry a whole session.
    with inside(None), extract(meta):
        # One span for the call is enough: the client's, else the SDK's own, else ours.
        if not tool or carrier.KEY in meta or trace.get_current_span(current_context()).is_recording():
            return await handle()
        with Marker(lambda: Tool(str(tool)[: carrier.MAX_NAME_CHARS])):
            return await handle()


def _compose_middleware(compose: Any, _runner: Any, args: Any, kwargs: Any) -> Any:
    """Innermost, because the SDK's own middleware sets a parent from `traceparent` alone."""
    if len(args) != 1:
        return compose(*args, **kwargs)

    async def handler(ctx: Any) -> Any:
        meta, tool = {}, None
        with contained("reading an MCP request"):
            meta, tool = dict(ctx.meta or ()), ctx.method == "tools/call" and (ctx.params or {}).get("name")
        return await _serve(functools.partial(args[0], ctx), meta, tool)

    return compose(handler, **kwargs)


async def _handle_request_v1(handle: Any, _server: Any, args: Any, kwargs: Any) -> Any:
    meta, tool = {}, None
    with contained("reading an MCP request"):
        request = args[1]
        meta = dict(getattr(request.params, "meta", None) or ())
        tool = request.method == "tools/call" and request.params.name
    return await _serve(functools.partial(handle, *args, **kwargs), meta, tool)


def _stdio_environment(default: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    """The SDK starts a stdio server with only a few variables, so `tollgraph run` would not reach it."""
    return traced_like_this_process(default(*args, **kwargs))


def install(patches: Patches) -> None:
    def wrap_server(module: ModuleType) -> None:
        if hasattr(module.Server, "_handle_request"):
            patches.wrap(module.__name__, "Server._handle_request", _handle_request_v1)
        else:
            patches.wrap("mcp.server.runner", "ServerRunner._compose_server_middleware", _compose_middleware)

    def wrap_client(module: ModuleType) -> None:
        if "meta" not in inspect.signature(module.ClientSession.call_tool).parameters:
            raise TypeError("call_tool takes no meta")
        patches.wrap(module.__name__, "ClientSession.call_tool", _call_tool)

    patches.when_imported("mcp.client.session", wrap_client)
    patches.when_imported("mcp.server.lowlevel.server", wrap_server)
    patches.wrap("mcp.client.stdio", "get_default_environment", _stdio_environment)

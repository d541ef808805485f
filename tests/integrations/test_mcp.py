"""These run on MCP 1 and 2, with the server in a process of its own."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tollgraph
from tests.support.recording import Recording

mcp = pytest.importorskip("mcp")

SERVER = """
import tollgraph
try:
    from mcp.server import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("test", log_level="CRITICAL")

@server.tool()
def research(topic: str) -> str:
    with tollgraph.agent("research"), tollgraph.model_call(topic):
        return topic

@server.tool()
def broken() -> str:
    raise ValueError("SECRET")

server.run()
"""
CLIENT = """
import asyncio, sys, tollgraph
from contextlib import AsyncExitStack
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

async def ask(session, name):
    with tollgraph.request(name), tollgraph.agent(name):
        result = await session.call_tool("research", {"topic": name})
        assert result.content[0].text == name

async def main():
    async with AsyncExitStack() as stack:
        with tollgraph.request("connecting"):
            server = StdioServerParameters(command=sys.executable, args=["server.py"])
            session = ClientSession(*await stack.enter_async_context(stdio_client(server)))
            await (await stack.enter_async_context(session)).initialize()
        await asyncio.gather(ask(session, "one"), ask(session, "two"))
        with tollgraph.request("described"), tollgraph.agent("lead"):
            tollgraph.handoff("research", purpose="clarification")
            await session.call_tool("research", {"topic": "described"})
        with tollgraph.request("failing"):
            await session.call_tool("broken")
        tollgraph.uninstrument()
        await session.call_tool("research", {"topic": "stranger"}, meta={"traceparent": "00-bad"})

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def spans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    (folder / "server.py").write_text(SERVER)
    command = [sys.executable, "-m", "tollgraph", "run", "--", sys.executable, "-c", CLIENT]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (
        0,
        "tollgraph: spans are in .tollgraph. Next: tollgraph report\n",
    )
    return Recording(folder / ".tollgraph").spans()


def above(spans, name):
    """The named span and its ancestors, topmost first."""
    by_id = {span.id: span for span in spans}
    [span] = [span for span in spans if span.name == name]
    chain = [span]
    while chain[0].parent:
        chain.insert(0, by_id[chain[0].parent])
    return chain


@pytest.mark.parametrize("name", ["one", "two"])
def test_each_call_on_one_connection_joins_its_own_request(spans, name):
    request, caller, tool, callee, _ = above(spans, f"chat {name}")

    assert request.attributes["tollgraph.request.class"] == name
    assert (caller.name, tool.name) == (f"invoke_agent {name}", "execute_tool research")
    assert "tollgraph.handoff.recipient" not in tool.attributes
    assert callee.attributes["tollgraph.caller"] == callee.attributes["tollgraph.request.class"] == name


def test_a_bad_traceparent_starts_a_request_of_its_own(spans):
    names = [span.name for span in above(spans, "chat stranger")]

    assert names == ["execute_tool research", "invoke_agent research", "chat stranger"]


def test_a_described_tool_is_a_handoff(spans):
    _, _, send, _, callee, _ = above(spans, "chat described")

    assert send.attributes["tollgraph.handoff.recipient"] == "research"
    assert callee.attributes["tollgraph.handoff.purpose"] == "clarification"


def test_a_tool_error_is_a_failure_without_its_text(spans):
    assert above(spans, "execute_tool broken")[-1].failed
    assert "SECRET" not in repr(spans)


needs_version_2 = pytest.mark.skipif(not hasattr(mcp, "Client"), reason="needs MCP 2")


@needs_version_2
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_frameworks_tool_span_and_the_apps_meta_are_kept(recording, mode):
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("test")

    @server.tool()
    async def lookup(ctx: Context) -> str:
        with tollgraph.agent("finder"):
            return ctx.request_context.meta["tenant"]

    async def call():
        async with mcp.Client(server, mode=mode) as client:
            with tollgraph.agent("lead"), tollgraph.tool("lookup"):
                return await client.call_tool("lookup", meta=meta)

    meta = {"tenant": "acme"}
    assert asyncio.run(call()).content[0].text == "acme"
    assert meta == {"tenant": "acme"}
    assert [span.name for span in recording.spans()] == [
        span.name for span in above(recording.spans(), "invoke_agent finder")
    ]
    assert len(recording.spans()) == 3


@needs_version_2
def test_the_sdks_own_spans_do_not_come_between():
    provider = "from opentelemetry import trace\nfrom opentelemetry.sdk.trace import TracerProvider\n"
    Path("sitecustomize.py").write_text(provider + "trace.set_tracer_provider(TracerProvider())")
    app = SERVER.replace(
        "server.run()",
        "import asyncio, mcp\n"
        "@tollgraph.agent('lead')\n"
        "async def main():\n"
        "    async with mcp.Client(server, mode='legacy') as client:\n"
        "        await client.call_tool('research', {'topic': 'm'})\n"
        "asyncio.run(main())",
    )
    command = [sys.executable, "-m", "tollgraph", "run", "--", sys.executable, "-c", app]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": "."}, check=True, timeout=300)

    spans = Recording(".tollgraph").spans()
    assert "mcp-python-sdk" in {span.scope for span in spans}
    assert [span.name for span in above(spans, "chat m")] == [
        "invoke_agent lead",
        "execute_tool research",
        "invoke_agent research",
        "chat m",
    ]

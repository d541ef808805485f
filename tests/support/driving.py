"""One way to drive any client, sync or async, and to read back what it was billed."""

import asyncio
import functools
import inspect
import os
import subprocess
import sys
import textwrap
from dataclasses import fields
from pathlib import Path

from examples.model_server import Totals
from tollgraph.model import conventions as names

TOKENS = {
    "input_tokens": names.INPUT_TOKENS,
    "output_tokens": names.OUTPUT_TOKENS,
    "cache_read_tokens": names.CACHE_READ_TOKENS,
    "cache_write_tokens": names.CACHE_WRITE_TOKENS,
    "reasoning_tokens": names.REASONING_TOKENS,
}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOL = {"name": "look_up", "description": "Finds an order."}
CHAT_TOOLS = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
END = object()


def in_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


async def settled(value):
    return await value if inspect.isawaitable(value) else value


def chat_messages(text, system=None):
    return [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": text}]


class Driver:
    """A subclass gives `connect`, `send` and `text_in`, and corrects whichever traits differ."""

    model = provider = None
    retries = True  # up to three attempts, with no long wait
    counts = ("cache_read_tokens", "cache_write_tokens", "reasoning_tokens")  # beyond input and output
    sends_when_read = False
    closes_streams = True
    errors = Exception
    no_usage = None

    def __init__(self, url, is_async):
        self.is_async = is_async
        self.sdk = self.connect(url)

    async def ask(self, text="Hello", system=None, tools=False):
        return await settled(self.send(text, system, tools, stream=False))

    async def open(self, text="Hello", system=None, tools=False):
        return Reader(await settled(self.send(text, system, tools, stream=True)), self.is_async)

    async def stream(self, *args, **kwargs):
        chunks = await (await self.open(*args, **kwargs)).rest()
        return "".join(self.text_in(chunk) or "" for chunk in chunks)

    async def either(self, streamed, *args, **kwargs):
        return await (self.stream if streamed else self.ask)(*args, **kwargs)


class Reader:
    def __init__(self, stream, is_async):
        self.stream, self._is_async = stream, is_async
        self._items = aiter(stream) if is_async else iter(stream)

    async def next(self):
        return await anext(self._items, END) if self._is_async else next(self._items, END)

    async def rest(self):
        return [chunk async for chunk in self._items] if self._is_async else list(self._items)

    async def close(self):
        await settled(((self._is_async and getattr(self.stream, "aclose", None)) or self.stream.close)())


def calls_in(recording):
    spans = recording.spans()
    return [s for s in spans if s.scope == names.SCOPE and names.REQUEST_MODEL in s.attributes]


def tokens_of(span):
    return {field: span.attributes[name] for field, name in TOKENS.items() if name in span.attributes}


def billed(recording):
    """Our own spans, simply added up. It is much quicker than a report."""
    calls = calls_in(recording)
    return Totals(
        calls=sum(not call.failed for call in calls),
        failed_attempts=sum(call.failed + call.attributes.get(names.RETRIES, 0) for call in calls),
        **{field: sum(call.attributes.get(name, 0) for call in calls) for field, name in TOKENS.items()},
    )


def reported(report):
    return Totals(**{field.name: getattr(report.totals, field.name) or 0 for field in fields(Totals)})


def stored_bytes(recording):
    recording.spans()
    return b"".join(file.read_bytes() for file in recording.store.rglob("*") if file.is_file())


def run_app(source, *arguments, **variables):
    """Run a program in a process of its own, in the test's directory."""
    Path("app.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "app.py", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | variables)

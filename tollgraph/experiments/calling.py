"""Calls the user's functions, whether they are sync or async, and whether they return or stream."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Coroutine
from typing import Any


def _whole(pieces: list[Any]) -> Any:
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces


async def _finished(result: Any) -> Any:
    if inspect.isawaitable(result):
        result = await result
    return _whole([piece async for piece in result]) if inspect.isasyncgen(result) else result


async def _caught(work: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    """An exit or an interrupt that got out of a task would stop the loop under all the others."""
    try:
        return await work, None
    except BaseException as error:
        return None, error


class Caller:
    """Coroutines share one event loop, because async clients are tied to theirs."""

    def __init__(self, *, from_threads: bool) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop if from_threads else None)
        self._thread: threading.Thread | None = None
        if from_threads:
            self._thread = threading.Thread(target=self._runner.get_loop().run_forever, daemon=True)
            self._thread.start()

    def owns(self, loop: asyncio.AbstractEventLoop) -> bool:
        return loop is self._runner.get_loop()

    def close(self) -> None:
        if self._thread:
            loop = self._runner.get_loop()
            loop.call_soon_threadsafe(loop.stop)
            self._thread.join()
            # On a thread of its own, since a notebook's already runs a loop.
            closing = threading.Thread(target=self._runner.close)
            closing.start()
            closing.join()
            self._thread = None
        else:
            self._runner.close()

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        result = function(*arguments)
        if inspect.isgenerator(result):
            return _whole(list(result))
        if not (inspect.isawaitable(result) or inspect.isasyncgen(result)):
            return result
        if not self._thread:
            return self._runner.run(_finished(result), context=contextvars.copy_context())
        work = asyncio.run_coroutine_threadsafe(_caught(_finished(result)), self._runner.get_loop())
        value, error = work.result()
        if error:
            raise error
        return value

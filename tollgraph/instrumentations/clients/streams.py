"""Stand-ins for a client's stream, which show each item to an exchange and end it exactly once."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from time import time_ns
from typing import Any

from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.copyable_wrapper import Proxy
from tollgraph.tracer.context import current_context
from tollgraph.tracer.decorator import Marker
from tollgraph.tracer.guard import contained
from tollgraph.tracer.propagation import Unchanged


def _contain() -> None:
    """For an `except` block, which unlike `with` costs nothing for each chunk."""
    with contained("reading a stream"):
        raise


class _Watch:
    """Lives as long as the stream does, so that a dropped stream still ends its call."""

    __slots__ = ("exchange", "finish", "see")

    def __init__(
        self, exchange: Exchange, see: Callable[[Any], None], finish: Callable[[], None] | None
    ) -> None:
        self.exchange, self.see, self.finish = exchange, see, finish

    def passing(self, item: Any) -> Any:
        self.exchange.active_ns = time_ns()
        try:
            self.see(item)
        except Exception:
            _contain()
        return item

    def __enter__(self) -> "_Watch":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # An app that breaks out of one loop may carry on in another.
        if error is not None and kind is not GeneratorExit:
            self.end(error)

    def _finish(self) -> None:
        if self.finish and not self.exchange.ended:
            with contained("reading a stream"):
                self.finish()

    def end(self, error: BaseException | None = None) -> None:
        self._finish()
        self.exchange.end(error)

    def close(self) -> None:
        """The garbage collector may do this long after the last item."""
        if not self.exchange.ended:
            self._finish()
            self.exchange.abandon()

    __del__ = close


class _Watched(Proxy):
    """`see` gets each item, and `finish` runs after the last."""

    def __init__(
        self,
        stream: Any,
        exchange: Exchange,
        see: Callable[[Any], None],
        finish: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(stream)
        self._self_watch = _Watch(exchange, see, finish)
        exchange.hand_over()


class WatchedStream(_Watched):
    def __iter__(self) -> Iterator[Any]:
        with self._self_watch as watch:
            exchange, see = watch.exchange, watch.see
            for item in self.__wrapped__:
                exchange.active_ns = time_ns()
                try:
                    see(item)
                except Exception:
                    _contain()
                yield item
        watch.end()

    def __next__(self) -> Any:
        with self._self_watch as watch:
            return watch.passing(next(self.__wrapped__))

    def close(self) -> None:
        try:
            self.__wrapped__.close()
        finally:
            self._self_watch.close()


class WatchedAsyncStream(_Watched):
    async def __aiter__(self) -> AsyncIterator[Any]:
        items = aiter(self.__wrapped__)
        try:
            with self._self_watch as watch:
                exchange, see = watch.exchange, watch.see
                async for item in items:
                    exchange.active_ns = time_ns()
                    try:
                        see(item)
                    except Exception:
                        _contain()
                    yield item
            watch.end()
        finally:
            if items is not self.__wrapped__ and hasattr(items, "aclose"):
                await items.aclose()

    async def __anext__(self) -> Any:
        with self._self_watch as watch:
            return watch.passing(await anext(self.__wrapped__))

    async def aclose(self) -> None:
        try:
            await self.__wrapped__.aclose()
        finally:
            self._self_watch.close()


def opened_here(stream: Any, start: Callable[[], Any] | None = None) -> Any:
    """Give a generator that sends nothing until it is read to the agent that made it, whoever reads it.

    `start` runs at the first read, and returns what to read instead.
    """

    def relay() -> Iterator[Any]:
        with closing(start() if start else stream) as items:
            yield from items

    async def relay_async() -> AsyncIterator[Any]:
        async with aclosing(start() if start else stream) as items:
            async for item in items:
                yield item

    opener = current_context()
    inside_opener = Marker(lambda: Unchanged(opener))
    return inside_opener(relay_async)() if isinstance(stream, AsyncIterator) else inside_opener(relay)()

"""One object that opens a scope as a `with` block or as a decorator of any kind of function."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from types import TracebackType
from typing import Any, Generic, TypeVar, cast

from opentelemetry.context import Context

from tollgraph.tracer.context import current_context
from tollgraph.tracer.observers import notify, observers
from tollgraph.tracer.scope import Scope, current_scope, switch_to

S = TypeVar("S", bound=Scope)
F = TypeVar("F", bound=Callable[..., Any])


class Marker(Generic[S]):
    def __init__(self, open_scope: Callable[[], S]) -> None:
        self._open_scope = open_scope
        self._blocks: list[tuple[S, Context]] = []

    def __enter__(self) -> S:
        scope = self._open_scope()
        self._blocks.append((scope, switch_to(scope.context)))
        return scope

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        current = current_scope()
        # One marker may be open in several tasks at once.
        block = next((block for block in self._blocks[::-1] if block[0] is current), self._blocks[-1])
        self._blocks.remove(block)
        scope, previous = block
        # A generator may be closed from a task that was never inside this block.
        if _is_within(current, scope):
            switch_to(previous)
        scope.end(error)

    async def __aenter__(self) -> S:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        if inspect.isasyncgenfunction(function):
            wrap: Callable[..., Any] = _async_generator
        elif inspect.isgeneratorfunction(function):
            wrap = _generator
        elif inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
            wrap = _coroutine
        else:
            wrap = _plain
        return cast(F, functools.wraps(function)(wrap(function, self._open_scope)))


def _is_within(inner: Scope | None, outer: Scope) -> bool:
    while inner is not None and inner is not outer:
        inner = current_scope(inner.parent)
    return inner is outer


class Steps:
    """Runs each `with` block inside a scope, and what lies between the blocks outside it."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._inside = self._outside = scope.context

    def __enter__(self) -> None:
        self._outside = switch_to(self._inside)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # A coroutine that is collected unfinished gets here in whatever context the collector interrupted.
        if not isinstance(error, GeneratorExit) or _is_within(current_scope(), self.scope):
            self._inside = current_context()
            switch_to(self._outside)
        if error is not None:
            self.scope.end(error, error.value if isinstance(error, StopIteration) else None)


def _begin(scope: Scope, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps:
    if observers:
        notify("function_called", scope, (*args, *kwargs.values()))
    return Steps(scope)


def _plain(function: Callable[..., Any], open_scope: Callable[[], Scope]) -> Callable[..., Any]:
    def traced(*args: Any, **kwargs: Any) -> Any:
        steps = _begin(open_scope(), args, kwargs)
        with steps:
            result = function(*args, **kwargs)
        steps.scope.end(None, result)
        return result

    return traced


def _coroutine(function: Callable[..., Any], open_scope: Callable[[], Scope]) -> Callable[..., Any]:
    async def traced(*args: Any, **kwargs: Any) -> Any:
        steps = _begin(open_scope(), args, kwargs)
        with steps:
            result = await function(*args, **kwargs)
        steps.scope.end(None, result)
        return result

    return traced


def _generator(function: Callable[..., Any], open_scope: Callable[[], Scope]) -> Callable[..., Any]:
    def traced(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        steps = _begin(open_scope(), args, kwargs)
        resume, value = inner.send, None
        while True:
            try:
                with steps:
                    item = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                resume, value = inner.send, (yield item)
            except BaseException as thrown:
                resume, value = inner.throw, thrown

    return traced


def _async_generator(function: Callable[..., Any], open_scope: Callable[[], Scope]) -> Callable[..., Any]:
    async def traced(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        steps = _begin(open_scope(), args, kwargs)
        step = first_step(inner)
        while True:
            try:
                with steps:
                    item = await step
            except StopAsyncIteration:
                return
            try:
                sent = yield item
            except BaseException as thrown:
                step = inner.athrow(thrown)
            else:
                step = inner.asend(sent)

    return traced


def first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hide the inner generator from the event loop, which would close it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)

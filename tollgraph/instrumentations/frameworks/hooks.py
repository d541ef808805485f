"""What every framework's hooks share: scopes that have no span, and how runs and tools begin."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Hashable
from typing import Any, TypeVar

from opentelemetry import trace
from opentelemetry.context import Context

from tollgraph.instrumentations.patching import Wrapper
from tollgraph.model import conventions as names
from tollgraph.tracer.decorator import Marker, first_step
from tollgraph.tracer.guard import contained
from tollgraph.tracer.labels import labels_from
from tollgraph.tracer.places import Place, here, place_of, recall, remember
from tollgraph.tracer.request import Request
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import Scope, current_scope, is_failure

S = TypeVar("S", bound=Scope)
# (instance, args, kwargs) → the scope in which the call runs
Opener = Callable[[Any, tuple[Any, ...], dict[str, Any]], Scope]


class SpanlessScope(Scope):
    """A place in the context with no span of its own. It ends `owned`, the scopes opened on its behalf."""

    def __init__(self, *owned: Scope) -> None:
        super().__init__(owned[-1].context if owned else None)
        self.span = trace.get_current_span(self.parent)
        self.owned = list(owned)
        self.result: Any = None  # for a call that does not return its result, such as a stream
        self.error: BaseException | None = None  # for a failure that the framework catches

    def see(self, item: Any) -> None:
        """Under `watched`: each item that the call yields, or what it returns."""

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        if self.ended:
            return
        self.ended = True
        result, self.result = result if self.result is None else self.result, None
        error, self.error = error if is_failure(error) else self.error or error, None
        try:
            with contained("ending a framework's call"):
                self.finish(error, result)
        finally:
            _end_all(self.owned, error, result)


class ToolUse(SpanlessScope):
    """A tool that the app calls itself, outside any request, would be a request, so it has no span."""

    def __init__(self, name: str, attributes: dict[str, Any]) -> None:
        super().__init__(*([Tool(name, attributes=attributes)] if current_scope() else []))


class _InVisit(SpanlessScope):
    joins_visit = is_framework_call = True


def _end_all(scopes: list[Scope], error: BaseException | None, result: Any) -> None:
    if scopes:
        try:
            scopes.pop().end(error, result)
        finally:  # An enforced contract raises from `end`.
            _end_all(scopes, error, result)


def own_request(conversation_id: Any = None, *metadata: Any, user_id: Any = None) -> list[Scope]:
    """A request for a call into a framework. If the app has something open already, that gets the labels.

    `metadata` are the framework's mappings of the app's own keys, such as {"tenant": "acme"}, or None.
    """
    labels = labels_from(conversation_id, user_id, metadata)
    scope = current_scope()
    if not (scope and scope.request) and (joined := _InVisit()).request:
        joined.request.fill_in(labels)
        return [joined]
    if scope is None:
        return [Request(labels)]
    if scope.request:
        scope.request.fill_in(labels)
    elif scope.run:
        scope.run.set(labels)
    return []


def enclosing(kind: type[S]) -> S | None:
    scope = current_scope()
    while scope is not None and not isinstance(scope, kind):
        scope = current_scope(scope.parent)
    return scope


def innermost(context: Context | None = None) -> Scope | None:
    """The nearest scope that has a span."""
    scope = current_scope(context)
    while isinstance(scope, SpanlessScope):
        scope = current_scope(scope.parent)
    return scope


def name_or_role(name: str | None) -> str:
    """An agent with no name of its own takes that of the tool or the step that runs it."""
    outer = innermost()
    return name or (outer.name if isinstance(outer, Run | Tool) else "agent")


def with_run(opened: list[Scope], name: str, **options: Any) -> list[Scope]:
    """`opened` and a run inside it, unless the app has already marked this activation as an agent."""
    context = opened[-1].context if opened else None
    outer = innermost(context)
    is_marked = isinstance(outer, Run) and outer.is_agent and not outer.ended and not options.get("sources")
    if isinstance(outer, Run) and is_marked and outer.name.casefold() == name.casefold():
        outer.add_place(options.get("place") or {})
        return opened
    if isinstance(outer, Tool) and options.get("declared", True):
        outer.set({names.TRANSFER_MODE: "return_to_caller", names.TRANSFER_TARGET: name})
    try:
        return [*opened, Run(name, context, **options)]
    except BaseException as error:
        _end_all(opened, error, None)
        raise


def notes_definition(key_of: Callable[[Any], Hashable], *, replace: bool = False) -> Wrapper:
    """For the method that builds an agent. Unless told to `replace` it, a copy keeps its original's place."""

    def wrapper(build: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        built = build(*args, **kwargs)
        with contained("finding a place in the code"):
            key = key_of(instance)
            if replace or not recall(key):
                remember(key, here(is_definition=True))
        return built

    return wrapper


def defined(key: Hashable, framework: str) -> Place:
    return {names.FRAMEWORK: framework, **(recall(key) or {})}


def function_place(holder: Any, *members: str) -> Place:
    """That of the first of these members that is a function of the app's."""
    return next(filter(None, (place_of(getattr(holder, member, None)) for member in members)), {})


def passes_control(target: str | None) -> dict[str, Any]:
    """The attributes of a tool that is a transfer."""
    return {names.TRANSFER_MODE: "pass_control", names.TRANSFER_TARGET: target}


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], position: int, name: str) -> Any:
    return args[position] if len(args) > position else kwargs.get(name)


def opened_safely(open_scope: Callable[[], Scope]) -> Scope:
    with contained("tracing a framework's call"):
        return open_scope()
    return SpanlessScope()


def safely(open_scope: Callable[[], Scope]) -> Marker[Scope]:
    """Runs a block or any kind of function in a scope, or as it is if the scope cannot be opened."""
    return Marker(lambda: opened_safely(open_scope))


def scoped(opener: Opener) -> Wrapper:
    def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return safely(lambda: opener(instance, args, kwargs))(wrapped)(*args, **kwargs)

    return wrapper


def _show(scope: Scope | None, item: Any) -> Any:
    if isinstance(scope, SpanlessScope):
        with contained("reading a framework's event"):
            scope.see(item)
    return item


def passing(start: Callable[[], Any], *, is_async: bool) -> Callable[[], Any]:
    """A generator function that shows each item of `start()` to the scope in which it begins."""

    def relay() -> Generator[Any]:
        scope, items = current_scope(), start()
        try:
            for item in items:
                yield _show(scope, item)
        finally:
            items.close()

    async def relay_async() -> AsyncGenerator[Any]:
        scope, items = current_scope(), start()
        try:
            yield _show(scope, await first_step(items))
            async for item in items:
                yield _show(scope, item)
        except StopAsyncIteration:
            return
        finally:
            await items.aclose()

    return relay_async if is_async else relay


def watched(opener: Opener) -> Wrapper:
    """`scoped`, for a coroutine or generator whose scope wants to `see` what it gives."""

    def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def start() -> Any:
            return wrapped(*args, **kwargs)

        async def awaited() -> Any:
            return _show(current_scope(), await start())

        inside = safely(lambda: opener(instance, args, kwargs))
        is_async = inspect.isasyncgenfunction(wrapped)
        if is_async or inspect.isgeneratorfunction(wrapped):
            return inside(passing(start, is_async=is_async))()
        return inside(awaited if inspect.iscoroutinefunction(wrapped) else start)()

    return wrapper

"""The one wrapper around every client's request method, sync or async."""

from collections.abc import Callable
from typing import Any, NamedTuple

from opentelemetry.context import Context

from tollgraph.instrumentations.clients.exchange import Exchange, current_exchange
from tollgraph.instrumentations.patching import Wrapper
from tollgraph.rewrites import choice
from tollgraph.rewrites.draft import Draft
from tollgraph.rewrites.rewrite import Rewrite, rewrite_of
from tollgraph.tracer.guard import contained
from tollgraph.tracer.scope import Scope, switch_to

# (client, args, kwargs) → an exchange, or None if this is not a model request.
Begin = Callable[[Any, tuple[Any, ...], dict[str, Any]], Exchange | None]
# (exchange, what the client returned) → what the app gets
Deliver = Callable[[Exchange, Any], Any]
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Unpacked(NamedTuple):
    draft: Draft
    repack: Callable[[Draft], Arguments]  # new arguments that send another draft. The app's stay as they are
    parent: Context | None = None  # where the call was asked for, if not here
    # The draft with a body of plain JSON, or None if there can be none. It may copy it all, so only a plan asks.
    editable: Callable[[Draft], Draft | None] = lambda draft: draft


# (client, args, kwargs) → the request, or None if no change can be meant for it.
Unpack = Callable[[Any, tuple[Any, ...], dict[str, Any]], Unpacked | None]


def _rewritten(unpack: Unpack | None, client: Any, given: Arguments) -> tuple[Rewrite | None, Arguments]:
    """What to send first."""
    # A call inside another has been rewritten already.
    if choice.is_in_use and unpack and not current_exchange():
        with contained("changing a request"):
            if unpacked := unpack(client, *given):
                scope = Scope(unpacked.parent)
                scope.join_visit()
                rewrite = rewrite_of(unpacked.draft, unpacked.editable, scope)
                return rewrite, rewrite.packed(unpacked.repack) or given
    return None, given


class _Sending:
    """Runs the client's code inside the call's span, and ends the call if that code raises.

    The error goes on to the app, unless it is the rejection of a request that we changed.
    """

    __slots__ = ("_exchange", "_outside", "_rewrite")

    def __init__(self, begin: Begin, client: Any, arguments: Arguments, rewrite: Rewrite | None) -> None:
        self._exchange = None
        self._rewrite = rewrite
        self._outside: Context | None = None
        with contained("starting a call"):
            self._exchange = begin(client, *arguments)
            if rewrite and self._exchange:
                self._exchange.call.set(rewrite.attributes)

    def __enter__(self) -> "_Sending":
        if self._exchange:
            self._outside = switch_to(self._exchange.context)
        elif outer := current_exchange():
            # A client's errand in mid-call, such as fetching credentials, is no part of that call.
            self._outside = switch_to(outer.call.parent)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        # A coroutine that is collected unfinished gets here in whatever context the collector interrupted.
        if self._outside is not None and kind is not GeneratorExit:
            switch_to(self._outside)
        is_taken_back = False
        if error is not None and self._rewrite:
            with contained("reading a rejection"):
                is_taken_back = self._rewrite.take_back(error)
        if error is not None and self._exchange:
            self._exchange.call.is_taken_back = is_taken_back
            self._exchange.end(error)
        return is_taken_back

    def deliver(self, deliver: Deliver, result: Any) -> Any:
        if self._rewrite:
            self._rewrite.see_success()
        if self._exchange:
            with contained("reading a response"):
                result = deliver(self._exchange, result)
            self._exchange.end_unless_handed_over()
        return result


def traced(begin: Begin, deliver: Deliver, unpack: Unpack | None = None) -> Wrapper:
    def wrapper(send: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        rewrite, first = _rewritten(unpack, client, (args, kwargs))
        for arguments in (first, (args, kwargs)):
            with _Sending(begin, client, arguments, rewrite) as sending:
                result = send(*arguments[0], **arguments[1])
                break
        return sending.deliver(deliver, result)

    return wrapper


def traced_async(begin: Begin, deliver: Deliver, unpack: Unpack | None = None) -> Wrapper:
    async def wrapper(send: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        rewrite, first = _rewritten(unpack, client, (args, kwargs))
        for arguments in (first, (args, kwargs)):
            with _Sending(begin, client, arguments, rewrite) as sending:
                result = await send(*arguments[0], **arguments[1])
                break
        return sending.deliver(deliver, result)

    return wrapper


def with_argument(given: Arguments, position: int, name: str, value: Any) -> Arguments:
    args, kwargs = given
    if len(args) > position:
        return (*args[:position], value, *args[position + 1 :]), kwargs
    return args, {**kwargs, name: value}


def count_retry(wait: Any, _client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """For a method that the client calls once between two attempts."""
    if exchange := current_exchange():
        exchange.retries += 1
    return wait(*args, **kwargs)

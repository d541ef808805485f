"""Reversible wrapping of other people's code, which never imports it."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tollgraph.instrumentations.import_hooks import after_import
from tollgraph.tracer.guard import contained, warn_once

Wrapper = Callable[[Callable[..., Any], Any, tuple[Any, ...], dict[str, Any]], Any]


def _subclasses(kind: type) -> set[type]:
    children: list[type] = type.__subclasses__(kind)
    return {subclass for child in children for subclass in (child, *_subclasses(child))}


class Patches:
    """What one integration has changed."""

    def __init__(self, library: str) -> None:
        self.library = library
        self.active = True
        self.problem: str | None = None
        self._undo: list[Callable[[], object]] = []

    def when_imported(self, module: str, hook: Callable[[ModuleType], object]) -> None:
        """Run a hook now, or once the app imports the module. If it fails, the app gets one warning."""

        def guarded(imported: ModuleType) -> None:
            try:
                if self.active:
                    hook(imported)
            except Exception as error:
                self.problem = f"{type(error).__name__}: {error}"
                warn_once(
                    self.library,
                    f"this version of {self.library} is not fully traced ({self.problem}). "
                    "The app runs as usual; see `tollgraph doctor`.",
                )

        after_import(module, guarded)

    def wrap(self, module: str, name: str, wrapper: Wrapper) -> None:
        """Route `module.name` (a function or `Class.method`) through a wrapt wrapper."""

        def apply(imported: ModuleType) -> None:
            *path, attribute = name.split(".")
            owner = functools.reduce(getattr, path, imported)
            original = inspect.getattr_static(owner, attribute) if path else getattr(owner, attribute)
            self._replace(owner, attribute, original, wrapper)
            # Another tracer may have put a wrapped copy of this method on a subclass, bypassing ours.
            for subclass in _subclasses(owner) if isinstance(owner, type) else set[type]():
                if attribute in vars(subclass) and inspect.unwrap(
                    vars(subclass)[attribute]
                ) is inspect.unwrap(original):
                    self._replace(subclass, attribute, vars(subclass)[attribute], wrapper)

        self.when_imported(module, apply)

    def _replace(self, owner: Any, attribute: str, original: Any, wrapper: Wrapper) -> None:
        patched = self._wrapped(owner, original, wrapper)
        setattr(owner, attribute, patched)

        def restore() -> None:
            if vars(owner).get(attribute) is patched:
                setattr(owner, attribute, original)

        self.on_undo(restore)

    def _wrapped(self, owner: Any, original: Any, wrapper: Wrapper) -> Any:
        from tollgraph.instrumentations.copyable_wrapper import Wrapped

        # If another tracer wraps ours, ours cannot be taken out, so it switches off instead.
        return Wrapped(original, wrapper, enabled=lambda: self.active)

    def _wrapped_plainly(self, owner: Any, original: Any, wrapper: Wrapper) -> Any:
        def plain(*args: Any, **kwargs: Any) -> Any:
            if not self.active:
                return original(*args, **kwargs)
            if isinstance(owner, type) and args:
                return wrapper(original.__get__(args[0]), args[0], args[1:], kwargs)
            return wrapper(original, None, args, kwargs)

        # Servers tell an ASGI app by its being a coroutine function, and one that refuses other arguments.
        async def asgi(instance: Any, scope: Any, receive: Any, send: Any) -> Any:
            return await plain(instance, scope, receive, send)

        is_asgi = inspect.iscoroutinefunction(original) and (
            list(inspect.signature(original).parameters)[-3:] == ["scope", "receive", "send"]
        )
        patched = functools.wraps(original)(asgi if is_asgi else plain)
        if isinstance(owner, ModuleType):
            patched.__module__ = owner.__name__  # where pickle looks for it: `os._exit` says `posix`
        return patched

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def undo(self) -> None:
        self.active = False
        while self._undo:
            with contained(f"uninstrumenting {self.library}"):
                self._undo.pop()()


class StartupPatches(Patches):
    """For the plain functions and methods that a process patches as it starts, without loading wrapt."""

    def _wrapped(self, owner: Any, original: Any, wrapper: Wrapper) -> Any:
        return self._wrapped_plainly(owner, original, wrapper)

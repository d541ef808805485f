"""Optional features that watch live traffic. Nothing is registered unless the user switched one on."""

from typing import TYPE_CHECKING, Any

from tollgraph.tracer.guard import contained

if TYPE_CHECKING:
    from tollgraph.prompts.prompt import Prompt
    from tollgraph.tracer.call import ModelCall
    from tollgraph.tracer.request import Request
    from tollgraph.tracer.run import Run, Tool
    from tollgraph.tracer.scope import Scope


class Observer:
    """Values are lent for the length of the call: keep none. Raise `Enforced` to stop the app's work."""

    def request_started(self, request: "Request") -> None: ...

    def request_leaving(self, request: "Request") -> None:
        """Its labels are about to be sent to another process."""

    def request_ended(self, request: "Request", result: Any) -> None: ...

    def function_called(self, scope: "Scope", arguments: tuple[Any, ...]) -> None:
        """A marked function, with the values of all its arguments."""

    def run_started(self, run: "Run", payload: Any) -> None: ...

    def run_ended(self, run: "Run", error: BaseException | None, result: Any) -> None: ...

    def tool_ended(self, tool: "Tool", result: Any) -> None: ...

    def call_starting(self, call: "ModelCall", prompt: "Prompt | None") -> None: ...

    def call_ended(self, call: "ModelCall", output: Any) -> None: ...

    def cap_reached(self, scope: "Scope", cap: str) -> None:
        """Told again each time that the request is stopped."""


observers: list[Observer] = []


def notify(event: str, *arguments: Any) -> None:
    for observer in observers:
        with contained(f"observing {event}"):
            getattr(observer, event)(*arguments)

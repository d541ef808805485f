"""Which tools an answer calls, in the shape of any wire format or framework, whole or streamed."""

from typing import Any

from tollgraph.prompts.layout import MAX_TOOL_NAMES
from tollgraph.providers.content import label

# Is in the bytes of every event that starts a tool call. Inside a text, its quotes would be escaped.
NAME_MARKER = b'"name"'

_AROUND = frozenset((
    "choices", "candidates", "generations", "response", "output", "item", "message", "kwargs", "delta",
    "content", "contents", "content_block", "parts", "start",
))  # fmt: skip
_CALL_KEYS = frozenset(("tool_calls", "toolCalls", "function_call", "functionCall", "toolUse"))
_CALL_TYPES = frozenset((
    "tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call", "tool_call",
    "tool-call", "server_tool_call",
))  # fmt: skip
_SPEAKERS = ("assistant", "model", "ai")
_STOP_KEYS = frozenset(("finish_reason", "stop_reason", "stopReason"))
_STOPS_FOR_TOOLS = ("tool_calls", "tool_call", "tool-calls", "tool_use", "function_call")
_MAX_DEPTH = 10


class ToolCalls:
    """Gathers each name once, since a stream may tell of one call several times."""

    __slots__ = ("_stopped_for_tools", "has_message", "names")

    def __init__(self) -> None:
        self.names: list[str] = []
        self.has_message = False  # whether the model's message was seen, and not only its text
        self._stopped_for_tools = False

    @property
    def lacks_names(self) -> bool:
        return self._stopped_for_tools and not self.names

    def read(self, value: Any, depth: int = _MAX_DEPTH, *, is_call: bool = False) -> None:
        if not depth or not value or isinstance(value, str):
            return
        if isinstance(value, list | tuple):
            for item in value:
                self.read(item, depth - 1, is_call=is_call)
            return
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        kind = fields.get("type")
        if is_call or (isinstance(kind, str) and kind in _CALL_TYPES):
            function = fields.get("function") or fields.get("custom") or fields
            function = function if isinstance(function, dict) else getattr(function, "__dict__", {})
            self._add(function.get("name") or function.get("toolName"))
            return
        if isinstance(kind, str) and kind.endswith("_call"):  # one of OpenAI's built-in tools
            self._add(kind.removesuffix("_call"))
            return
        if (fields.get("role") or kind) in _SPEAKERS:
            self.has_message = True
        for key, inner in fields.items():
            if key in _AROUND or key in _CALL_KEYS:
                self.read(inner, depth - 1, is_call=key in _CALL_KEYS)
            elif key in _STOP_KEYS and inner in _STOPS_FOR_TOOLS:
                self._stopped_for_tools = True

    def _add(self, name: Any) -> None:
        name = label(name)
        if name and name not in self.names and len(self.names) < MAX_TOOL_NAMES:
            self.names.append(name)

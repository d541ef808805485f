"""Reads a request's system prompt, tools and messages, in the shape of any wire format or framework."""

from collections.abc import Sequence
from typing import Any

from tollgraph.prompts.layout import arguments_text, earlier_of
from tollgraph.prompts.prompt import CacheMark, CacheOptions, Earlier, Prompt, Section, ToolUse
from tollgraph.providers.content import as_json, label, listed, mapping, text_of
from tollgraph.providers.histories import LENGTHS, Histories

_RESULT_KEYS = ("toolResult", "functionResponse", "function_response")
_RESULT_TYPES = {
    "tool_result", "function_call_output", "custom_tool_call_output", "computer_call_output",
    "tool_call_response", "tool-result",
}  # fmt: skip
_USE_KEYS = ("toolUse", "functionCall", "function_call")
_USE_TYPES = {"tool_use", "function_call", "custom_tool_call", "tool_call", "tool-call"}
_ARGUMENT_KEYS = ("arguments", "input", "args")
_ID_KEYS = ("tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "call_id", "id")
_THINKING_TYPES = {"thinking", "redacted_thinking", "reasoning"}
_MEDIA_TYPES = {
    "image", "image_url", "input_image", "audio", "input_audio", "file", "input_file", "document", "blob", "uri",
}  # fmt: skip
_MEDIA_KEYS = {"image", "document", "video", "inlineData", "inline_data", "fileData", "file_data"}
_MARK_KEYS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
_OPTION_KEYS = {
    "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "cachedContent", "cached_content",
}  # fmt: skip
# The last messages are read anew each time, since apps move their cache marks along these.
_UNSETTLED = 3
# By a message's role, or else its type. Any other is the assistant's.
_ROLES = {
    **dict.fromkeys(("user", "human", "text", "input_text", ""), "user"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def _type_of(fields: dict[str, Any]) -> str | None:
    kind = fields.get("type")
    return kind if isinstance(kind, str) else None


def _inner(fields: dict[str, Any], keys: tuple[str, ...], types: set[str]) -> dict[str, Any] | None:
    """A part of one kind, which either says so in its type or lies under a key of that name."""
    if _type_of(fields) in types:
        return fields
    for key in keys:
        if fields.get(key):
            return _fields(fields[key])
    return None


def _id_of(fields: dict[str, Any]) -> str | None:
    for key in _ID_KEYS:
        if key in fields and isinstance(found := fields[key], str):
            return found
    return None


def _name_of(fields: dict[str, Any]) -> str | None:
    return label(fields.get("name") or fields.get("toolName") or fields.get("tool_name"))


def _has_media(fields: dict[str, Any], depth: int = 2) -> bool:
    if _type_of(fields) in _MEDIA_TYPES or any(map(fields.get, _MEDIA_KEYS.intersection(fields))):
        return True
    inside = listed(fields.get("content") or fields.get("output"))
    return bool(depth and inside) and any(_has_media(_fields(part), depth - 1) for part in inside)


class _Reader:
    def __init__(self) -> None:
        self.system = ""
        self.messages: list[tuple[str, str]] = []
        self.uses: dict[int, ToolUse] = {}
        self.marks: list[CacheMark] = []
        self.media: list[int] = []
        self.thinking: list[int] = []
        self.hosted: list[int] = []
        self.earlier: Earlier | None = None
        # By id or, where there is none, by name. A turn's calls that share one are answered in order.
        self._asked: dict[str | None, tuple[ToolUse, ...]] = {}
        self._asked_in_turn: set[str | None] = set()
        self._is_kept = False

    def extended(self, messages: Sequence[Any], *, is_kept: bool = True) -> "_Reader":
        """A copy that has read these too. One that `is_kept` holds nothing that the app can change."""
        reader = _Reader()
        reader.system, reader.earlier, reader._is_kept = self.system, self.earlier, is_kept
        reader.messages, reader.uses, reader.marks = self.messages[:], self.uses.copy(), self.marks[:]
        reader.media, reader.thinking, reader.hosted = self.media[:], self.thinking[:], self.hosted[:]
        reader._asked, reader._asked_in_turn = self._asked.copy(), self._asked_in_turn.copy()
        reader.add_all(messages)
        if is_kept:
            reader.earlier = earlier_of(reader.prompt("", [], [], None))
        return reader

    def prompt(self, tools: str, names: list[str], schemas: list[str], cache: CacheOptions | None) -> Prompt:
        return Prompt(
            self.system, tools, self.messages, names, schemas,
            self.uses, self.marks, self.media, self.thinking, cache, self.hosted, self.earlier,
        )  # fmt: skip

    def note_mark(self, fields: dict[str, Any], section: Section, after: int) -> None:
        for key in _MARK_KEYS:
            if key in fields and (mark := fields[key]):
                self.marks.append(CacheMark(section, after, label(mapping(mark).get("ttl"))))

    def add_system(self, content: Any) -> None:
        for part in listed(content) or [content]:
            self.system += text_of(part)
            self.note_mark(_fields(part), "system", len(self.system))

    def add_all(self, messages: Sequence[Any]) -> None:
        add_plain = self.messages.append
        for message in messages:
            # Most messages are just a role and a string.
            if type(message) is dict and len(message) == 2 and type(text := message.get("content")) is str:
                role = message.get("role")
                if role == "user" or role == "assistant":
                    add_plain((role, text))
                    continue
                if role == "system":
                    self.system += text
                    continue
            self._add(message)

    def _add(self, message: Any) -> None:
        if isinstance(message, str):
            self.messages.append(("user", message))
            return
        if not (fields := _fields(message)):
            return
        speaker = fields.get("role") or fields.get("type") or ""
        role = _ROLES.get(speaker.lower(), "assistant") if isinstance(speaker, str) else "assistant"
        parts = listed(fields.get("content") or fields.get("parts"))
        if role == "system":
            self.add_system(parts or fields)
            if parts:
                self.note_mark(fields, "system", len(self.system))
            return
        if _type_of(fields) in _RESULT_TYPES:
            self._add_result(fields, fields)
        elif role == "assistant":
            self._add_answer(fields, parts)
        elif parts and (role == "user" or _inner(_fields(parts[0]), _RESULT_KEYS, _RESULT_TYPES)):
            for part in parts:
                self._add_part(part)
        elif role == "tool":
            self._add_result(fields, fields)
            self._note_marks_in(parts)
        else:
            self.messages.append((role, text_of(fields)))
        self.note_mark(fields, "messages", len(self.messages))

    def _note_marks_in(self, parts: Any) -> None:
        for part in parts:
            self.note_mark(_fields(part), "messages", len(self.messages))

    def _add_part(self, part: Any) -> None:
        fields = _fields(part)
        if result := _inner(fields, _RESULT_KEYS, _RESULT_TYPES):
            self._add_result(fields, result)
        elif "cachePoint" not in fields:
            if _has_media(fields):
                self.media.append(len(self.messages))
            self.messages.append(("user", text_of(part)))
        self.note_mark(fields, "messages", len(self.messages))

    def _add_result(self, outer: dict[str, Any], result: dict[str, Any]) -> None:
        name, index = _name_of(result), len(self.messages)
        asked = self._asked.get(key := _id_of(result) or name) or (ToolUse(name),)
        self.uses[index] = asked[0]
        if len(asked) > 1:
            self._asked[key] = asked[1:]
        self._asked_in_turn.clear()
        if _has_media(result):
            self.media.append(index)
        self.messages.append(("tool", text_of(outer)))

    def _add_answer(self, fields: dict[str, Any], parts: Any) -> None:
        for call in listed(fields.get("tool_calls")):
            self._note_use(_fields(call))
        for part in map(_fields, (fields, *parts)):
            if use := _inner(part, _USE_KEYS, _USE_TYPES):
                self._note_use(use)
            elif _type_of(part) in _THINKING_TYPES or "reasoningContent" in part:
                self.thinking.append(len(self.messages))
            elif (_type_of(part) or "").endswith("_tool_result"):
                self.hosted.append(len(self.messages))
        self.messages.append(("assistant", text_of(fields)))
        self._note_marks_in(parts)

    def _note_use(self, call: dict[str, Any]) -> None:
        asked = _fields(call.get("function")) or call
        name = _name_of(asked)
        for place in _ARGUMENT_KEYS:
            if (arguments := asked.get(place)) is not None:
                arguments = arguments_text(arguments) if self._is_kept else arguments
                break
        call_id = _id_of(call)
        before = self._asked[key] if (key := call_id or name) in self._asked_in_turn else ()
        self._asked[key] = (*before, ToolUse(name, arguments, call_id))
        self._asked_in_turn.add(key)


_histories = Histories(_Reader.extended)


def _with_messages(reader: _Reader, messages: Sequence[Any]) -> _Reader:
    if (settled := len(messages) - _UNSETTLED) in LENGTHS and (
        known := _histories.read(reader, (reader.system, reader.marks), messages[:settled])
    ):
        return known.extended(messages[settled:], is_kept=False)
    reader.add_all(messages)
    return reader


def tool_name(tool: dict[str, Any]) -> str | None:
    """Built-in tools have only a type or, on Gemini, a key."""
    inner = tool.get("function") or tool.get("custom") or tool.get("toolSpec") or tool
    return label(mapping(inner).get("name") or tool.get("type") or (len(tool) == 1 and next(iter(tool))))


def _cache_options(request: dict[str, Any]) -> CacheOptions | None:
    if _OPTION_KEYS.isdisjoint(request):
        return None
    options = mapping(request.get("prompt_cache_options"))
    return CacheOptions(
        key=label(request.get("prompt_cache_key")),
        ttl=label(options.get("ttl") or request.get("prompt_cache_retention")),
        mode=label(options.get("mode")),
        stored=label(request.get("cachedContent") or request.get("cached_content")),
    )


def prompt_of(system: Any, tools: Any, messages: Any, request: Any = None) -> Prompt:
    """`request` is the body, for what it asks of the cache."""
    request = mapping(request)
    reader = _Reader()
    tool_names, schemas, unnamed = [], [], []
    for tool in listed(tools):
        fields = mapping(tool)
        if "cachePoint" not in fields:
            # A mark is no part of the text: moving it breaks no cache.
            is_marked = "cache_control" in fields
            schema = as_json({k: v for k, v in fields.items() if k != "cache_control"} if is_marked else tool)
            if name := tool_name(fields):
                tool_names.append(name)
                schemas.append(schema)
            else:
                unnamed.append(schema)
        reader.note_mark(fields, "tools", len(schemas))
    if system:
        reader.add_system(system)
    reader = _with_messages(reader, [messages] if isinstance(messages, str) else listed(messages))
    reader.note_mark(request, "messages", len(reader.messages))
    every_schema = f"[{','.join(schemas + unnamed)}]" if schemas or unnamed else ""
    return reader.prompt(every_schema, tool_names, schemas, _cache_options(request))

"""A span's text by part, in any dialect. It is there to be measured, and is never stored."""

import re
from typing import Any

from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.setup import add_request_settings
from tollgraph.ingest.attributes.values import as_text, decoded, dig, items, text
from tollgraph.ingest.detect_dialect import DIALECTS, dialect_of
from tollgraph.ingest.dialects import genai, langfuse
from tollgraph.ingest.model import Attributes, Content, RawSpan, Role, Span
from tollgraph.model import conventions
from tollgraph.prompts.layout import key_of_use, sizes_of
from tollgraph.prompts.prompt import Prompt
from tollgraph.providers.content import mapping, text_of
from tollgraph.providers.gemini import declared_tools
from tollgraph.providers.messages import prompt_of
from tollgraph.providers.tool_calls import ToolCalls

_HIDDEN = ("__REDACTED__", "<REDACTED>", "<elided>", "{}")
_CALL_ID = re.compile(r"""call_id\\?["']?[:=] ?\\?["'][\w-]+""")
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_MESSAGES_KEYS = ("messages", "contents", "input", "prompt")
# The conventions' older form: one span event for each message.
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def _with_fallbacks(own: ContentNames) -> ContentNames:
    """The conventions' names are the most exact, and Langfuse keeps any dialect's text under its own."""
    parts = zip(genai.DIALECT.content, own, langfuse.DIALECT.content, strict=True)
    return ContentNames(*(tuple(dict.fromkeys(a + b + c)) for a, b, c in parts))


def _signs(names: ContentNames) -> frozenset[str]:
    """Attributes of which a span with a prompt has at least one, so that others are passed over quickly."""
    starts = ("0.role", "0.content", "0.message.role", "1.message.role")
    series = [name + start for name in names.input if name.endswith(".") for start in starts]
    return frozenset([*names.input, *names.tools, *series])


_NAMES = {dialect.name: _with_fallbacks(dialect.content) for dialect in DIALECTS}
_SIGNS = {dialect: _signs(names) for dialect, names in _NAMES.items()}


def content_of(raw: RawSpan, role: Role | None) -> Content:
    """`role` is that of the translated span: it says whether input is a prompt or a tool's arguments."""
    names = _NAMES[(dialect_of(raw) or genai.DIALECT).name]
    attributes = _with_events(raw)
    given, returned = _first(attributes, names.input), _first(attributes, names.output)
    if role in ("tool", "transfer"):
        if raw.events and type(given) is list:
            given, returned = _text(given), _text(returned)
        return Content(tool_arguments=as_text(given), tool_result=as_text(returned))
    return _call_content(_prompt(attributes, names, decoded(given)), returned, decoded(returned))


def _call_content(prompt: Prompt, returned: Any, answer: Any) -> Content:
    messages = [message for message in prompt.messages if message[1]]
    return Content(prompt.system, prompt.tools, messages, _text(answer) or as_text(returned))


def measure_call(raw: RawSpan, dialect: Dialect, span: Span) -> None:
    if not raw.events and _SIGNS[dialect.name].isdisjoint(raw.attributes):
        return
    attributes, names = _with_events(raw), _NAMES[dialect.name]
    given = decoded(_first(attributes, names.input))
    prompt = _prompt(attributes, names, given)
    _add_sizes(prompt, given, dialect, span)
    if type(given) is dict:
        add_request_settings(given, span)
    if span.messages_chars is not None or span.tool_names:
        returned = _first(attributes, names.output)
        answer = decoded(returned)
        _add_called_tools(attributes, answer, span)
        raw.content = _call_content(prompt, returned, answer)


def _add_sizes(prompt: Prompt, given: Any, dialect: Dialect, span: Span) -> None:
    """Sizes are set only where the messages are known, since a share of the prompt needs them all."""
    sizes = sizes_of(prompt, span.start_ns)
    span.tool_names = [text(name) or "" for name in sizes[conventions.TOOL_NAMES] or ()] or None
    # An agent may start from its system prompt alone.
    is_system_only = prompt.system and not prompt.messages and type(given) is list
    if sizes[conventions.MESSAGES_CHARS] or is_system_only:
        span.system_chars = sizes[conventions.SYSTEM_CHARS]
        span.tools_chars = sizes[conventions.TOOLS_CHARS] if prompt.tools or dialect.shows_tools else None
        span.messages_chars = sizes[conventions.MESSAGES_CHARS]
        span.prefix_checksum = sizes[conventions.PREFIX_CHECKSUM]
        span.tool_sizes, span.layout = sizes[conventions.TOOL_SIZES], sizes[conventions.LAYOUT]


def _add_called_tools(attributes: Attributes, answer: Any, span: Span) -> None:
    """An answer that was kept only as text may have lost its tool calls, so it leaves them unknown."""
    calls = ToolCalls()
    calls.read(answer)
    calls.read(items(attributes.get("ai.response.toolCalls")), is_call=True)
    # Tracers also keep the reason for the stop, which tells of tool calls that the message lacks.
    reason = attributes.get("ai.response.finishReason")
    for one in (
        reason,
        attributes.get("llm.finish_reason"),
        *items(attributes.get(conventions.FINISH_REASONS)),
    ):
        if one:
            calls.read({"finish_reason": one})
    if (calls.names or calls.has_message or reason == "stop") and not calls.lacks_names:
        span.called_tools = [text(name) or "" for name in calls.names]


def measure_use(raw: RawSpan, span: Span) -> None:
    """Without both its arguments and its result, one use of a tool cannot be told from another."""
    content = content_of(raw, "tool")
    if content.tool_arguments and content.tool_result:
        result = _without_ids(content.tool_result)
        span.use_key = key_of_use(span.name, _without_ids(content.tool_arguments), result)
        span.result_chars = len(result)


def _without_ids(value: str) -> str:
    """A framework may wrap arguments or a result with the id of the tool call, which is new each time."""
    return _CALL_ID.sub("", value) if "call_id" in value else value


def _text(value: Any) -> str:
    try:
        return text_of(value)
    except RecursionError:
        return ""


def _prompt(attributes: Attributes, names: ContentNames, given: Any) -> Prompt:
    """Takes off the tracer's own wrapping, and reads what is inside as a live call would."""
    system = decoded(_first(attributes, names.system))
    tools = items(_first(attributes, names.tools))
    request = None
    if type(given) is dict:  # a whole request
        options = given.get("config") or given
        system = system or next(filter(None, (dig(options, key) for key in _SYSTEM_KEYS)), None)
        request = mapping(options) | given
        tools = tools or items(dig(options, "tools"))
        given = next((given[key] for key in _MESSAGES_KEYS if key in given), None)
    if type(dig(given, 0)) is list:  # LangChain's batch of one
        given = given[0]
    tools = [decoded(dig(one, "tool", "json_schema") or dig(one, "tool.json_schema") or one) for one in tools]
    listed = given if isinstance(given, list | tuple) else [given]
    messages = [
        inner if type(inner := dig(one, "kwargs") or dig(one, "message")) is dict else one for one in listed
    ]
    if offered := [one["content"] for one in messages if _is_definition(one)]:
        tools, messages = tools or offered, [one for one in messages if not _is_definition(one)]
    if _text(system):  # Some emitters give the system prompt both on its own and as a message.
        messages = [
            one for one in messages if (dig(one, "role") or dig(one, "type")) not in ("system", "developer")
        ]
    try:
        prompt = prompt_of(system, declared_tools(tools), messages, request)
    except RecursionError:
        return Prompt("", "", [], [])
    return prompt._replace(
        messages=[(role, "" if said in _HIDDEN else said) for role, said in prompt.messages]
    )


def _is_definition(message: Any) -> bool:
    """Langfuse lists the tools on offer among the messages, in the role of a result."""
    if type(message) is not dict or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = message.get("content")
    return type(content) is dict and bool(dig(content, "function", "name") or content.get("input_schema"))


def _first(attributes: Attributes, names: tuple[str, ...]) -> Any:
    for name in names:
        value = _series(attributes, name) if name.endswith(".") else attributes.get(name)
        if value and value not in _HIDDEN:
            return value
    return None


def _series(attributes: Attributes, prefix: str) -> list[Attributes]:
    """Attributes such as PREFIX.0.role and PREFIX.0.content, as one dict for each number."""
    entries: dict[int, Attributes] = {}
    for name in [name for name in attributes if name.startswith(prefix)]:
        number, _, key = name[len(prefix) :].partition(".")
        if not number.isdecimal() or len(number) > 9:
            continue
        entry = entries.setdefault(int(number), {})
        key, value = key.removeprefix("message."), attributes[name]
        if key.startswith("tool_calls.") and key.endswith((".id", ".name", ".arguments")):
            entry.setdefault("uses", {}).setdefault(key.split(".")[1], {})[key.rpartition(".")[2]] = value
        elif key in ("function_call_name", "function_call.name"):
            entry["function_call"] = {"name": value}
        elif key.endswith(("content", "text")):
            entry.setdefault("parts", []).append(value)
        elif key.endswith("arguments"):
            if key.startswith("function_call"):  # OpenInference repeats them under "contents"
                entry.setdefault("parts", []).append(value)
        elif key not in ("parts", "uses"):
            entry[key] = value
    for entry in entries.values():
        if uses := entry.pop("uses", None):
            entry["tool_calls"] = list(uses.values())
    return [entries[number] for number in sorted(entries)]


def _with_events(raw: RawSpan) -> Attributes:
    """The span's attributes, with the text of its events under the conventions' names."""
    if not raw.events:
        return raw.attributes
    found: Attributes = {}
    messages, choices = [], []
    for event in raw.events:
        if event.name in _MESSAGE_EVENTS:
            parts = _event_parts(event.attributes.get("content"))
            messages.append({"role": _MESSAGE_EVENTS[event.name], "parts": parts})
        elif event.name == "gen_ai.choice":
            choices.append(_event_parts(event.attributes.get("message")))
        elif event.name.startswith("gen_ai."):
            found |= event.attributes
    return {"gen_ai.input.messages": messages, "gen_ai.output.messages": choices} | found | raw.attributes


def _event_parts(value: Any) -> Any:
    parts = decoded(value)
    return parts if type(parts) is list and _text(parts) else value

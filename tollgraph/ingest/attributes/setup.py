"""What another tracer's span says of the app: its code, its libraries, and the settings of a request."""

import functools

from tollgraph.ingest.attributes.values import Fields, copy_fields, count, decoded, flag, mapping, text
from tollgraph.ingest.model import Attributes, RawSpan, Span
from tollgraph.model import conventions
from tollgraph.model.paths import is_installed, short_path
from tollgraph.providers.settings import effort_of, forced_tools, level_of

_FIELDS: Fields = {
    "gen_ai.request.reasoning.level": ("effort", level_of),
    "gen_ai.request.reasoning_effort": ("effort", level_of),
    "gen_ai.openai.request.reasoning_effort": ("effort", level_of),
    "llm.request.reasoning_effort": ("effort", level_of),
    "llm.is_streaming": ("streamed", flag),
    "gen_ai.is_streaming": ("streamed", flag),
    "gen_ai.request.is_stream": ("streamed", flag),
}
# Each holds a request's parameters as one JSON object.
_PARAMETERS = ("llm.invocation_parameters", "langfuse.observation.model.parameters")
_VERCEL_CHOICE = "ai.prompt.toolChoice"
_SIGNS = frozenset((*_FIELDS, *_PARAMETERS, _VERCEL_CHOICE))
# Words in the name of a scope or a dialect. The first that is found counts.
_FRAMEWORKS = {
    "openai_agents": "openai-agents", "langgraph": "langgraph", "langchain": "langchain",
    "pydantic_ai": "pydantic-ai", "google_adk": "adk", "crewai": "crewai", "claude_code": "claude-code",
}  # fmt: skip
_SDKS = {
    "litellm": "litellm", "anthropic": "anthropic", "google_genai": "google-genai", "bedrock": "bedrock",
    "botocore": "bedrock", "ollama": "ollama", "openai_agents": None, "openai": "openai",
}  # fmt: skip
# The start of a response's id tells which of OpenAI's APIs gave it.
_OPENAI_APIS = {"chatc": "openai-chat", "resp_": "openai-responses"}


@functools.lru_cache(maxsize=256)
def _libraries(scope: str | None, dialect: str | None) -> tuple[str | None, str | None]:
    name = f"{scope} {dialect}".lower().replace("-", "_")
    sdk = next((sdk for word, sdk in _SDKS.items() if word in name), None)
    return sdk, next((framework for word, framework in _FRAMEWORKS.items() if word in name), None)


def add_libraries(raw: RawSpan, span: Span) -> None:
    sdk, span.framework = _libraries(span.scope, span.dialect)
    if span.step is not None and span.framework in (None, "langchain"):
        span.framework = "langgraph"
    if sdk == "openai":
        sdk = _OPENAI_APIS.get((text(raw.attributes.get(conventions.RESPONSE_ID)) or "")[:5], sdk)
    span.sdk = sdk if span.role == "call" else None


def add_place(attributes: Attributes, span: Span) -> None:
    """The second names are the conventions' older ones. A tracer may name its own file, which is no help."""
    path = text(attributes.get(conventions.CODE_FILE) or attributes.get("code.filepath"), 4_096)
    if path and not is_installed(path):
        span.code_file = text(short_path(path))
        span.code_line = count(attributes.get(conventions.CODE_LINE) or attributes.get("code.lineno"))


def add_settings(attributes: Attributes, span: Span) -> None:
    if _SIGNS.isdisjoint(attributes):
        return
    copy_fields(span, attributes, _FIELDS)
    for name in _PARAMETERS:
        add_request_settings(mapping(attributes.get(name)), span)
    if choice := mapping(decoded(attributes.get(_VERCEL_CHOICE))):
        add_request_settings({"tool_choice": choice | {"name": choice.get("toolName")}}, span)


def add_request_settings(request: Attributes, span: Span) -> None:
    span.effort = span.effort or effort_of(request)
    if span.streamed is None:
        span.streamed = flag(request.get("stream"))
    if span.tool_names and not span.forced_tools:
        span.forced_tools = forced_tools(mapping(request.get("config")) or request, span.tool_names)

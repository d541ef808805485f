"""A model request that is about to be sent, and edits to its body that leave the original as it is."""

from typing import Any, Literal, NamedTuple, Self

from tollgraph.providers import anthropic, bedrock, gemini, openai
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import mapping

# "other" is a body of Bedrock's InvokeModel that only its own model knows. Only that model can change.
Format = Literal["chat", "responses", "messages", "gemini", "converse", "other"]
Path = tuple[str | int, ...]

_FORMATS: list[tuple[Api, Format]] = [
    (openai.CHAT, "chat"),
    (openai.RESPONSES, "responses"),
    (anthropic.MESSAGES, "messages"),
    (gemini.GENERATE, "gemini"),
    (bedrock.CONVERSE, "converse"),
    (bedrock.INVOKE, "other"),
]


class CannotApply(Exception):
    """Says why, as the end of a sentence. It never quotes a prompt."""


def format_of(api: Api | None) -> Format | None:
    """None for a call that no change is meant for, such as an embedding."""
    return next((name for known, name in _FORMATS if known is api), None)


class Draft(NamedTuple):
    format: Format
    model: str  # the client puts it in the body or the URL
    body: Json
    platform: str | None = None  # who serves it, if the host or the client says so

    def at(self, *path: str | int) -> Any:
        """What the body has there, or None."""
        value: Any = self.body
        for step in path:
            value = value[step] if isinstance(step, int) else mapping(value).get(step)
        return value

    def put(self, path: Path, value: Any) -> Self:
        """With another value there, or without the key if it is None. Only what lies on the path is copied."""
        return self if self.at(*path) == value else self._replace(body=_put(self.body, path, value))

    def without(self, *keys: str, under: Path = ()) -> Self:
        for key in keys:
            self = self.put((*under, key), None)
        return self


def _put(holder: Any, path: Path, value: Any) -> Any:
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        return [*holder[:step], _put(holder[step], rest, value) if rest else value, *holder[step + 1 :]]
    fields = dict(holder) if isinstance(holder, dict) else {}
    # A group of settings goes with its last member.
    fields[step] = (_put(fields.get(step), rest, value) or None) if rest else value
    if fields[step] is None:
        del fields[step]
    return fields

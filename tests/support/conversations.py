"""Calls with real layouts, in which a character is a token, so that caches can be worked out by hand."""

from tests.support.graphs import call
from tollgraph.model import conventions as names
from tollgraph.prompts.layout import sizes_of
from tollgraph.providers.content import text_of
from tollgraph.providers.messages import prompt_of

CLAUDE, GPT = "claude-sonnet-4-6", "gpt-4o"
MARK = {"type": "ephemeral"}
_FRAMING = 12  # the tokens that a message takes beside its text


def described(prompt):
    """The fields of a span that has this prompt."""
    sizes = sizes_of(prompt)
    return {
        "system_chars": sizes[names.SYSTEM_CHARS],
        "tools_chars": sizes[names.TOOLS_CHARS],
        "messages_chars": sizes[names.MESSAGES_CHARS],
        "prefix_checksum": sizes[names.PREFIX_CHECKSUM],
        "tool_names": sizes[names.TOOL_NAMES],
        "tool_sizes": sizes[names.TOOL_SIZES],
        "layout": sizes[names.LAYOUT],
    }


def user(tokens, letter="u"):
    return {"role": "user", "content": letter * (tokens - _FRAMING)}


def answer(tokens, *tools):
    """It calls each of the tools, always with the same arguments."""
    calls = [{"function": {"name": tool, "arguments": "{}"}} for tool in tools]
    message = {"role": "assistant", "content": "a", **({"tool_calls": calls} if calls else {})}
    return message | {"content": "a" * (tokens - _FRAMING - len(text_of(message)) + 1)}


def result(tool, tokens, letter="r"):
    return {"role": "tool", "name": tool, "content": letter * (tokens - _FRAMING)}


def chat(
    system, messages, at, *, model=CLAUDE, tools=None, head=None, end=None, read=0, write=0, out=100, **more
):
    """One call that takes a second. `head` and `end` are marks, after the system prompt and the messages."""
    prompt = prompt_of(
        [{"type": "text", "text": system, "cache_control": head}], tools, messages, {"cache_control": end}
    )
    tokens = len(prompt.system) + len(prompt.tools) + sum(len(text) + _FRAMING for _, text in prompt.messages)
    counts = {"cache_read_tokens": read, "cache_write_tokens": write}
    return call(tokens, out, model=model, at=(at, at + 1), **counts, **described(prompt), **more)

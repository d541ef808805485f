"""Calls written by hand, with prompts of a given size."""

import json

from tests.support.graphs import call
from tollgraph.model import conventions as names
from tollgraph.prompts.layout import sizes_of
from tollgraph.providers.messages import prompt_of

FRAME = 12  # the characters that a message's role and separators count as


def said(role, weight, letter="x", **fields):
    return {"role": role, "content": letter * (weight - FRAME), **fields}


def result(name, weight):
    return said("tool", weight, name=name)


def schema(name, chars):
    bare = {"name": name, "description": ""}
    return bare | {"description": "d" * (chars - len(json.dumps(bare, separators=(",", ":"))))}


def prompted(tokens_in, tokens_out, *messages, system=0, tools=(), **fields):
    sizes = sizes_of(prompt_of("s" * system, list(tools), list(messages)))
    recorded = {
        "system_chars": sizes[names.SYSTEM_CHARS],
        "tools_chars": sizes[names.TOOLS_CHARS],
        "messages_chars": sizes[names.MESSAGES_CHARS],
        "tool_names": sizes[names.TOOL_NAMES],
        "tool_sizes": sizes[names.TOOL_SIZES],
        "layout": sizes[names.LAYOUT],
    }
    return call(tokens_in, tokens_out, **recorded | fields)

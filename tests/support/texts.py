"""Texts of known size, and other tracers' spans that carry them."""

import json
import random
from itertools import count
from string import ascii_lowercase

_ids = count(1)


def prose(seed, chars):
    """Exactly so many letters, in words of five. Texts with different seeds share no passage."""
    letters = "".join(random.Random(seed).choices(ascii_lowercase, k=chars))
    return " ".join(letters[at : at + 5] for at in range(0, chars, 5))


def span(trace, parent, start, end, attributes, **more):
    """Times are in seconds."""
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{next(_ids):016x}",
        "parentSpanId": parent["spanId"] if parent else "",
        "name": attributes.get("gen_ai.operation.name", "work"),
        "startTimeUnixNano": str(int((1_780_000_000 + start) * 1e9)),
        "endTimeUnixNano": str(int((1_780_000_000 + end) * 1e9)),
        "attributes": [
            {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": value}}
            for key, value in attributes.items()
            if value is not None
        ],
        **more,
    }


def messages(role, text):
    return text and json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def call(trace, parent, start, prompt, output, model="strong", tokens=None, **more):
    """One token is one letter."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": tokens or len(prompt.replace(" ", "")),
        "gen_ai.usage.output_tokens": len((output or "x").replace(" ", "")),
        "gen_ai.input.messages": messages("user", prompt),
        "gen_ai.output.messages": messages("assistant", output),
    }
    return span(trace, parent, start, start + 1, attributes | more.pop("attributes", {}), **more)


def agent(trace, parent, start, end, name, **attributes):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(trace, parent, start, end, own | attributes)


def chain(trace, steps, answer=None, request_class="chain"):
    """(agent, prompt, output) one after another, children before parents as exporters send them."""
    labels = {
        "tollgraph.request.class": request_class,
        "gen_ai.output.messages": messages("assistant", answer),
    }
    root = span(trace, None, 0, 10 * len(steps), labels)
    spans = []
    for index, (name, prompt, output, *tokens) in enumerate(steps):
        run = agent(trace, root, 10 * index, 10 * index + 5, name)
        spans += [call(trace, run, 10 * index + 1, prompt, output, tokens=tokens and tokens[0]), run]
    return [*spans, root]


def write(path, spans, scope="app"):
    """One span to a line."""
    lines = [
        {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": [one]}]}]} for one in spans
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path

"""The app itself. Every call goes through `ask` or `ask_in_pieces`, and takes the name of the function above."""

from collections.abc import Iterator

import openai

completions = openai.OpenAI().chat.completions


def _request(system: str, text: str) -> dict:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return {"model": "gpt-4o-mini", "messages": messages}


def ask(system: str, text: str) -> str:
    return completions.create(**_request(system, text)).choices[0].message.content


def ask_in_pieces(system: str, text: str) -> Iterator[str]:
    for chunk in completions.create(
        **_request(system, text), stream=True, stream_options={"include_usage": True}
    ):
        if chunk.choices:
            yield chunk.choices[0].delta.content or ""


def triage(question: str) -> str:
    return ask("You are triage. Name the topic.", question)


def draft(question: str, topic: str) -> Iterator[str]:
    yield from ask_in_pieces("You are draft. Answer the customer.", f"About {topic}: {question}")


def review(question: str) -> str:
    return ask("You are review. Say whether a person should follow this up.", question)

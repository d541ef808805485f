"""Drivers for the openai and anthropic SDKs."""

import anthropic
import openai

from tests.support.driving import CHAT_TOOLS, SCHEMA, TOOL, Driver, chat_messages


class Stainless(Driver):
    """`via` picks a view of the resource, such as `with_raw_response`."""

    def connect(self, url, **options):
        kind = getattr(self.package, "Async" * self.is_async + self.client_name)
        http = self.package.DefaultAsyncHttpxClient if self.is_async else self.package.DefaultHttpxClient
        # Loading certificates would take most of each test's time.
        options.setdefault("http_client", http(verify=False))
        return kind(base_url=url + self.prefix, api_key="none", **options)

    def send(self, text="Hello", system=None, tools=False, *, stream, via=None):
        resource = getattr(self.resource, via) if via else self.resource
        return resource.create(model=self.model, stream=stream, **self.arguments(text, system, tools, stream))


class Chat(Stainless):
    package, client_name, prefix = openai, "OpenAI", "/v1"
    model, provider, errors = "gpt-5-mini", "openai", openai.APIError
    resource = property(lambda self: self.sdk.chat.completions)

    def arguments(self, text, system, tools, stream):
        usage = {"stream_options": {"include_usage": True}} if stream else {}
        return {
            "messages": chat_messages(text, system),
            "tools": CHAT_TOOLS if tools else openai.omit,
            **usage,
        }

    def text_in(self, chunk):
        return chunk.choices and chunk.choices[0].delta.content


class Responses(Chat):
    resource = property(lambda self: self.sdk.responses)

    def arguments(self, text, system, tools, stream):
        offered = [{"type": "function", **TOOL, "parameters": SCHEMA}] if tools else openai.omit
        return {"input": text, "instructions": system or openai.omit, "tools": offered}

    def text_in(self, event):
        return event.type == "response.output_text.delta" and event.delta


class Messages(Stainless):
    package, client_name, prefix = anthropic, "Anthropic", ""
    model, provider, errors = "claude-haiku-4-5", "anthropic", anthropic.APIError
    resource = property(lambda self: self.sdk.messages)

    def arguments(self, text, system, tools, stream):
        return {
            "max_tokens": 99,
            "messages": chat_messages(text),
            "system": system or anthropic.omit,
            "tools": [TOOL | {"input_schema": SCHEMA}] if tools else anthropic.omit,
        }

    def text_in(self, event):
        return event.type == "content_block_delta" and getattr(event.delta, "text", None)

"""A scripted model provider on loopback, for the examples and the tests. It needs no key.

    with ModelServer(lambda prompt: Reply(f"You said: {prompt.last}")) as server:
        server.queue(Reply(status=429))                 # One-off replies come before the script's.
        openai.OpenAI(base_url=server.url + "/v1", api_key="none").chat.completions.create(...)
        anthropic.Anthropic(base_url=server.url, api_key="none").messages.create(...)
        server.ledger.total()                           # Totals(calls=2, failed_attempts=1, ...)
        server.ledger.by_agent()["triage"]              # Its system prompt says "You are triage."

The script sees a `Prompt` and gives a `Reply`, whatever the wire format. It runs on many threads at once.
If it raises, the client gets a 400, and the exception is raised again when the server's `with` ends.

Tokens: a token is a run of up to six letters or digits, or one other visible character. Input is the tool
definitions, the system prompt and the messages actually sent, plus three tokens a message. Output is the
reply's text, tool calls and reasoning. Prefixes are cached per model from `min_cache_tokens` up: at
Anthropic's `cache_control` marks, and elsewhere in steps of 128 tokens if `automatic_caching` is on.

With `strict_caching=True`, the cache keeps the providers' own rules. An entry can be read once its writer's
answer has begun, after `Reply.delay`. Anthropic's last 5 minutes or an hour from their last use, need the
model's own minimum, and are looked for up to 20 blocks before a mark. OpenAI's, as before GPT-5.6, are
automatic and last 30 minutes, or 10 if kept `in_memory`. `server.clock.skip(seconds)` moves the time on.

The ledger has one `Attempt` for each model request, written before the answer is sent. Its input includes
cache reads and writes, and its output includes reasoning. A poll is not an attempt.

A wire format is one module in `wires/` with a subclass of `wire.Wire`, which is found automatically.
"""

from examples.model_server.exchange import Message, Prompt, Reply, ToolCall, Usage
from examples.model_server.ledger import Attempt, Ledger, Totals
from examples.model_server.server import ModelServer
from examples.model_server.tokens import count_tokens

__all__ = [
    "Attempt",
    "Ledger",
    "Message",
    "ModelServer",
    "Prompt",
    "Reply",
    "ToolCall",
    "Totals",
    "Usage",
    "count_tokens",
]

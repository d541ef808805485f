"""What an app on plain clients records of its code and its settings."""

import tollgraph
from examples.model_server import ModelServer, Reply, ToolCall
from tests.support.driving import run_app

APP = """\
    import sys, anthropic, openai, tollgraph
    tollgraph.instrument(store="store")
    gpt = openai.OpenAI(base_url=sys.argv[1] + "/v1", api_key="none")
    claude = anthropic.Anthropic(base_url=sys.argv[1], api_key="none")
    said = [{"role": "user", "content": "Hi"}]
    tools = [{"type": "function", "function": {"name": name}} for name in ("find", "refund")]

    @tollgraph.tool("find")
    def find(): ...

    @tollgraph.agent("chat")
    def chat():
        gpt.chat.completions.create(model="gpt-5", messages=said, tools=tools, reasoning_effort="high")
        find()
        gpt.chat.completions.create(model="gpt-5", messages=said, tools=tools)

    chat()
    with tollgraph.agent("responses"):
        list(gpt.responses.create(model="gpt-5", input="Hi", reasoning={"effort": "low"}, stream=True))
    thinking = {"type": "enabled", "budget_tokens": 2000}
    claude.messages.create(model="claude-haiku-4-5", max_tokens=3000, messages=said, thinking=thinking)
"""


def test_places_settings_and_called_tools_are_in_the_views():
    with ModelServer() as server:
        server.queue(Reply(tool_calls=[ToolCall("find")]))
        assert run_app(APP, server.url).stderr == ""
    traces = tollgraph.load("store")

    def rows(query):
        return [tuple(row.values()) for row in traces.sql(query)]

    assert rows("SELECT kind, name, file, line, sdk FROM places ORDER BY line") == [
        ("tool", "find", "app.py", 8, None),
        ("agent", "chat", "app.py", 11, "openai-chat"),
        ("agent", "responses", "app.py", 18, "openai-responses"),
        ("agent", "(unattributed)", "app.py", 21, "anthropic"),
    ]
    assert rows("SELECT effort, called_tools FROM calls ORDER BY start_ns") == [
        ("high", ["find"]), (None, []), ("low", []), ("2000", []),
    ]  # fmt: skip
    assert rows(
        "SELECT agent, name, offered_calls, times_called, is_known FROM tool_offers ORDER BY name"
    ) == [
        ("chat", "find", 2, 1, True),
        ("chat", "refund", 2, 0, True),
    ]

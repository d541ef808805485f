import anthropic
import openai
import pytest

import tollgraph
from examples.model_server import ModelServer, Reply, ToolCall


def double(number: int) -> int:
    """Twice the number."""
    return 2 * number


@tollgraph.tool
async def halve(number: int) -> float:
    return number / 2


def script(prompt):
    calls = [
        ToolCall("double", {"number": "many"}),
        ToolCall("double", {"number": 4}),
        ToolCall("halve", {"number": 4}),
    ]
    if len(prompt.tool_results) < len(calls):
        return Reply(tool_calls=[calls[len(prompt.tool_results)]])
    return Reply(" | ".join(result[:22] for result in prompt.tool_results))


@pytest.mark.parametrize(("make", "path"), [(openai.OpenAI, "/v1"), (anthropic.Anthropic, "")])
def test_a_single_agent_uses_its_tools_until_it_answers(recording, make, path):
    with ModelServer(script) as server:
        client = make(base_url=server.url + path, api_key="none")
        answer = tollgraph.single_agent("any", [double, halve], "You are alone.", client=client)("Go.")
        assert answer == "Error: ValidationError | 8 | 2.0"
        assert "Twice the number." in server.ledger[0].prompt.tool_definitions
        assert server.ledger.by_agent()["alone"].calls == 4
        with pytest.raises(tollgraph.TollgraphError, match="no answer in 1 turn"):
            tollgraph.single_agent("any", [double], client=client, max_turns=1)("Go.")
    [row] = recording.traces().sql("SELECT agents, tools_used, tool_calls FROM requests WHERE calls = 4")
    assert list(row.values()) == [["single agent"], ["double", "halve"], 3]


def test_a_single_agent_is_a_fair_baseline_for_a_graph_with_tools(recording):
    with ModelServer(script) as server:
        client = openai.OpenAI(base_url=server.url + "/v1", api_key="none")
        worker = tollgraph.single_agent("gpt-5-mini", [double, halve], client=client)
        graph = tollgraph.agent("lead")(lambda task: worker(worker(task)))
        baseline = tollgraph.single_agent("gpt-5", [double, halve], client=client)
        trial = tollgraph.try_change(["One.", "Two."], graph, against=baseline, progress=False)
    [found] = recording.traces().compare().variants
    assert (found.name, found.tasks, found.ratios.calls.value) == (trial.today_variant, 2, 2)

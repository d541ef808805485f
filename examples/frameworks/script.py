"""The scripted model's side of the design, in whichever words a framework gives its tools."""

from examples.model_server import Prompt, Reply, ToolCall

PLAN = [
    ("research", "Find the status of order 1042."),
    ("drafter", "Tell the customer that order 1042 left on Monday."),
    ("drafter", "Say it again, and add an apology for the wait."),
]
ANSWER = "Sorry for the wait: order 1042 left our warehouse on Monday."


def script(prompt: Prompt) -> Reply:
    # smolagents gives a tool's result as a user's message, and takes the answer through a tool.
    done = len(prompt.tool_results) + sum(m.text.startswith("Observation:") for m in prompt.messages)
    if prompt.agent == "supervisor" and done < len(PLAN):
        return Reply(tool_calls=[_ask(prompt, *PLAN[done])])
    if prompt.agent == "research" and not done:
        return Reply(tool_calls=[ToolCall("look_up_order", {"order": "1042"})])
    text = "It left the warehouse on Monday." if prompt.agent == "research" else ANSWER
    if "final_answer" in prompt.tools:
        return Reply(tool_calls=[ToolCall("final_answer", {"answer": text})])
    return Reply(text)


def _ask(prompt: Prompt, worker: str, task: str) -> ToolCall:
    if "delegate_task_to_member" in prompt.tools:
        return ToolCall("delegate_task_to_member", {"member_id": worker, "task": task})
    if worker not in prompt.tools:
        return ToolCall("delegate_work_to_coworker", {"coworker": worker, "task": task, "context": ""})
    parameter = next(name for name in ("task", "input", "request") if f'"{name}"' in prompt.tool_definitions)
    return ToolCall(worker, {parameter: task})


def environment(url: str) -> dict[str, str]:
    """Points the clients at a server, and keeps the frameworks from calling anything else."""
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_API_KEY": "none",
        "GOOGLE_GEMINI_BASE_URL": url,
        "GOOGLE_API_KEY": "none",
        "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
        "AGNO_TELEMETRY": "false",
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "LANGSMITH_TRACING": "false",
        "OPENAI_AGENTS_DISABLE_TRACING": "true",
    }

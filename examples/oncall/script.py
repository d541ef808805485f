"""What the scripted model says to each agent. It knows only what is in the prompt."""

import re

from examples.model_server import Prompt, Reply, ToolCall

PATIENCE = 30  # how often it does as a tool's "Try again" says
NANO_READS = 2_000  # characters of a tool's result: the smallest model loses its way in a long one
REASONING_TOKENS = {"low": 60, "high": 2_500}


def _alert(prompt: Prompt) -> tuple[int, str]:
    found = re.search(r"Alert (\d+): (\w+)", prompt.messages[0].text)
    return int(found[1]), found[2]


def _fault(prompt: Prompt) -> str:
    reach = NANO_READS if "nano" in prompt.model else None
    read = "\n".join(result[:reach] for result in prompt.tool_results)
    found = re.search(r"(?:ERROR \w+|The cause is) (\w+)", read)
    return found[1] if found else "unknown"


def lead(prompt: Prompt) -> Reply:
    results = prompt.tool_results
    if len(results) < 2:
        task = {"subagent_type": ("severity", "logs")[len(results)], "description": prompt.messages[0].text}
        return Reply(tool_calls=[ToolCall("task", task)])
    return Reply(
        f"The cause is {_fault(prompt)}, and the severity is {results[0]}. The first error came after the last "
        f"deploy of {_alert(prompt)[1]}, so ask its owners whether to roll back before anything is restarted."
    )


def logs(prompt: Prompt) -> Reply:
    (number, service), results = _alert(prompt), prompt.tool_results
    if len(results) < 2:
        arguments = {"service": service, "minutes_ago": number + 10 * len(results)}
        return Reply(tool_calls=[ToolCall("fetch_logs", arguments)])
    if len(results) == 2 or ("Try again" in results[-1] and len(results) < 2 + PATIENCE):
        return Reply(tool_calls=[ToolCall("last_deploy", {"service": service})])
    return Reply(f"The cause is {_fault(prompt)}. It is the first error in the log of {service}.")


def severity(prompt: Prompt) -> Reply:
    body = prompt.body
    effort = body.get("reasoning_effort") or (body.get("reasoning") or body.get("output_config") or {}).get(
        "effort"
    )
    rating = "high" if _alert(prompt)[1] in ("checkout", "payments") else "medium"
    return Reply(rating, reasoning_tokens=REASONING_TOKENS.get(effort, 0))


def oncall_script(prompt: Prompt) -> Reply:
    return {"lead": lead, "logs": logs, "severity": severity}[prompt.agent](prompt)

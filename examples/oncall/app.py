"""A lead agent answers an alert, with one subagent that reads logs and one that rates severity.

`ONCALL_FLAWS` switches on ordinary kinds of waste, with commas between them. `ONCALL_MODEL` names the model.
"""

import os
import sys
from datetime import UTC, datetime

from deepagents import create_deep_agent
from langchain.chat_models import init_chat_model
from langchain_core.tools import StructuredTool

from examples.oncall.systems import RUNBOOK, TICKET_ACTIONS, alert, log_lines

FLAWS = ("clock", "large_results", "unused_tools", "high_effort", "runaway")
flaws = set(os.environ.get("ONCALL_FLAWS", "").split(","))
model = os.environ.get("ONCALL_MODEL", "openai:gpt-5.4")


def fetch_logs(service: str, minutes_ago: int) -> str:
    """Fetch a service's log from some minutes ago."""
    return "\n".join(log_lines(service, minutes_ago, 330 if "large_results" in flaws else 20))


def last_deploy(service: str) -> str:
    """Find when a service was last deployed."""
    return "Error. Try again." if "runaway" in flaws else f"{service} was deployed 40 minutes ago."


def ticket_tool(action: str) -> StructuredTool:
    def run(project: str, ticket: str, comment: str = "", notify: bool = False) -> str:
        return "Done."

    about = f"Use this to {action} a ticket in the tracker. Give the project's key and the ticket's number. "
    rules = "A comment is shown to everyone who follows the ticket, and they get an e-mail if notify is set."
    return StructuredTool.from_function(run, name=f"{action}_ticket", description=about + rules)


def answer(text: str) -> str:
    now = f"It is {datetime.now(UTC).isoformat()}. " if "clock" in flaws else ""
    ticket_tools = [ticket_tool(action) for action in TICKET_ACTIONS] if "unused_tools" in flaws else []
    logs = {
        "name": "logs",
        "description": "Finds the cause of an alert in the logs.",
        "system_prompt": "You are logs. Find the first error, and say what it means.",
        "tools": [fetch_logs, last_deploy],
    }
    severity = {
        "name": "severity",
        "description": "Rates an alert.",
        "system_prompt": "You are severity. Answer with one word: low, medium or high.",
        "model": init_chat_model(model, reasoning_effort="high" if "high_effort" in flaws else "low"),
        "tools": [],
    }
    lead = create_deep_agent(
        init_chat_model(model),
        tools=ticket_tools,
        system_prompt=f"{now}You are lead. Have the alert rated and its cause found.\n\n{RUNBOOK}",
        subagents=[logs, severity],
        name="lead",
    )
    return lead.invoke({"messages": [{"role": "user", "content": text}]})["messages"][-1].text


if __name__ == "__main__":
    for number in range(int(sys.argv[1]) if sys.argv[1:] else 12):
        print(answer(alert(number)))

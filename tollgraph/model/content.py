"""What a dollar can pay for."""

# By the kind's name in JSON and SQL: how a screen names it. `{name}` is the tool's, or the fee's.
CONTENT_KINDS = {
    "system": "system prompts",
    "tool_schema": "schema of {name}",
    "input": "the user's input",
    "upstream": "text handed to agents",
    "tool_result": "results of {name}",
    "history": "agents' own history",
    "hosted": "results of hosted tools",
    "reasoning": "reasoning",
    "output": "output",
    "fee": "fee for {name}",
    "unknown": "unknown",
}

# Stands for the names past a limit.
OTHER = "(other)"

# Tools that the provider runs within a call. Their results are billed as input, and are in no request.
HOSTED_TOOLS = (
    "web_search", "web_search_preview", "web_fetch", "file_search", "code_interpreter", "code_execution", "mcp",
    "googleSearch", "google_search", "urlContext", "url_context", "codeExecution",
)  # fmt: skip
# The lengths at which a lone message's start is fingerprinted.
# They run from about the least that a cache takes, in steps of a fifth.
START_CHARS = [round(4_096 * 2 ** (step / 4)) for step in range(24)]

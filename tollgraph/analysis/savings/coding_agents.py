"""Advice for someone who uses Claude Code or Codex, and so can change its settings but not its code."""

from tollgraph.analysis.savings.agent_facts import AgentFacts
from tollgraph.analysis.savings.remedy import Remedy

_CHARS_PER_TOKEN = 4
_MAIN_NAMES = ("main", "claude-code")  # in transcripts, and in spans


def within_reach(remedy: Remedy, agent: AgentFacts) -> Remedy | None:
    """The remedy as its user can carry it out, or None if they cannot."""
    changes, is_claude = remedy.changes, agent.framework == "claude-code"
    words: dict[str, str | None] = {}
    if remedy.kind in ("session", "subagent_model"):
        return remedy
    if remedy.kind == "tool_result":
        [(tool, cap)] = changes.cap_tool_result.items()
        words = {"setting": _result_limit(tool, cap) if is_claude else f"tool_output_token_limit = {cap}"}
        words["change"] = f"Ask for quieter commands and narrower searches, or cut results at {cap:,} tokens"
        return remedy.model_copy(update=words) if words["setting"] else None
    if remedy.kind == "runaway":
        notes = "CLAUDE.md" if is_claude else "AGENTS.md"
        words = {
            "change": "Tell it to wait inside one command, and to stop when a result repeats",
            "setting": notes,
        }
        words["risk"] = "It may give up on work that only needed more time"
    elif remedy.kind == "effort":
        words = {
            "setting": "/effort" if is_claude else f'model_reasoning_effort = "{changes.effort[agent.name]}"'
        }
    elif remedy.kind == "cache" and is_claude and agent.name in changes.cache_ttl:
        scopes = {
            "promptCacheTtl" if name in _MAIN_NAMES else "subagentPromptCacheTtl"
            for name in changes.cache_ttl
        }
        ttl = changes.cache_ttl[agent.name]
        words = {"setting": ", ".join(f'"{key}": "{ttl}"' for key in sorted(scopes)) + " in settings.json"}
    return remedy.model_copy(update=words) if words else None


def _result_limit(tool: str, tokens: int) -> str | None:
    if tool == "Bash":
        return f"BASH_MAX_OUTPUT_LENGTH={tokens * _CHARS_PER_TOKEN}, which is in characters"
    return f"MAX_MCP_OUTPUT_TOKENS={tokens}" if tool.startswith("mcp__") else None

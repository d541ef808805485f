"""What a request asks for beside its prompt, in the shape of any wire format or framework."""

import re
from typing import Any

from tollgraph.providers.api import Json
from tollgraph.providers.content import label, listed, mapping

_LEVEL = re.compile(r"[a-z_]{1,16}|[0-9]{1,9}")
# Settings, and the groups that hold them. A thinking budget comes first, since it overrules an effort.
_EFFORT_KEYS = (
    "budget_tokens", "budgetTokens", "thinkingBudget", "thinking_budget", "thinking", "thinkingLevel",
    "thinking_level", "effort", "maxReasoningEffort", "reasoning_effort", "reasoningEffort", "think",
    "reasoning", "output_config", "thinkingConfig", "thinking_config", "reasoning_config", "reasoningConfig",
    "generationConfig", "generation_config", "config", "additionalModelRequestFields", "extra_body",
)  # fmt: skip
_ANY_EFFORT_KEY = frozenset(_EFFORT_KEYS)
_WORDS = {"true": "on", "enabled": "on", "false": "none", "disabled": "none", "0": "none", "-1": "adaptive"}
# These leave the amount to the model, so any other setting says more.
_VAGUE = ("on", "adaptive")


def level_of(value: Any) -> str | None:
    value = getattr(value, "value", value)
    if not isinstance(value, str | int):
        return None
    word = str(value).lower()
    word = _WORDS.get(word, word)
    return word if _LEVEL.fullmatch(word) else None


def effort_of(body: Json, depth: int = 3) -> str | None:
    """The reasoning effort, such as "high", or the thinking budget, such as "16000"."""
    if _ANY_EFFORT_KEY.isdisjoint(body):
        return None
    vague = None
    for key in _EFFORT_KEYS:
        value = body.get(key)
        if not isinstance(value, dict):
            level = level_of(value)
        else:
            level = effort_of(value, depth - 1) if depth else None
            if level is None and key.startswith(("thinking", "reasoning")):
                level = level_of(value.get("max_tokens") or value.get("type"))
        if level in _VAGUE:
            vague = level
        elif level:
            return level
    return vague


def forced_tools(body: Json, offered: list[str]) -> list[str] | None:
    """The tools that the request tells the model to call, or leaves it no choice but to call."""
    config = mapping(body.get("toolConfig") or body.get("tool_config"))
    choice = (
        body.get("tool_choice")
        or body.get("function_call")
        or config.get("toolChoice")
        or config.get("functionCallingConfig")
        or config.get("function_calling_config")
    )
    if not choice:
        return None
    fields = mapping(choice)
    inner = mapping(fields.get("function") or fields.get("custom") or fields.get("tool")) or fields
    mode = level_of(fields.get("mode") or fields.get("type") or next(iter(fields), choice))
    allowed = listed(fields.get("allowedFunctionNames") or fields.get("allowed_function_names"))
    named = (label(inner.get("name")), label(fields.get("type")), label(choice), *allowed)
    if forced := [name for name in offered if name in named]:
        return forced
    return offered if len(offered) == 1 and mode in ("required", "any") else None

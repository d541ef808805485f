"""Setting how much a model reasons."""

import re

from tollgraph.rewrites.draft import CannotApply, Draft, Path

# For models that take a budget in tokens and no level.
_BUDGETS = {
    "none": 0, "minimal": 1_024, "low": 1_024, "medium": 8_192, "high": 24_576, "xhigh": 24_576, "max": 24_576,
}  # fmt: skip
_LEAST_CLAUDE_BUDGET = 1_024
_BEFORE_LEVELS = re.compile(r"gemini-2|claude-(3|haiku-4|sonnet-4-[05]|opus-4-[01]\b|(sonnet|opus)-4[-@]20)")
_CONVERSE_FIELDS = "additionalModelRequestFields"


def takes_only_budgets(model: str) -> bool:
    return bool(_BEFORE_LEVELS.search(model))


def claude_fields(draft: Draft) -> Path:
    """Where a request keeps the settings that are Claude's own."""
    return (_CONVERSE_FIELDS,) if draft.format == "converse" else ()


def with_effort(draft: Draft, effort: str) -> Draft:
    if draft.format == "gemini":
        return _for_gemini(draft, effort)
    if draft.format == "messages" or (draft.format == "converse" and "claude" in draft.model):
        return _for_claude(draft, effort)
    if effort.isdecimal():
        raise CannotApply(f"{draft.model} takes a level, such as low, and no budget in tokens")
    if draft.format == "responses" or draft.at("reasoning"):
        return draft.put(("reasoning", "effort"), effort)
    if draft.format == "chat":
        return draft.put(("reasoning_effort",), effort)
    if "nova" in draft.model:
        config = {"type": "enabled", "maxReasoningEffort": effort} if effort != "none" else None
        return draft.put((_CONVERSE_FIELDS, "reasoningConfig"), config)
    return draft.put((_CONVERSE_FIELDS, "reasoning_effort"), effort)


def _budget(effort: str) -> int:
    return int(effort) if effort.isdecimal() else _BUDGETS[effort]


def _for_claude(draft: Draft, effort: str) -> Draft:
    under, budget = claude_fields(draft), _budget(effort)
    thinking, level = (*under, "thinking"), (*under, "output_config", "effort")
    if not budget:
        return draft.put(thinking, {"type": "disabled"}).put(level, None)
    has_budget = draft.at(*thinking, "type") == "enabled"
    if not (effort.isdecimal() or has_budget or takes_only_budgets(draft.model)):
        return draft.put(level, "low" if effort == "minimal" else effort)
    most = draft.at("max_tokens") or draft.at("inferenceConfig", "maxTokens")
    if budget < _LEAST_CLAUDE_BUDGET:
        raise CannotApply(f"Claude's least thinking budget is {_LEAST_CLAUDE_BUDGET:,} tokens")
    if most and budget >= most:
        raise CannotApply(f"a budget of {budget:,} tokens must be below the request's max_tokens, {most:,}")
    return draft.put((*thinking, "type"), "enabled").put((*thinking, "budget_tokens"), budget)


def _for_gemini(draft: Draft, effort: str) -> Draft:
    # Google reads either spelling, and its clients send both.
    config = "generation_config" if "generation_config" in draft.body else "generationConfig"
    under = (config, "thinking_config" if draft.at(config, "thinking_config") else "thinkingConfig")
    draft = draft.without("thinkingBudget", "thinking_budget", "thinkingLevel", "thinking_level", under=under)
    if effort.isdecimal() or effort == "none" or takes_only_budgets(draft.model):
        return draft.put((*under, "thinkingBudget"), _budget(effort))
    return draft.put((*under, "thinkingLevel"), "HIGH" if effort in ("xhigh", "max") else effort.upper())

"""Asking for a service tier."""

from tollgraph.rewrites.draft import CannotApply, Draft

_ANTHROPIC = {"default": "standard_only", "standard": "standard_only", "priority": "auto", "auto": "auto"}


def on_tier(draft: Draft, tier: str) -> Draft:
    if draft.format == "gemini":
        if draft.platform == "gcp.vertex_ai":
            raise CannotApply("Vertex AI takes a tier in a header, and not in the request")
        return draft.without("service_tier").put(("serviceTier",), "standard" if tier == "default" else tier)
    if draft.format == "messages":
        if draft.platform in ("aws.bedrock", "gcp.vertex_ai"):
            raise CannotApply("Claude's own format names no tier on this cloud")
        if tier not in _ANTHROPIC:
            raise CannotApply("Anthropic's tiers are standard and priority")
        return draft.put(("service_tier",), _ANTHROPIC[tier])
    tier = "default" if tier == "standard" else tier
    return draft.put(("serviceTier", "type") if draft.format == "converse" else ("service_tier",), tier)

"""Moving a request to another model."""

import re
from weakref import WeakKeyDictionary

from tollgraph.model.conventions import TIERS
from tollgraph.pricing.tiers import tier_of_family
from tollgraph.providers.hosts import maker_of
from tollgraph.providers.settings import effort_of
from tollgraph.rewrites.draft import CannotApply, Draft
from tollgraph.rewrites.effort import claude_fields, takes_only_budgets, with_effort
from tollgraph.tracer.run import Run
from tollgraph.tracer.scope import Scope

_ONLY_MAKER = {"openai": "openai", "anthropic": "anthropic", "gcp.gemini": "google"}
_NATIVE_MAKER = {"messages": "anthropic", "gemini": "google"}
_TITLES = {"openai": "OpenAI", "anthropic": "Anthropic", "google": "Google"}
# As LiteLLM and Pydantic AI write a model. The provider's own API wants the bare name.
_ROUTE = re.compile(r"^(openai|anthropic|gemini|google|google-gla|vertex_ai|bedrock|azure|models)[/:]")
_BEDROCK_VENDOR = re.compile(r"(?:^|[./])([a-z][a-z0-9]+)\.[a-z][^.]*(?:\.\d[^.]*)*$")
_REASONS = re.compile(r"o\d|gpt-([5-9])(?!.*-chat)")
_SAMPLING = ("temperature", "top_p", "presence_penalty", "frequency_penalty")


class Move:
    """A call that escalates, to a higher tier than its run's first, stays where it is, as in a forecast."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._first_tiers: WeakKeyDictionary[Run, int] = WeakKeyDictionary()

    def __call__(self, draft: Draft, scope: Scope) -> Draft:
        # By its name, since loading prices would hold up the call.
        tier = TIERS.index(tier_of_family(draft.model) or "mid")
        escalates = scope.run and tier > self._first_tiers.setdefault(scope.run, tier)
        return draft if escalates else moved(draft, self._model)


def moved(draft: Draft, model: str) -> Draft:
    target = _as_the_client_writes(draft, model)
    if target == draft.model:
        return draft
    _check_reach(draft, target)
    after = draft._replace(model=target)
    if "model" in draft.body:
        after = after.put(("model",), target)
    if _maker(target) == "openai" and draft.format in ("chat", "responses"):
        return _for_openai(after, draft.model)
    return _with_thinking_it_knows(after) if takes_only_budgets(target) else after


def _bare(model: str) -> str:
    return model.rpartition("/")[2]


def _maker(model: str) -> str | None:
    return "google" if _bare(model).startswith("gemini-") else maker_of(_bare(model))


def _as_the_client_writes(draft: Draft, model: str) -> str:
    route, slash, _ = draft.model.rpartition("/")
    if not slash or draft.platform == "aws.bedrock":
        is_gateway = draft.platform is None and _maker(model) != _maker(draft.model)
        return model if is_gateway else _ROUTE.sub("", model)
    is_same_maker = _maker(model) is not None and _maker(model) == _maker(draft.model)
    return f"{route}/{model}" if is_same_maker and "/" not in model else model


def _check_reach(draft: Draft, target: str) -> None:
    """An unknown host that speaks OpenAI's format may be a gateway to any model, so it is left to say."""
    if draft.platform == "aws.bedrock":
        vendor, before = (_BEDROCK_VENDOR.search(name) for name in (target, draft.model))
        if not vendor and not target.startswith("arn:"):
            raise CannotApply(f"the call goes to Bedrock, which needs an id of its own, like {draft.model}")
        if draft.format in ("messages", "other") and vendor and before and vendor[1] != before[1]:
            raise CannotApply(f"the request is in a format that only {before[1]}'s models read")
        return
    served = _ONLY_MAKER.get(draft.platform or "")
    if not served and _NATIVE_MAKER.get(draft.format) == _maker(draft.model):
        served = _maker(draft.model)
    if served and (maker := _maker(target)) and maker != served:
        raise CannotApply(
            f"the app's client talks to {_TITLES[served]}, and cannot reach a model of {_TITLES[maker]}'s"
        )


def _for_openai(draft: Draft, before: str) -> Draft:
    """Models that reason and those that do not each refuse some of the other's settings."""
    reasoned, reasons = (bool(_REASONS.match(_bare(model))) for model in (before, draft.model))
    if reasoned and not reasons:
        draft = draft.without("reasoning_effort", "reasoning", "verbosity").put(("text", "verbosity"), None)
        included = [name for name in draft.at("include") or () if not name.startswith("reasoning.")]
        return draft.put(("include",), included or None) if draft.at("include") else draft
    if reasons and not reasoned:
        if limit := draft.at("max_tokens"):
            draft = draft.without("max_tokens").put(("max_completion_tokens",), limit)
        return draft.without(*_SAMPLING)
    return draft


def _with_thinking_it_knows(draft: Draft) -> Draft:
    """For a model from before effort levels."""
    if draft.format == "gemini":
        level = effort_of(draft.body)
        return with_effort(draft, level) if level in ("minimal", "low", "medium", "high") else draft
    under = claude_fields(draft)
    if draft.at(*under, "thinking", "type") == "adaptive":
        draft = draft.without("thinking", under=under)
    return draft.put((*under, "output_config", "effort"), None)

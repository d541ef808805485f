"""Each provider's rules for its prompt cache, from its guide as of `CHECKED_ON`. They change often."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

CHECKED_ON = date(2026, 12, 1)
_MINUTE, _HOUR = 60, 3_600


@dataclass(frozen=True)
class Rules:
    # Where entries are written: only at the request's marks, also at its end, or all along the prompt.
    writes_at: Literal["marks", "end", "anywhere"]
    minimum: int = 1_024  # a shorter prefix is not cached, and no error says so
    step: int = 1  # reads are rounded down to a multiple of this
    # Seconds since its last use that an entry lasts, by the name of the lifetime. The first is the default.
    lifetimes: Mapping[str, int] = field(default_factory=lambda: {"5m": 5 * _MINUTE})
    look_back: int | None = None  # how many messages before a mark are tried, its own included
    most: int | None = None  # the longest prefix that is cached
    caches_batches: bool = True
    is_documented: bool = True  # False: these are only the rules that most providers have

    @property
    def needs_marks(self) -> bool:
        return self.writes_at == "marks"

    @property
    def bills_writes(self) -> bool:
        return self.writes_at != "anywhere"

    @functools.cached_property
    def default_ttl(self) -> str:
        return next(iter(self.lifetimes))

    def costs_more(self, ttl: str) -> bool:
        """Whether a write for this lifetime has a price of its own."""
        return self.bills_writes and self.lifetimes[ttl] > min(self.lifetimes.values())

    def asked_for(self, ttl: str | None, mode: str | None = None) -> "Rules":
        """These rules under a request's options. A lifetime that the model lacks changes nothing."""
        ttl = "5m" if ttl in ("in_memory", "in-memory") else ttl
        if (ttl not in self.lifetimes or ttl == self.default_ttl) and mode != "explicit":
            return self
        first = {ttl: self.lifetimes[ttl]} if ttl and ttl in self.lifetimes else {}
        writes_at = "marks" if mode == "explicit" and self.writes_at == "end" else self.writes_at
        return replace(self, writes_at=writes_at, lifetimes={**first, **self.lifetimes})


_CLAUDE = Rules("marks", lifetimes={"5m": 5 * _MINUTE, "1h": _HOUR}, look_back=20)
# OpenAI keeps an entry in memory for 5 to 10 idle minutes. "24h" is its upper limit: half an hour is typical.
_GPT = Rules("anywhere", step=128, lifetimes={"5m": 10 * _MINUTE})
_GPT_RETAINED = replace(_GPT, lifetimes={"24h": 30 * _MINUTE, "5m": 10 * _MINUTE})
_GPT_5_6 = Rules("end", lifetimes={"30m": 30 * _MINUTE, "12h": 12 * _HOUR})
# Google promises no hit and gives no lifetime.
_GEMINI = Rules("anywhere", minimum=2_048)
_UNDOCUMENTED = Rules("anywhere", is_documented=False)

# (platform, model, rules). The first match wins. In a model's name, "." has become "-".
_RULES = [
    ("bedrock", r"claude-opus-4-7", replace(_CLAUDE, minimum=4_096)),
    ("bedrock", r"claude-3-[57]-sonnet", replace(_CLAUDE, lifetimes={"5m": 5 * _MINUTE})),
    (None, r"claude-(opus-5|fable|mythos|(sonnet|haiku)-5-5)", replace(_CLAUDE, minimum=512)),
    (None, r"claude-(opus-4-[56]|haiku-4-5)", replace(_CLAUDE, minimum=4_096)),
    (None, r"claude-(opus-4-7|3-(5-)?haiku|haiku-3)", replace(_CLAUDE, minimum=2_048)),
    (None, r"claude", _CLAUDE),
    (None, r"(^|amazon-)nova-", Rules("marks", most=20_000)),
    (None, r"gpt-(5-[6-9](?!\d)|[6-9])", _GPT_5_6),
    (None, r"gpt-5-5", replace(_GPT, step=2_048, lifetimes={"24h": 30 * _MINUTE})),
    (None, r"gpt-(5|4-1(?!\d))", _GPT_RETAINED),
    (None, r"gpt-4o|(^|/)o\d", _GPT),
    (None, r"gemini-[3-9]", replace(_GEMINI, minimum=4_096)),
    (None, r"gemini", _GEMINI),
]


@functools.lru_cache(maxsize=512)
def rules_for(provider: str | None, model: str | None) -> Rules:
    provider, name = (provider or "").lower(), (model or "").lower().replace(".", "-")
    is_bedrock = re.search(r"bedrock|aws", provider) or re.search(r"bedrock/|(anthropic|amazon)-", name)
    platform = "bedrock" if is_bedrock else None
    matches = (
        rules for where, pattern, rules in _RULES if where in (None, platform) and re.search(pattern, name)
    )
    rules = next(matches, _CLAUDE if provider == "anthropic" else _UNDOCUMENTED)
    return replace(rules, caches_batches=False) if is_bedrock else rules

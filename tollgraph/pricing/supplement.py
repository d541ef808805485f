"""The prices that the catalogue lacks. A price that it has comes first, and the config outranks both."""

import re
from datetime import date
from typing import NamedTuple

CHECKED = date(2026, 12, 25)


class Row(NamedTuple):
    provider: str  # its id in the catalogue. This and the next two are patterns.
    model: str
    subject: str  # a tier, a speed or a region; or one unit
    amount: float
    times: str | None = None  # for a token rate: the unit whose rate `amount` multiplies


# What each multiplies the token rates by. The first row that matches counts.
# Rows marked * are second-hand, from LiteLLM 1.114.2's price table. The others are from the providers' pages.
_MULTIPLIERS = {
    "service tier": [
        Row("google", "gemini", "flex", 0.5),
        Row("google", "gemini", "priority", 1.8),
        Row("google|aws|azure", "", "batch", 0.5),  # *
        Row("aws", "", "flex", 0.5),  # *
        Row("aws", "", "priority", 1.75),  # *
        Row("azure", r"gpt-4\.1(-mini)?(-\d|$)", "priority", 1.75),  # *
        Row("azure", r"gpt-5-mini", "priority", 1.8),  # *
        Row("azure", r"gpt-5\.5(-\d|$)", "priority", 2.5),  # *
        Row("azure", r"gpt-5(-\d|$)|gpt-5\.[1-46]|gpt-6-sol", "priority", 2),  # *
        Row("azure", r"gpt-(5\.[4-6]|6)", "flex", 0.5),  # *
    ],
    "region": [
        Row("anthropic", "", "us", 1.1),
        Row("openai", r"gpt-(5\.[4-9]|[6-9])", "us|eu", 1.1),  # *
        Row("openai", "", "us|eu", 1),  # *
        Row("google", r"claude-(3|(opus|sonnet)-4(-[01])?(@|-\d{8}|$))", ".+", 1),
        Row("google", "claude", ".+", 1.1),
        Row("google", r"gemini-(3\.1-flash-(lite|image)|3\.[5-9]|[4-9])", ".+", 1.1),  # *
        Row("google", "", ".+", 1),  # *
    ],
}
# A fee in USD each, or a token rate as a multiple of another.
_RATES = [
    Row(".*", "claude", "cache_write_1h", 2, times="input"),
    Row("openai", "", "cache_write_12h", 2, times="input"),
    # These models make nothing else, so their output rate is for that.
    Row(".*", "tts", "output_audio", 1, times="output"),
    Row(".*", "gpt-image", "output_image", 1, times="output"),
    Row("openai|azure", "", "containers", 0.03),  # *
    Row("openai", "gpt-4o.*-search-preview", "requests", 0.025),  # *
]


def _for_model(rows: list[Row], provider: str, model: str) -> list[Row]:
    return [
        row for row in rows if re.fullmatch(row.provider, provider) and re.search(row.model, model.lower())
    ]


def multiplier(provider: str, model: str, kind: str, value: str) -> float | None:
    rows = _for_model(_MULTIPLIERS.get(kind, []), provider, model)
    return next((row.amount for row in rows if re.fullmatch(row.subject, value)), None)


def missing_rates(provider: str, model: str, listed: dict[str, float], share: float) -> dict[str, float]:
    """USD per million, for units that are not in `listed`. `share` is what a discount leaves of a fee."""
    return {
        row.subject: row.amount * (listed[row.times] if row.times else share * 1e6)
        for row in _for_model(_RATES, provider, model)
        if row.subject not in listed and (row.times is None or row.times in listed)
    }

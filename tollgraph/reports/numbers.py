"""How figures are written: three significant digits or whole cents, `?` for unknown, and `$0` only for free."""

import math
from collections.abc import Sequence

from tollgraph.model.rounding import to_digits

UNKNOWN = "?"


def _decimals(amount: float, digits: int = 3) -> int:
    return max(digits - 1 - math.floor(math.log10(abs(to_digits(amount, digits)))), 0)


def money(usd: float | None, decimals: int | None = None) -> str:
    if usd is None:
        return UNKNOWN
    if usd == 0:
        return "$0"
    if decimals is None:
        decimals = _decimals(usd)
        usd = usd if decimals else to_digits(usd, 3)
    if decimals == 1:  # Nobody writes $22.0.
        decimals = 2
    return f"{'−' if usd < 0 else ''}${abs(usd):,.{decimals}f}"


def money_column(amounts: Sequence[float | None]) -> list[str]:
    """With the decimals of the largest figure, and more only for one that would otherwise read as zero."""
    shared = _decimals(max((abs(usd) for usd in amounts if usd), default=1))
    return [
        money(usd, max(shared, _decimals(usd, 1)) if usd and not round(usd, shared) else shared)
        for usd in amounts
    ]


def at_least(text: str, is_floor: bool, word: str = "at least ") -> str:
    """Two signs in a row cannot be read, so an estimate always gets the words."""
    if not is_floor or text == UNKNOWN:
        return text
    return f"at least {text}" if text.startswith("~") else f"{word}{text}"


def count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def number(value: float | None, digits: int = 2) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.{_decimals(value, digits)}f}" if value else "0"


def times(value: float | None) -> str:
    return UNKNOWN if value is None else f"{number(value)}×"


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return f"{share:.1%}" if 0 < abs(share) < 0.005 or 0.995 < share < 1 else f"{share:.0%}"


def share_of(part: float | None, whole: float | None) -> str:
    return percent(part / whole) if part is not None and whole else ""


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1)):
        if value >= size:
            return f"{number(value / size)} {unit}"
    return f"{number(value * 1_000)} ms"

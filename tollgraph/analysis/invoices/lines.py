"""An invoice, whichever form it came in."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Literal, NamedTuple

from tollgraph.pricing.rates import Term

# The kinds of token that a price in the config has. Unlike a span's counts, they do not overlap.
KINDS = ("input", "output", "cache_read", "cache_write")
CACHE_KINDS = ("cache_read", "cache_write")
# Why an invoice differs from the traces.
Reason = Literal["untraced", "sampling", "rate", "cache", "fees", "not_invoiced", "unexplained"]


def kind_of_unit(unit: str) -> str:
    return "cache_write" if unit.startswith("cache_write") else unit


class Stretch(NamedTuple):
    """Both ends are in the invoice's own time zone, and `end` is left out."""

    start: datetime
    end: datetime


class Item(NamedTuple):
    """Tokens that have one rate."""

    model: str | None
    unit: str  # one of KINDS, or a cache write with its lifetime
    terms: tuple[Term, ...] = ()
    is_long: bool = False  # from a prompt of over 200,000 tokens


@dataclass
class Line:
    """A line with no amount and no counts says only that the invoice covers its time."""

    stretch: Stretch
    provider: str | None = None
    model: str | None = None
    fee: str | None = None  # its name, if this is not for tokens
    source: str | None = None  # the project, workspace or key
    usd: Decimal | None = None
    unit: str | None = None  # set if the whole line is for one kind of token
    counts: dict[str, float] = field(default_factory=dict)
    terms: tuple[Term, ...] | None = None  # None if the invoice does not say how calls were served
    is_long: bool = False

    @property
    def is_usage(self) -> bool:
        """Whether it counts every kind of token. A cache kind that it lacks is part of its input."""
        return bool(self.counts) and self.unit is None


@dataclass
class Statement:
    """One file, or one report that was pulled."""

    name: str
    lines: list[Line]
    has_more: bool = False  # whether its last page said that another follows

    @property
    def stretch(self) -> Stretch:
        starts, ends = zip(*(line.stretch for line in self.lines), strict=True)
        return Stretch(min(starts), max(ends))

    @property
    def has_amounts(self) -> bool:
        return any(line.usd is not None for line in self.lines)

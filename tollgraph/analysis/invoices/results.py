"""What `reconcile` answers."""

from datetime import date

from pydantic import Field

from tollgraph.analysis.invoices.lines import Reason
from tollgraph.analysis.results import Number, Result, Versioned


class Difference(Result):
    reason: Reason
    cost_usd: float


class NamedDifference(Difference):
    names: list[str] = Field(description="the models or fees that it is in, largest first")


class Compared(Result):
    invoice_usd: float = Field(description="what the invoice charged")
    traced_usd: float = Field(description="what the traced calls cost by the config")
    invoice_is_floor: bool = Field(description="it has only counts for a model that has no price")
    unpriced_calls: int
    invoice_tokens: int | None = Field(description="null if the invoice has no counts")
    traced_tokens: int = Field(description="input and output")


class ModelComparison(Compared):
    model: str
    gaps: list[Difference]


class DayComparison(ModelComparison):
    first_day: date
    last_day: date = Field(description="later than the first only if the invoice has no single days")


class Reconciliation(Compared, Versioned):
    first_day: date
    last_day: date
    difference_usd: float = Field(description="the invoice less the traces, which the gaps sum to")
    gaps: list[NamedDifference]
    traced_share: Number | None = Field(description="of the invoice, at its own rates")
    is_estimated: bool = Field(description="some report has only counts, which were priced by the config")
    sampling_margin_usd: Number | None = Field(
        description="how much may belong to `untraced` in place of `sampling`, or the reverse"
    )
    config_lines: list[str] = Field(description="what closes the gap in rates")
    models: list[ModelComparison]
    days: list[DayComparison]
    warnings: list[str]

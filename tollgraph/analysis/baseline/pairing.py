"""Sets requests against a baseline, measured or estimated. Every command that gives a ratio starts here."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from tollgraph.analysis.gaps import split_classes
from tollgraph.analysis.results import Result
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.pricing.pricer import Pricer
from tollgraph.profiles.engine import FIGURES, filled, sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Row

Reason = Literal[
    "different_tools", "tools_without_usage", "no_usage", "incomplete", "unanswered", "unpriced", "unmatched"
]
DifferentTools = Literal["ignore", "note", "leave out"]  # what to do with a pair whose sides had them
_NAMED_TOOLS = 10
_COUNTED_CALLS = """
    FROM calls WHERE request_key IN (SELECT request_key FROM single_call_priced WHERE is_largest AND rated_usd < 1e6)
"""


class LeftOut(Result):
    """Requests of either side that are in no ratio."""

    reason: Reason
    requests: int
    tasks: int


class ToolGap(Result):
    """Domain tools that only one side could reach, in `pairs` tasks (or unpaired classes)."""

    pairs: int
    baseline_lacks: list[str]
    variant_lacks: list[str]


@dataclass
class PairedTotals:
    """The totals of the columns of `compared_figures`, for one class or several."""

    ours: dict[str, float]
    theirs: dict[str, float]  # the baseline's
    model: str | None  # the baseline's, if the classes share one
    paired: bool
    units: int  # tasks, or the smaller side's requests


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def combined(classes: Iterable[PairedTotals]) -> PairedTotals:
    parts = list(classes)
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    for part in parts:
        ours.update(part.ours)
        theirs.update(part.theirs)
    models = {part.model for part in parts}
    model = models.pop() if len(models) == 1 else None
    paired, units = all(part.paired for part in parts), sum(part.units for part in parts)
    return PairedTotals(dict(ours), dict(theirs), model, paired, units)


class Pairing:
    """Owns a question, in which these tables are there for its users to read:

    compared          the requests in the ratios, each with its side, pair and weight
    compared_call     their calls
    compared_figures  what each of those requests did, multiplied by its weight
    """

    def __init__(
        self,
        profile: Profile,
        baseline: str | None,
        variant: str | None = None,
        *,
        different_tools: DifferentTools = "ignore",
        unpriced_will_do: bool = False,
        only_request: int | None = None,
    ) -> None:
        """With no baseline there are only estimates. With no variant, the whole bill is compared.

        `unpriced_will_do` takes in requests that lack a price, if there would otherwise be no pair.
        """
        self.question, self._profile, self._only_request = profile.question(), profile, only_request
        self._config, self._baseline = profile.config, baseline
        self.measured: dict[str, PairedTotals] = {}  # by class
        for keep_unpriced in (False, True) if unpriced_will_do else (False,):
            if baseline is not None and not self.measured:
                self._run("candidates", baseline=baseline, variant=variant, keep_unpriced=keep_unpriced)
                if different_tools != "ignore":
                    self._run("tool_parity")
                self._run("compared_requests", keep_unfair=different_tools != "leave out")
                self.measured = self._totals()

    @classmethod
    def of_bill(cls, profile: Profile, only_request: int | None = None) -> Self:
        has_baselines = profile.value("SELECT count(*) FROM any_requests WHERE NOT in_bill(variant)")
        return cls(profile, BASELINE_VARIANT if has_baselines else None, only_request=only_request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.question.__exit__()

    def _run(self, step: str, **values: object) -> None:
        self.question.run(sql(f"analysis/baseline/{step}"), **values)

    def _totals(self) -> dict[str, PairedTotals]:
        self._run("paired_totals")
        found: dict[str, PairedTotals] = {}
        for row in self.question.rows(sql("analysis/baseline/class_totals"), only_request=self._only_request):
            name, is_base, model, tasks = (row.pop(key) for key in ("class", "is_base", "model", "tasks"))
            sides = found.setdefault(name, PairedTotals({}, {}, model, bool(tasks), tasks or row["requests"]))
            sides.units = min(sides.units, row["requests"])
            (sides.theirs if is_base else sides.ours).update(row)
        return found

    @cached_property
    def split_classes(self) -> set[str]:
        """They get no estimate, which would set a piece of a request against a whole one."""
        return split_classes(self._profile)

    @cached_property
    def estimates(self) -> list[Row]:
        """For each class that is not measured, the sums of its requests and of their single calls."""
        self._run(
            "single_calls",
            baseline_model=self._config.baseline.model,
            only_request=self._only_request,
            split_classes=list(self.split_classes),
        )
        self.question.add_prices("single_call", Pricer(self._config))
        counts_all = self.question.value(sql("analysis/baseline/single_sums"))
        if self._only_request is not None:
            made = "FROM calls WHERE request_key = $only_request::UBIGINT"
        elif counts_all:
            made = "FROM call_sums WHERE has_single_call"
        else:
            made = _COUNTED_CALLS
        query = filled(sql("analysis/baseline/estimates"), {"made": made})
        rows = self.question.rows(query, only_request=self._only_request)
        return [row | {"single_calls": row["requests"]} for row in rows if row["class"] not in self.measured]

    def against_estimates(self) -> dict[str, PairedTotals]:
        """Where nothing is measured, fills the tables as if the single calls with the largest input had run."""
        estimates = self.estimates
        self._run("compared_with_estimate")
        classes = self._totals()
        for row in estimates:
            classes[row["class"]].theirs = {
                "weight": row["requests"],
                "cost_usd": float(row["largest_usd"]),
                "output_usd": float(row["single_output_usd"]),
                "output_tokens": row["single_output_tokens"],
                "input_tokens": row["largest_tokens"] - row["single_output_tokens"],
            }
        return classes

    def add_request_baselines(self) -> None:
        """Adds the table `request_baseline`."""
        _ = self.estimates  # prices the single calls
        self._run("request_baselines")

    def baseline_figures(self) -> Row:
        """What the baseline's requests used: those in view, and those that requests in view pair with."""
        keys = (
            "false"
            if self._baseline is None
            else "request_key IN (SELECT request_key FROM candidate WHERE is_base)"
        )
        return self.question.row(f"SELECT count(*) AS requests, {FIGURES} FROM any_requests WHERE {keys}")

    def left_out(self) -> list[LeftOut]:
        return [LeftOut(**row) for row in self.question.rows(sql("analysis/baseline/left_out"))]

    def tool_gap(self) -> ToolGap | None:
        row = self.question.row(f"""
            SELECT count(DISTINCT pair) AS pairs,
                   coalesce(list_sort(list(DISTINCT tool) FILTER (is_base))[:{_NAMED_TOOLS}], []) AS baseline_lacks,
                   coalesce(list_sort(list(DISTINCT tool) FILTER (NOT is_base))[:{_NAMED_TOOLS}], []) AS variant_lacks
            FROM missing_tool
        """)
        return ToolGap(**row) if row["pairs"] else None


def output_shares(sides: PairedTotals) -> tuple[float | None, float | None, float | None]:
    """α, f and r. They exist only where the classes share a baseline model."""
    ours, theirs = sides.ours, sides.theirs
    if sides.model is None:
        return None, None, None
    priced = not (ours["unpriced_calls"] or theirs.get("unpriced_calls"))
    price = ratio(ours["other_output_usd"], ours["other_output_tokens"]) if priced else None
    return (
        ratio(ours["output_tokens"], theirs["output_tokens"]),
        ratio(ours["other_output_tokens"], ours["output_tokens"]),
        ratio(price, ratio(theirs["output_usd"], theirs["output_tokens"])),
    )

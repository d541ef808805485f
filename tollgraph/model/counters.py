"""The counters that a traced app and the receiver both offer, and their running totals."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

from tollgraph.model import conventions as names
from tollgraph.model.runaways import KINDS

MAX_EDGES = 500  # combinations of caller, callee and tier
MAX_SERIES = 2_000  # of those with a model and a class
MAX_CLASSES = 100
OTHER = "(other)"
CAPS = ("cost_usd", "calls", "rounds", "repeats")
_MAX_LABEL_CHARS = 200

Series = tuple[str, ...]  # a value for each of a counter's labels
Counts = Mapping[str, float]  # by counter

_OF_A_CALL = (names.CALLER, names.AGENT_NAME, names.TIER, names.REQUEST_MODEL, names.REQUEST_CLASS)


class Definition(NamedTuple):
    unit: str
    description: str
    labels: tuple[str, ...] = _OF_A_CALL


# Each is published with `tollgraph.` before its name.
COUNTERS = {
    "calls": Definition("{call}", "Model requests that a provider answered."),
    "calls_without_usage": Definition("{call}", "Calls whose tokens are unknown."),
    "calls_without_cost": Definition("{call}", "Calls whose cost is unknown."),
    "cost_usd": Definition("{USD}", "Dollars spent on the calls whose cost is known."),
    "input_tokens": Definition("{token}", "Input tokens, including cache reads and writes."),
    "output_tokens": Definition("{token}", "Output tokens, including reasoning."),
    "cache_read_tokens": Definition("{token}", "Input tokens read from the provider's cache."),
    "cache_write_tokens": Definition("{token}", "Input tokens written to the provider's cache."),
    "retries": Definition("{attempt}", "Model requests that ended in an error."),
    "requests": Definition("{request}", "Requests that the app served.", (names.REQUEST_CLASS,)),
    "cap_hits": Definition(
        "{request}", "Requests that reached a cap.", (names.REQUEST_CLASS, "tollgraph.cap")
    ),
    "runaways": Definition(
        "{request}",
        "Requests that repeated a tool call, or cost far more than their class.",
        (names.REQUEST_CLASS, "tollgraph.runaway"),
    ),
    "spans_lost": Definition("{span}", "Spans that an app could not deliver.", ()),
}


class Totals:
    """Bounded in size. Labels that find no room become `(other)`, so every sum stays right."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # a call can end inside a garbage collection
        self._totals: dict[str, dict[Series, float]] = {name: {} for name in COUNTERS}
        self._totals["spans_lost"][()] = 0
        self._edges: set[Series] = set()
        self._series: set[Series] = set()
        self._classes: set[str] = set()

    def add(self, series: Series, counts: Counts) -> None:
        """`counts` are of counters that have the same labels."""
        with self.lock:
            series = self._fitted(COUNTERS[next(iter(counts))].labels, series)
            for name, amount in counts.items():
                self._totals[name][series] = self._totals[name].get(series, 0) + amount

    def of(self, counter: str) -> dict[Series, float]:
        return self._totals[counter].copy()

    def class_label(self, name: str) -> str:
        name = name[:_MAX_LABEL_CHARS]
        with self.lock:
            if name not in self._classes:
                name = name if len(self._classes) < MAX_CLASSES else OTHER
                self._classes.add(name)
                # Prometheus sees no increase in a series that starts at 1.
                for counter, kinds in (("runaways", KINDS), ("cap_hits", CAPS)):
                    for kind in kinds:
                        self._totals[counter].setdefault((name, kind), 0)
        return name

    def _fitted(self, labels: tuple[str, ...], series: Series) -> Series:
        if labels is not _OF_A_CALL:
            return (self.class_label(series[0]), *series[1:]) if series else ()
        if series in self._series:
            return series
        *edge, model = (label[:_MAX_LABEL_CHARS] for label in series[:4])
        if not _admitted(self._edges, tuple(edge), MAX_EDGES):
            edge = [OTHER] * 3
        whole = (*edge, model, self.class_label(series[4]))
        return whole if _admitted(self._series, whole, MAX_SERIES) else (*edge, OTHER, OTHER)


def _admitted(known: set[Series], series: Series, most: int) -> bool:
    if len(known) < most:
        known.add(series)
    return series in known

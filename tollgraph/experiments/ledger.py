"""What an experiment has done and spent.

The store is the record. Reading it takes a second or so, so between readings calls are priced as they end, for as
long as the store bears that out. It does not if the app calls models from other processes.
"""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tollgraph.analysis.gaps import counted
from tollgraph.config.schema import Config
from tollgraph.exporters.destinations import flush
from tollgraph.model.conventions import JUDGE_CLASS
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.engine import sql
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile
from tollgraph.profiles.profile import Profile

JUDGE_SUFFIX = "-judge"  # after the id of the run that is judged
_SHARE_OF_TIME_READING = 0.05


class Slot(NamedTuple):
    """A variant on a task. The ids of its runs start with `stamp`, which tells them from stale ones."""

    variant: str
    task: str
    request_class: str | None
    stamp: str = ""


@dataclass
class Bill:
    calls: int = 0
    cost_usd: float = 0
    unpriced_calls: int = 0
    calls_without_usage: int = 0

    @property
    def known_usd(self) -> float | None:
        return None if self.unpriced_calls + self.calls_without_usage else self.cost_usd

    @classmethod
    def total(cls, bills: Iterable["Bill"]) -> "Bill":
        listed = list(bills)
        return cls(**{name: sum(getattr(bill, name) for bill in listed) for name in cls.__annotations__})


@dataclass
class Entry:
    """One run."""

    request_id: str
    request_class: str | None
    is_new: bool  # made by this experiment, and not by an earlier attempt at it
    finished: bool = False
    counts: bool = False  # as evidence about its design
    seconds: float = 0
    score: float | None = None
    step_scores: dict[str, float] = field(default_factory=dict)
    bill: Bill = field(default_factory=Bill)
    judging: Bill = field(default_factory=Bill)

    @property
    def whole_bill(self) -> Bill:
        return Bill.total([self.bill, self.judging])


class Ledger:
    def __init__(self, store: Path, config: Config) -> None:
        self.store, self.config = store, config
        self.profile: Profile | None = None  # as last read
        self._entries: dict[str, Entry] = {}
        self._by_variant_and_task: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        self._slots: set[Slot] = set()
        self._unread: set[str] = set()
        self._stored: set[str] = set()
        self._is_borne_out: bool | None = None
        self._next_reading = 0.0
        self.read()

    def include(self, slots: Iterable[Slot]) -> None:
        """From now on their runs, earlier ones too, count as this experiment's spend."""
        self._slots.update(slots)

    def add(self, variant: str, task: str, entry: Entry) -> None:
        self._entries[entry.request_id] = entry
        self._by_variant_and_task[variant, task].append(entry)
        if entry.is_new:
            self._unread.add(entry.request_id)

    def runs(self, slot: Slot) -> list[Entry]:
        return [
            entry
            for entry in self._by_variant_and_task.get((slot.variant, slot.task), ())
            if entry.request_id.startswith(slot.stamp) and slot.request_class in (None, entry.request_class)
        ]

    def _included(self) -> list[Entry]:
        return list({entry.request_id: entry for slot in self._slots for entry in self.runs(slot)}.values())

    def spent(self, *, new: bool | None = None) -> Bill:
        """On the new runs, on the earlier ones, or by default on both."""
        return Bill.total(entry.whole_bill for entry in self._included() if new in (None, entry.is_new))

    @property
    def has_stored_calls(self) -> bool:
        return any(entry.whole_bill.calls for entry in self._included() if entry.request_id in self._stored)

    def room_for(self, cap_usd: float) -> int:
        """How many runs may start before the next look: few enough that twice the costliest would fit."""
        bills = [entry.whole_bill for entry in self._included()]
        spent, costliest_usd = Bill.total(bills), max((bill.cost_usd for bill in bills), default=0)
        known = spent.calls - spent.calls_without_usage
        if spent.unpriced_calls or (spent.calls and not known):
            lack = "no price" if spent.unpriced_calls else "no usage"
            calls = counted(spent.unpriced_calls or spent.calls, "call", "has/have")
            raise TollgraphError(
                f"Cannot hold the spending cap: {calls} {lack}.\n"
                "`tollgraph report` says how to fix that. Then run this again, and it resumes."
            )
        # A call without usage is not free, so it counts as an average one.
        left = round(cap_usd - spent.cost_usd * (spent.calls / known if known else 1), 10)
        if left <= 0 or left < round(costliest_usd, 10):
            return 0
        fitting = int(left / (2 * costliest_usd)) if costliest_usd else len(bills)
        return max(min(fitting, len(bills)), 1)

    def look(self) -> None:
        """After a batch, while nothing runs. The store is read only if that is needed, or costs little."""
        has_unknowns = any(self._entries[name].whole_bill.known_usd is None for name in self._unread)
        if not self._is_borne_out or has_unknowns or time.monotonic() > self._next_reading:
            self.settle()

    def settle(self) -> None:
        """Take every figure from the store."""
        if not self._unread:
            return
        metered = [self._entries[name] for name in self._unread]
        before = Bill.total(entry.whole_bill for entry in metered)
        self.read()
        after = Bill.total(entry.whole_bill for entry in metered)
        if after.calls != before.calls or not math.isclose(after.cost_usd, before.cost_usd, rel_tol=1e-3):
            self._is_borne_out = False
        elif self._is_borne_out is None and self.has_stored_calls:
            self._is_borne_out = True

    def read(self) -> None:
        started = time.monotonic()
        flush()
        self._unread.clear()
        if not any(self.store.glob("*/*")):
            return
        self.profile = open_profile([], self.store, self.config, Filters())
        rows = self.profile.rows(sql("experiments/ledger"), judge_class=JUDGE_CLASS)
        for row in sorted(rows, key=lambda row: row["class"] == JUDGE_CLASS):
            name, bill = row["request_id"], Bill(**{key: row[key] for key in Bill.__annotations__})
            if row["class"] == JUDGE_CLASS:
                if judged := self._entries.get(name.removesuffix(JUDGE_SUFFIX)):
                    judged.judging = bill
                continue
            if name not in self._entries:
                steps = json.loads(row["step_scores"] or "{}")
                earlier = Entry(name, row["class"], False, score=row["score"], step_scores=steps)
                self.add(row["variant"], row["task"], earlier)
            entry = self._entries[name]
            entry.bill, entry.finished, entry.seconds = bill, row["finished"], row["seconds"]
            if not entry.is_new:
                entry.counts = entry.finished and row["step_scores"] is not None
            self._stored.add(name)
        now = time.monotonic()
        self._next_reading = now + (now - started) / _SHARE_OF_TIME_READING

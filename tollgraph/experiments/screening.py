"""Finds out early that a design cannot be tried, so that little is spent on it."""

import math
import re
import threading
from collections import Counter

from tollgraph.analysis.gaps import counted
from tollgraph.experiments.designs import Design
from tollgraph.experiments.ledger import Ledger
from tollgraph.experiments.runner import MOST_ERRORS_IN_A_ROW, Attempt, fifth_error
from tollgraph.model.changes import KINDS, Changes
from tollgraph.model.errors import TollgraphError, did_you_mean, shown
from tollgraph.profiles.profile import Profile
from tollgraph.rewrites.plan import Plan

_RUNS_TO_MATCH = 5  # for an agent that is in every request, and in proportion for a rarer one
_RUNS_TO_MATCH_UNSEEN = 10
_SHARES = """
    SELECT name, count(*) / (SELECT count(*) FROM all_requests) AS share
    FROM (SELECT unnest(list_distinct(agents || tools_used)) AS name FROM all_requests)
    GROUP BY name
"""


class CannotTry(TollgraphError):
    """The fault is this design's, so others can still be tried."""

    def __init__(self, design: Design, message: str) -> None:
        super().__init__(message)
        self.design = design


class Screening:
    """Sees each new run of one design. The ledger's store tells how often to expect the agents that it changes."""

    def __init__(self, design: Design, ledger: Ledger) -> None:
        self._design, self._lock = design, threading.Lock()
        self.errors: list[str] = []  # one for each run in which the app raised
        self.unapplied: list[str] = []  # one for each run in which the app's own request was sent instead
        self._in_a_row: Counter[str] = Counter()
        self._aliases, recorded = ledger.config.aliases.agents, ledger.profile
        try:
            self._unmatched = self.new_plan().unmatched()
        except TollgraphError as error:
            raise CannotTry(design, str(error)) from None
        self._unrecorded: list[Attempt] = []
        self._patience = _patience(design.changes, recorded) if self._unmatched else 0

    def new_plan(self) -> Plan:
        """Each run has its own, so that a failure is known to be that run's."""
        return Plan(self._design.changes, aliases=self._aliases)

    def resume(self) -> None:
        """There are earlier runs that count, and they were marked so only once every change had matched."""
        self._unmatched = []

    def note(self, attempt: Attempt, plan: Plan) -> None:
        with self._lock:
            self._note_faults(attempt, plan)
            self._unmatched = [change for change in self._unmatched if change in plan.unmatched()]
            self._unrecorded.append(attempt)
            while self._unrecorded and not self._unmatched:
                self._unrecorded.pop().record_score()
            if len(self._unrecorded) >= self._patience:
                self.require_matched()

    def require_matched(self) -> None:
        if not (self._unmatched and self._unrecorded):
            return
        seen = {self._aliases.get(name, name) for run in self._unrecorded for name in run.seen.agents}
        unseen = [name for name in _named(self._design.changes, "agent", "edge") if name not in seen]
        hint = "There was nothing for it to change. `tollgraph report --all` shows what the calls hold."
        if unseen:
            agents = ", ".join(sorted(map(shown, seen))) or "none that has a name"
            hint = f"The agents that called a model: {agents}.{did_you_mean(unseen[0], seen)}"
        runs = counted(len(self._unrecorded), "run")
        raise CannotTry(self._design, f"{self._unmatched[0]} matched no call in {runs}.\n{hint}")

    def _note_faults(self, attempt: Attempt, plan: Plan) -> None:
        failures, design = plan.failures(), self._design
        if failures:
            self.unapplied.append(failures[0])
        elif attempt.error:
            self.errors.append(
                attempt.complaint("The app" if design.is_today else f"The app ({design.name})")
            )
        # A changed app that fails after a call may be choking on a worse answer, which is a result.
        is_broken = attempt.error and not failures and (design.is_today or not attempt.entry.finished)
        self._in_a_row["errors"] = self._in_a_row["errors"] + 1 if is_broken else 0
        self._in_a_row["failures"] = self._in_a_row["failures"] + 1 if failures else 0
        if self._in_a_row["errors"] >= MOST_ERRORS_IN_A_ROW:
            message = fifth_error(self.errors[-1])
            raise (
                TollgraphError(message) if design.is_today else CannotTry(design, message)
            ) from attempt.error
        if self._in_a_row["failures"] >= MOST_ERRORS_IN_A_ROW:
            raise CannotTry(
                design, f"The change could not be applied in five runs in a row.\n{self.unapplied[-1]}"
            )


def _named(changes: Changes, *kinds: str) -> list[str]:
    """The agents or tools that the changes name. An edge stands for its callee."""
    keys = [(KINDS[field].by, key) for field, given in changes if KINDS[field].by in kinds for key in given]
    return [re.split(":|->|→", key)[-1].strip() if by == "edge" else key for by, key in keys]


def _patience(changes: Changes, recorded: Profile | None) -> int:
    shares = {row["name"]: row["share"] for row in recorded.rows(_SHARES)} if recorded else {}
    return max(
        math.ceil(_RUNS_TO_MATCH / shares[name]) if name in shares else _RUNS_TO_MATCH_UNSEEN
        for name in _named(changes, "agent", "edge", "tool")
    )

"""What an experiment has done and spent. The store is the only record, so nothing can disagree with it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tollgraph.analysis.gaps import counted
from tollgraph.config.schema import Config
from tollgraph.experiments.tasks import Task
from tollgraph.exporters.destinations import flush
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.engine import sql
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile

JUDGE_CLASS = "(judge)"


@dataclass
class Spend:
    done: Counter[tuple[str, int]]  # finished runs, by variant and the task's position
    requests: int = 0
    calls: int = 0
    cost_usd: float = 0
    costliest_usd: float = 0
    unpriced_calls: int = 0
    calls_without_usage: int = 0

    def room_for(self, cap_usd: float) -> int:
        """How many runs may start before the next look: few enough that twice the costliest would fit."""
        known = self.calls - self.calls_without_usage
        if self.unpriced_calls or (self.calls and not known):
            lack = "no price" if self.unpriced_calls else "no usage"
            calls = counted(self.unpriced_calls or self.calls, "call", "has/have")
            raise TollgraphError(
                f"Cannot hold the spending cap: {calls} {lack}.\n"
                "`tollgraph report` says how to fix that. Then run this again, and it resumes."
            )
        # A call without usage is not free, so it counts as an average one.
        left = round(cap_usd - self.cost_usd * (self.calls / known if known else 1), 10)
        if left <= 0 or left < self.costliest_usd:
            return 0
        fitting = int(left / (2 * self.costliest_usd)) if self.costliest_usd else self.requests
        return max(min(fitting, self.requests), 1)


def read_spend(store: Path, config: Config, tasks: Sequence[Task], variants: Collection[str]) -> Spend:
    flush()
    if not any(store.glob("*/*")):
        return Spend(Counter())
    profile = open_profile([], store, config, Filters())
    planned = [[str(position), task.id, task.request_class] for position, task in enumerate(tasks)]
    with profile.question() as question:
        question.add_table("planned_task", ["position", "task", "class"], planned)
        rows = question.rows(sql("experiments/spend"), variants=list(variants), judge_class=JUDGE_CLASS)
    sums = ("requests", "calls", "unpriced_calls", "calls_without_usage")
    return Spend(
        Counter({(row["variant"], row["position"]): row["finished"] for row in rows}),
        cost_usd=float(sum(row["cost_usd"] for row in rows)),
        costliest_usd=float(max((row["costliest_usd"] for row in rows), default=0)),
        **{name: sum(row[name] for row in rows) for name in sums},
    )

"""AgentOpt's HotpotQA table as a bench for the search: every pair of nine models, on the tasks that all ran."""

import csv
import random
import runpy
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tollgraph.experiments.search.bench import Design, Option, Run

Models = tuple[str, ...]  # one for each role


class Table:
    def __init__(self, folder: Path) -> None:
        self._prices = runpy.run_path(str(folder / "oracle_server.py"))["PRICES"]
        rows: dict[Models, dict[str, dict[str, str]]] = {}
        with (folder / "hotpotqa.csv").open(newline="") as file:
            for row in csv.DictReader(file):
                parts = dict(part.split("=") for part in row["variant"].split(" + "))
                models = tuple(name.lower().replace(" ", "-") for name in parts.values())
                rows.setdefault(models, {})[row["task"]] = row
        self.roles = list(parts)
        shared = sorted(set.intersection(*map(set, rows.values())))

        def columns(models: Models, *names: str) -> list[list[float]]:
            return [[float(rows[models][task][name]) for name in names] for task in shared]

        self.runs = {
            models: [Run(*values) for values in columns(models, "score", "cost_usd", "latency_s")]
            for models in rows
        }
        self._tokens = {
            models: [
                sum(counts) for counts in zip(*columns(models, "input_tokens", "output_tokens"), strict=True)
            ]
            for models in rows
        }
        self.tasks = len(shared)
        self.score = {models: fmean(run.score for run in runs) for models, runs in self.runs.items()}
        self.cost = {models: fmean(run.cost_usd for run in runs) for models, runs in self.runs.items()}

    def holding(self, today: Models, margin: float) -> list[Models]:
        return [models for models, score in self.score.items() if score >= self.score[today] - margin]

    def attainable_usd(self, today: Models, margin: float) -> float:
        return self.cost[today] - min(self.cost[models] for models in self.holding(today, margin))

    def forecast(self, today: Models, other: Models) -> float:
        """Today's tokens at list prices. The table does not split them by role, so each has half."""
        read, written = self._tokens[today]
        old, new = (
            sum(read * self._prices[model][0] + written * self._prices[model][1] for model in models)
            for models in (today, other)
        )
        return 1 - new / old

    def just_past(self, today: Models, margin: float) -> dict[Models, list[Run]]:
        """The runs, with the scores of each rival that holds scaled down until it just does not."""
        lowered = dict(self.runs)
        for models in set(self.holding(today, margin)) - {today}:
            scale = (self.score[today] - margin - 0.001) / self.score[models]
            lowered[models] = [run._replace(score=run.score * scale) for run in self.runs[models]]
        return lowered


class Replay(NamedTuple):
    table: Table
    today: Models
    runs: Mapping[Models, Sequence[Run]]
    drawn: Sequence[int]  # the table's row for each task of the file

    @classmethod
    def of(
        cls, table: Table, today: Models, runs: Mapping[Models, Sequence[Run]], tasks: int, seed: int
    ) -> "Replay":
        """Tasks are drawn with replacement, so the table's means are the truth."""
        return cls(table, today, runs, random.Random(f"{today} {seed}").choices(range(table.tasks), k=tasks))

    def options(self) -> set[Option]:
        every = {
            Option(*choice) for models in self.runs for choice in zip(self.table.roles, models, strict=True)
        }
        return every - {Option(*choice) for choice in zip(self.table.roles, self.today, strict=True)}

    def models(self, design: Design) -> Models:
        return tuple((dict(zip(self.table.roles, self.today, strict=True)) | dict(design)).values())

    def forecast(self, design: Design) -> float:
        return self.table.forecast(self.today, self.models(design))

    def measure(self, design: Design, tasks: Sequence[int]) -> list[tuple[Run, Run]]:
        old, new = self.runs[self.today], self.runs[self.models(design)]
        return [(old[self.drawn[task]], new[self.drawn[task]]) for task in tasks]

"""Where in today's design the score is gained: each agent's last output, judged as if it were the answer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from tollgraph.analysis.results import Number, Result
from tollgraph.analysis.statistics.intervals import Interval, paired_change
from tollgraph.experiments.ledger import Entry
from tollgraph.profiles.profile import Profile

_COSTS = """
    SELECT agent, if(bool_or(cost_usd IS NULL AND NOT failed), NULL, sum(cost_usd)::DOUBLE) AS cost_usd
    FROM all_calls SEMI JOIN tried USING (request_id)
    GROUP BY agent
    ORDER BY agent
"""


class Step(Result):
    agent: str
    cost_per_request_usd: Number | None
    judged_tasks: int  # 0 for an agent that wrote no text, and only called tools
    score: Number | None
    gain: Interval  # over the best output before it in the same run
    adds_only_cost: bool  # it follows an output that scored, and did no better


def _steps_of(run: Entry, profile: Profile) -> Iterator[tuple[str, tuple[float, float, float]]]:
    """Each agent, with its place, its score and the best score before it."""
    best = 0.0
    for place, (agent, score) in enumerate(run.step_scores.items()):
        yield profile.config.aliases.agents.get(agent, agent), (place, score, best)
        best = max(best, score)


def credit(runs_by_task: Sequence[Sequence[Entry]], profile: Profile) -> list[Step]:
    """In the order in which the agents finish. Empty unless there are several to tell apart."""
    by_agent: dict[str, list[list[float]]] = defaultdict(list)
    for runs in runs_by_task:
        repeats = defaultdict(list)
        for agent, figures in (step for run in runs for step in _steps_of(run, profile)):
            repeats[agent].append(figures)
        for agent, rows in repeats.items():
            by_agent[agent].append([fmean(column) for column in zip(*rows, strict=True)])
    if len(by_agent) < 2:
        return []
    requests = [[run.request_id] for runs in runs_by_task for run in runs]
    with profile.question() as question:
        question.add_table("tried", ["request_id"], requests)
        costs = dict(question.tuples(_COSTS))

    def step(agent: str) -> Step:
        tasks, usd = by_agent.get(agent, []), costs.get(agent)
        gains = [score - before for _, score, before in tasks]
        return Step(
            agent=agent,
            cost_per_request_usd=None if usd is None else usd / len(requests),
            judged_tasks=len(tasks),
            score=fmean(score for _, score, _ in tasks) if tasks else None,
            gain=paired_change(fmean(gains), fmean(g * g for g in gains), len(gains))
            if tasks
            else Interval(),
            adds_only_cost=any(before for *_, before in tasks) and round(sum(gains), 9) <= 0,
        )

    in_order = sorted(by_agent, key=lambda agent: (fmean(place for place, *_ in by_agent[agent]), agent))
    return [step(agent) for agent in dict.fromkeys([*in_order, *costs])]

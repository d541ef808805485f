"""Random apps, run with and without one amplifier. Its cause and its what-if equal the difference in the ledger.

An app is a list of steps that plain code runs in turn, which makes them transfers. Every call of an agent has
the same size, and the app keeps its own ledger, in millionths of a dollar.
"""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

import tollgraph
from tests.support.graphs import PRICES, PRICES_TOML, micro

REMOVALS = {"loops": "remove_loops", "retries": "remove_retries", "escalation": "remove_escalations"}
SEEDS = range(16)


@dataclass(eq=False)
class Amplifier:
    cause: str
    rounds: int = 1
    agents: list[str] = field(default_factory=list)  # it lies on the edges that lead to these


@dataclass
class Agent:
    name: str
    tokens: int
    delegates: list["Agent"]
    fails: Amplifier | None = None
    escalates: Amplifier | None = None
    asked_again: Amplifier | None = None
    senior: tuple[Amplifier, "Agent"] | None = None  # whom it transfers to, as a declared escalation


@dataclass
class Cycle:
    steps: list
    repeats: Amplifier


class Builder:
    def __init__(self, seed):
        self.random, self.numbers, self.amplifiers = random.Random(seed), itertools.count(), []

    def amplifier(self, cause, *agents):
        self.amplifiers.append(Amplifier(cause, self.random.randint(1, 3), list(agents)))
        return self.amplifiers[-1]

    def chance(self, share):
        return self.random.random() < share

    def plain(self, depth, in_cycle):
        delegates = [
            self.agent(depth + 1, in_cycle) for _ in range(self.random.choice([0, 0, 1, 2]) * (depth < 2))
        ]
        return Agent(f"a{next(self.numbers)}", self.random.randrange(100, 900), delegates)

    def agent(self, depth=0, in_cycle=False):
        agent = self.plain(depth, in_cycle)
        if self.chance(0.2):
            agent.fails = self.amplifier("retries", agent.name)
        elif self.chance(0.2):
            agent.escalates = self.amplifier("escalation", agent.name)
        elif depth and not in_cycle and self.chance(0.4):
            agent.asked_again = self.amplifier("loops", agent.name)
        return agent

    def steps(self, count, in_cycle=False):
        for _ in range(count):
            if self.chance(0.25):
                yield tuple(self.plain(0, in_cycle) for _ in range(self.random.randint(2, 3)))
            yield self.agent(0, in_cycle)

    def app(self):
        steps = []
        for _ in range(self.random.randint(2, 3)):
            if self.chance(0.5):
                inner = [*self.steps(self.random.randint(2, 3), in_cycle=True)]
                steps.append(Cycle(inner, self.amplifier("loops", *names_in(inner))))
            steps += self.steps(1)
            if self.chance(0.2):
                senior = self.plain(0, in_cycle=False)
                junior = self.plain(0, in_cycle=False)
                junior.senior = self.amplifier("escalation", senior.name), senior
                steps += [junior, self.agent()]
        return steps


def names_in(steps):
    return [agent.name for step in steps for agent in (step if isinstance(step, tuple) else [step])]


class Failure(Exception):
    pass


class Runner:
    def __init__(self, switched_on):
        self.on, self.spent = switched_on, 0

    async def call(self, agent, model="small"):
        with tollgraph.model_call(model) as call:
            await asyncio.sleep(0)  # so that agents side by side overlap
            call.usage(agent.tokens, 10)
        self.spent += agent.tokens * PRICES[model]["input"] + 10 * PRICES[model]["output"]

    async def attempt(self, agent, fails):
        with tollgraph.agent(agent.name):
            await self.call(agent)
            for delegate in agent.delegates:
                for _ in range(1 + self.extra(delegate.asked_again)):
                    await self.run(delegate)
                    await self.call(agent)
            if agent.escalates in self.on:
                await self.call(agent, "large")
            if fails:
                raise Failure

    def extra(self, amplifier):
        return amplifier.rounds if amplifier in self.on else 0

    async def run(self, step):
        if isinstance(step, tuple):
            await asyncio.gather(*map(self.run, step))
        elif isinstance(step, Cycle):
            for inner in step.steps * (1 + self.extra(step.repeats)):
                await self.run(inner)
        else:
            for _ in range(self.extra(step.fails)):
                with suppress(Failure):
                    await self.attempt(step, fails=True)
            await self.attempt(step, fails=False)
            if step.senior and step.senior[0] in self.on:
                tollgraph.handoff(step.senior[1].name, purpose="escalation", kind="transfer")
                await self.run(step.senior[1])


def spent(steps, switched_on, label):
    async def serve():
        with tollgraph.request(label):
            for step in steps:
                await runner.run(step)

    runner = Runner(switched_on)
    asyncio.run(serve())
    return runner.spent


@dataclass
class Case:
    amplifier: Amplifier
    saves_alone: int  # where it is the app's only amplifier
    saves_among_others: int


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("apps"), {}
    (folder / "prices.toml").write_text(PRICES_TOML)
    tollgraph.instrument(store=folder / "store")
    for seed in SEEDS:
        builder = Builder(seed)
        builder.numbers = itertools.count(seed * 1_000)
        steps, every = builder.app(), builder.amplifiers
        neither, together = spent(steps, [], "without"), spent(steps, every, f"{seed} together")
        cases[seed] = [
            Case(
                one,
                spent(steps, [one], f"{seed} alone {index}") - neither,
                together - spent(steps, [other for other in every if other is not one], "without"),
            )
            for index, one in enumerate(every)
        ]
    tollgraph.uninstrument()
    return tollgraph.load(folder / "store", config=folder / "prices.toml"), cases


def forecast_saving(traces, amplifier):
    handoffs = traces._profile.rows("SELECT DISTINCT caller, callee FROM handoffs")
    edges = {f"{row['caller']}:{row['callee']}": 1 for row in handoffs if row["callee"] in amplifier.agents}
    result = traces.whatif(**{REMOVALS[amplifier.cause]: edges})
    return micro(result.cost_per_request_usd - result.new_cost_per_request_usd)


def test_the_apps_have_every_amplifier_many_times(recorded):
    counts = Counter(case.amplifier.cause for cases in recorded[1].values() for case in cases)
    assert min(counts[cause] for cause in REMOVALS) >= 20


def test_a_causes_dollars_are_what_the_app_spends_less_without_it(recorded):
    traces, cases = recorded
    rows = {row["class"]: row for row in traces.sql("FROM requests")}
    claimed = {
        label: {cause: micro(row[f"{cause}_usd"]) for cause in REMOVALS} for label, row in rows.items()
    }
    expected = {
        f"{seed} alone {index}": dict.fromkeys(REMOVALS, 0) | {case.amplifier.cause: case.saves_alone}
        for seed in SEEDS
        for index, case in enumerate(cases[seed])
    }
    assert {label: claimed[label] for label in expected} == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_what_if_is_what_the_app_spends_less_even_among_other_amplifiers(recorded, seed):
    traces, cases = recorded
    together = tollgraph.Traces(traces._profile.narrowed(request_class=f"{seed} together"))
    # A loop is the hardest, so each app's first is among those tried.
    for case in [min(cases[seed], key=lambda case: case.amplifier.cause != "loops"), cases[seed][-1]]:
        assert forecast_saving(together, case.amplifier) == case.saves_among_others

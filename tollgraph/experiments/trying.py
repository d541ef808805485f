"""`tollgraph try`: today's design and a changed one, on the same tasks."""

import math
import os
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.results import Number, Versioned
from tollgraph.analysis.savings.hiding import hidden_tools
from tollgraph.analysis.savings.whatif import WhatIf, what_if
from tollgraph.experiments.designs import TODAY, Design
from tollgraph.experiments.judges import Judge
from tollgraph.experiments.model_judge import ModelJudge
from tollgraph.experiments.promise import promise
from tollgraph.experiments.records import keep
from tollgraph.experiments.runner import App
from tollgraph.experiments.single import Baseline
from tollgraph.experiments.steps import Step, credit
from tollgraph.experiments.tasks import TaskSource, read_tasks
from tollgraph.experiments.trials import Trials, averaged
from tollgraph.experiments.verdict import Verdict, check_margin, fewest_tasks, verdict
from tollgraph.model.changes import UNUSED_TOOLS, Changes
from tollgraph.model.conventions import BASELINE_VARIANT, JUDGE_CLASS
from tollgraph.model.errors import TollgraphError
from tollgraph.model.rounding import to_digits
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Row

REAL_TOOLS = "This runs your app's real tools: whatever they send, book or delete will happen."
_TASKS_TO_SEE_TOOLS = 20
# By earlier runs of today's design if there are any, else by the app's own traffic.
_USUAL_COST = """
    SELECT variant, avg(cost_usd)::DOUBLE AS cost_usd
    FROM all_requests
    WHERE coalesce(variant = $today, true) AND class <> $judge_class
      AND NOT incomplete AND unpriced_calls + calls_without_usage = 0 AND cost_usd > 0
    GROUP BY variant
    ORDER BY variant NULLS LAST
"""
_TOOLS_USED = "SELECT DISTINCT unnest(tools_used) AS tool FROM all_requests WHERE variant = $variant"


class Trial(Verdict, Versioned):
    changes: Changes
    is_other_code: bool  # the changed side ran another function
    today_variant: str  # the labels of the two sides' runs in the store
    changed_variant: str
    planned_tasks: int
    repeated_inputs: int  # tasks that have an earlier one's input, and count as its repeats
    stopped: Literal["finished", "spending cap"]
    forecast_cost_ratio: Number | None  # what `whatif` makes of today's runs on these tasks
    forecast_is_bound: bool  # the forecast is the least that the ratio can be
    promised_saving: Number | None = None
    shared_cache: bool = False
    spent_usd: Number | None  # by this call, judging included
    reused_usd: Number | None  # what the earlier runs on these tasks had cost
    judge_model: str | None
    noise_floor: Number | None  # how often a model judge found today's answer worse than another of today's
    errors: list[str]  # the first of each side's, where the app raised
    error_runs: int
    unapplied: (
        str | None
    )  # why a change first failed. Those runs sent the app's own request, and are left out
    unapplied_runs: int
    missing_tools: list[str]  # that today's runs used, and a baseline's never did
    steps: list[Step]


def _forecast(profile: Profile | None, design: Design) -> WhatIf | None:
    if profile and not design.function:
        with suppress(TollgraphError):
            return what_if(profile, **dict(design.changes))
    return None


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def about(usd: float) -> str:
    return f"about ${to_digits(usd, 2):,.{max(1 - math.floor(math.log10(usd)), 2)}f}" if usd else "nothing"


def usual_cost(trials: Trials) -> Row | None:
    """The `cost_usd` of one of today's requests, and the `variant` of those in the store that tell it."""
    profile, today = trials.ledger.profile, trials.variant(TODAY)
    found = profile.rows(_USUAL_COST, today=today, judge_class=JUDGE_CLASS) if profile else []
    return found[0] if found else None


def _announce(trials: Trials, design: Design, margin: float) -> None:
    """Say what this will cost. With no recorded request to go by, one task is run to find out."""
    tasks, profile, asks_a_model = trials.tasks, trials.ledger.profile, isinstance(trials.judge, ModelJudge)
    todays, changed = (
        [max(trials.repeats - len(trials.runs(side, task)), 0) for task in tasks] for side in (TODAY, design)
    )
    references = sum(map(any, zip(todays, changed, strict=True))) if asks_a_model else 0
    runs = sum(todays) + sum(changed) + references
    if not runs:
        return _say("Every run is already in the store. To run them again, name a new --store.")
    _say(REAL_TOOLS)
    if trials.judge and (inputs := len(trials.runs_by_input(TODAY))) < (fewest := fewest_tasks(margin)):
        _say(f"Even equal scores take {fewest:,} tasks to hold at this margin, and there are {inputs:,}.")
    if profile and (usual := usual_cost(trials)):
        forecast = _forecast(profile.narrowed(variant=usual["variant"]), design)
        ratio = forecast.cost_ratio if forecast and forecast.cost_ratio is not None else 1
        usd = usual["cost_usd"] * (sum(todays) + references + sum(changed) * ratio)
        basis = "going by recorded requests" + (", and more for the judge" if asks_a_model else "")
    else:
        _say(
            f"There are {runs:,} runs to do, and no recorded request to price them by. The first task will tell."
        )
        trials.run([TODAY, design], tasks[:1], progress=False)
        first_usd = trials.ledger.spent().known_usd
        if not first_usd or trials.stopped_at_cap:
            return _say("The first task did not tell what they will cost.")
        usd, basis = first_usd * len(tasks), "going by the first task"
    cap = trials.max_cost_usd
    limit = "There is no cap: --max-cost-usd sets one." if cap is None else f"It stops at ${cap:g}."
    return _say(f"Expect to spend {about(usd)} on {counted(runs, 'run')}, {basis}.\n{limit}")


def _with_tools_named(trials: Trials, design: Design, progress: bool) -> Design:
    """`unused` would come to mean other tools as runs pile up, and means nothing in production."""

    def offers(agent: str) -> list[Row]:
        profile = trials.ledger.profile
        return profile.rows("FROM tool_offers WHERE agent = $agent", agent=agent) if profile else []

    named = dict(design.changes.hide_tools)
    for agent, given in design.changes.hide_tools.items():
        if UNUSED_TOOLS not in (tools := set(given.split(","))):
            continue
        if not offers(agent):
            first = trials.tasks[:_TASKS_TO_SEE_TOOLS]
            if progress:
                _say(
                    f"{REAL_TOOLS}\nFirst, {counted(len(first), 'task')} will show which tools {agent} calls."
                )
            trials.run([TODAY], first, progress=progress)
            trials.ledger.settle()
        if not (unused := hidden_tools(agent, UNUSED_TOOLS, offers(agent))):
            raise TollgraphError(f"No tool of {agent} is known to go unused. Name the tools to hide.")
        named[agent] = ",".join(sorted(tools - {UNUSED_TOOLS} | unused))
    return replace(design, changes=design.changes.model_copy(update={"hide_tools": named}))


def _missing_tools(profile: Profile, today: str) -> list[str]:
    used, by_baseline = (
        {row["tool"] for row in profile.rows(_TOOLS_USED, variant=name)} for name in (today, BASELINE_VARIANT)
    )
    return sorted(used - by_baseline)


def _conclude(trials: Trials, design: Design, margin: float) -> Trial:
    ledger, tasks, today_variant = trials.ledger, trials.tasks, trials.variant(TODAY)
    ledger.settle()
    profile, screenings = ledger.profile, [trials.screening(TODAY), trials.screening(design)]
    todays, changed = trials.runs_by_input(TODAY), trials.runs_by_input(design)
    old, new = ({key: averaged(runs) for key, runs in side.items() if runs} for side in (todays, changed))
    found = verdict(old, new, margin)
    unapplied = screenings[1].unapplied
    # The tasks on which a change fails may be just those on which it would have done harm.
    if found.quality == "holds" and len(unapplied) > margin * len(tasks) * trials.repeats:
        found = found.model_copy(update={"quality": "not_shown"})
    forecast = _forecast(profile and profile.narrowed(variant=today_variant), design)
    judge_model = trials.judge.model if isinstance(trials.judge, ModelJudge) else None
    is_baseline = design.name == BASELINE_VARIANT
    forecast_ratio = forecast.cost_ratio if forecast else None
    ids, variants = [task.id for task in tasks], (today_variant, trials.variant(design))
    return Trial(
        **dict(found),
        **(promise(profile, ids, variants, found.cost_ratio.value, forecast_ratio) if profile else {}),
        changes=design.changes,
        is_other_code=design.function is not None,
        today_variant=today_variant,
        changed_variant=trials.variant(design),
        planned_tasks=len(todays),
        repeated_inputs=len(tasks) - len(todays),
        stopped="spending cap" if trials.stopped_at_cap else "finished",
        forecast_cost_ratio=forecast_ratio,
        forecast_is_bound=bool(forecast and forecast.is_bound),
        spent_usd=ledger.spent(new=True).known_usd,
        reused_usd=ledger.spent(new=False).known_usd,
        judge_model=judge_model,
        noise_floor=1 - found.today.score if judge_model and found.today.score is not None else None,
        errors=[screening.errors[0] for screening in screenings if screening.errors],
        error_runs=sum(len(screening.errors) for screening in screenings),
        unapplied=unapplied[0] if unapplied else None,
        unapplied_runs=len(unapplied),
        missing_tools=_missing_tools(profile, today_variant) if profile and is_baseline else [],
        steps=credit(list(todays.values()), profile) if profile else [],
    )


def try_change(
    tasks: TaskSource,
    app: App,
    *,
    judge: Judge | ModelJudge | None = None,
    against: App | None = None,
    margin: float = 0.05,
    repeats: int = 1,
    concurrency: int | None = None,
    max_cost_usd: float | None = None,
    credit_steps: bool | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **changes: Any,
) -> Trial:
    """Run `app` on each task as it is and with changes applied, and say whether its quality holds.

    The changes are keywords, as in `whatif`: `move={"triage": "gpt-5-mini"}`. `against` is a function to run on
    the changed side instead. Runs that the store already has are reused. It switches tracing on.
    """
    check_margin(margin)
    if against is not None and not callable(against):
        raise TollgraphError("against must be a function that takes a task's input.")
    name = BASELINE_VARIANT if isinstance(against, Baseline) else "changed"
    design = Design(name, Changes.given(**changes), against)
    if design.is_today:
        raise TollgraphError("Name something to try, such as --move AGENT=MODEL. See: tollgraph try --help")
    with Trials(
        read_tasks(tasks),
        app,
        judge,
        store=store,
        concurrency=concurrency,
        repeats=repeats,
        max_cost_usd=max_cost_usd,
        credit_steps=credit_steps,
    ) as trials:
        design = _with_tools_named(trials, design, progress)
        screening = trials.screening(design)
        if progress:
            _announce(trials, design, margin)
        trials.run([TODAY, design], trials.tasks, progress=progress)
        screening.require_matched()
        trial = _conclude(trials, design, margin)
    keep(trials.ledger.store, trial.today_variant, trial)
    return trial

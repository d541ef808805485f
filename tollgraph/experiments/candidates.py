"""The changes that `optimize` may make: the fixes that advice finds in today's runs, and moves to other models."""

import functools
import operator
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tollgraph.analysis.results import Result
from tollgraph.analysis.savings.advice import advise
from tollgraph.analysis.savings.hiding import hidden_tools
from tollgraph.config.schema import Config
from tollgraph.experiments.search.bench import Design, Option
from tollgraph.model.changes import KINDS, Changes
from tollgraph.model.errors import TollgraphError, shown
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.profile import Profile
from tollgraph.rewrites.plan import Plan

_LEAST_SHARE_MOVED = 0.01  # of the bill
_AGENTS = """
    SELECT agent, list(DISTINCT model) AS models FROM calls
    WHERE operation = 'chat' AND NOT escalated
    GROUP BY agent
    HAVING sum(cost_usd) >= $least * (SELECT sum(cost_usd) FROM calls)
    ORDER BY agent
"""


class Skipped(Result):
    changes: Changes
    reason: str


def priced_models(models: Sequence[str], config: Config) -> dict[str, str]:
    """Each with the name that reports give it."""
    pricer, found = Pricer(config), {}
    for model in models:
        tariff = pricer.tariff(PriceKey(request_model=model))
        if not tariff.rates_at(datetime.now(UTC)):
            raise TollgraphError(
                f"The model {shown(model)} has no price. "
                f'Check its name, or add it to tollgraph.toml, under [models."{model}"].'
            )
        found[model] = tariff.model or model
    return found


def _moves(profile: Profile, models: dict[str, str]) -> Iterator[Changes]:
    for row in profile.rows(_AGENTS, least=_LEAST_SHARE_MOVED):
        for model, known_as in models.items():
            if row["models"] != [known_as]:
                yield Changes(move={row["agent"]: model})


def _with_tools_named(changes: Changes, profile: Profile) -> Changes:
    """`unused` would come to mean other tools as runs pile up, and means nothing in production."""
    named = {}
    for agent, given in changes.hide_tools.items():
        offers = profile.rows("FROM tool_offers WHERE agent = $agent", agent=agent)
        named[agent] = ",".join(sorted(hidden_tools(agent, given, offers)))
    return changes.model_copy(update={"hide_tools": named})


def _slot(changes: Changes) -> str:
    """What it sets. An agent that is dropped cannot also be moved, so the two share a slot."""
    fields = (("move" if field == "drop" else field, given) for field, given in changes if KINDS[field].by)
    return " ".join(f"{field}:{key}" for field, given in fields for key in given)


class Candidates:
    def __init__(self, profile: Profile, models: dict[str, str]) -> None:
        self.options: dict[Option, Changes] = {}
        self.skipped: list[Skipped] = []
        for fix in advise(profile).fixes:
            if fix.needs_code:
                reason = f"Skipped, since it cannot be done from outside the app: {fix.title}."
                self.skipped.append(Skipped(changes=fix.changes, reason=reason))
            else:
                self._add(_with_tools_named(fix.changes, profile))
        for changes in _moves(profile, models):
            self._add(changes)

    def _add(self, changes: Changes) -> None:
        try:
            Plan(changes, aliases={})
        except TollgraphError as error:
            self.skipped.append(Skipped(changes=changes, reason=str(error).splitlines()[0]))
        else:
            self.options[Option(_slot(changes), " ".join(changes.options()))] = changes

    def parts(self, design: Design) -> list[Changes]:
        return [self.options[option] for option in sorted(design)]

    def changes(self, design: Design) -> Changes:
        whole = functools.reduce(operator.or_, self.parts(design), Changes())
        # A change to a dropped agent would match no call.
        kept = {
            field: {key: value for key, value in given.items() if key not in whole.drop}
            if isinstance(given, dict)
            else [key for key in dict.fromkeys(given) if field == "drop" or key not in whole.drop]
            for field, given in whole
            if KINDS[field].by == "agent"
        }
        return whole.model_copy(update=kept)

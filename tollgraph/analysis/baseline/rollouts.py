"""What a rollout saves, beside what was promised for it."""

from pydantic import Field

from tollgraph.analysis.gaps import Gap, failed_changes
from tollgraph.analysis.results import Number, Result
from tollgraph.analysis.statistics.intervals import Interval
from tollgraph.ingest.attributes.values import MAX_TEXT
from tollgraph.model.conventions import CONTROL_VARIANT
from tollgraph.profiles.profile import Profile


class RolloutResult(Result):
    promised_saving: Number | None = Field(description="a share of cost, from the config")
    realised_saving: Interval = Field(default=Interval(), description="1 minus the cost ratio")
    changed_calls: int = Field(description="those that were sent with a change")
    unapplied: list[str] = Field(description="the config's changes that found no call to change")
    failures: list[Gap] = Field(description="changes that failed, with the calls that went without them")

    def at(self, cost: Interval) -> "RolloutResult":
        value, low, high = (
            None if ratio is None else 1 - ratio for ratio in (cost.value, cost.high, cost.low)
        )
        return self.model_copy(update={"realised_saving": Interval(value=value, low=low, high=high)})


def rollout_of(profile: Profile, baseline: str, name: str) -> RolloutResult | None:
    """None for a variant that is no rollout. Its spans tell, even after its table has left the config."""
    query = """
        SELECT count(changes) AS calls,
               coalesce(flatten(list(DISTINCT changes) FILTER (changes IS NOT NULL)), []) AS made,
               coalesce(flatten(list(DISTINCT failed_changes) FILTER (failed_changes IS NOT NULL)), []) AS failed
        FROM all_calls c WHERE variant = $name AND NOT c.failed
    """
    if baseline != CONTROL_VARIANT:
        return None
    table = profile.config.rollouts.get(name)
    changed, failures = profile.row(query, name=name), failed_changes(profile, name)
    if not (table or changed["calls"] or failures):
        return None
    # A dropped node makes no call to say so.
    options = list(table.changes.model_copy(update={"drop": []}).options()) if table else []
    asked = [f"{option} {value}" for option, value in zip(options[::2], options[1::2], strict=True)]
    # The store keeps only the start of a long change, such as a list of tools.
    tried = [*changed["made"], *changed["failed"]]
    return RolloutResult(
        promised_saving=table.promised_saving if table else None,
        changed_calls=changed["calls"],
        unapplied=[change for change in asked if change[:MAX_TEXT] not in tried],
        failures=failures,
    )

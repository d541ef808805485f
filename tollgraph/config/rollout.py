"""[rollouts]: changes that are applied to a share of live requests."""

import json
import math
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, field_validator, model_validator

from tollgraph.config.section import Section
from tollgraph.model.changes import KINDS, Changes
from tollgraph.model.conventions import BASELINE_VARIANT, CONTROL_VARIANT


def _free_name(name: str) -> str:
    if name in (BASELINE_VARIANT, CONTROL_VARIANT):
        raise ValueError(f"{name} is what a rollout is compared with, so give this one another name")
    if not (name.isprintable() and 0 < len(name) <= 100):
        raise ValueError("a rollout's name has 1 to 100 printable characters")
    return name


RolloutName = Annotated[str, AfterValidator(_free_name)]


class Rollout(Section, Changes):
    share: float
    promised_saving: float | None = None

    @field_validator("share", "promised_saving")
    @classmethod
    def _is_a_share(cls, share: float, about: Any) -> float:
        # A change may cost more, and be worth it.
        if not (0 if about.field_name == "share" else -math.inf) <= share <= 1:
            raise ValueError("it must be a share from 0 to 1: write 0.1 for 10%")
        return share

    @field_validator("cache_prefix", mode="before")
    @classmethod
    def _without_tokens(cls, agents: Any) -> Any:
        """TOML has no null, so agents come as a list, or each with `true`."""
        if isinstance(agents, dict):
            return {
                agent: None if given is True else given
                for agent, given in agents.items()
                if given is not False
            }
        return dict.fromkeys(map(str, agents)) if isinstance(agents, list) else agents

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not any(getattr(self, field) for field in KINDS):
            raise ValueError('a rollout needs a change, such as move = { logs = "gpt-5-mini" }')
        return self

    @property
    def changes(self) -> Changes:
        return Changes(**{field: getattr(self, field) for field in KINDS})


def within_the_traffic(rollouts: dict[str, Rollout]) -> dict[str, Rollout]:
    if (total := round(sum(rollout.share for rollout in rollouts.values()), 9)) > 1:
        raise ValueError(f"a request is in one rollout at most, so the shares cannot add up to {total:g}")
    return rollouts


def rollout_toml(
    name: str, changes: Changes, share: float = 0.1, promised_saving: float | None = None
) -> str:
    """The table to paste into tollgraph.toml."""
    table: dict[str, Any] = {"share": share}
    if promised_saving is not None:
        table["promised_saving"] = round(promised_saving, 3)
    table |= changes.model_dump(mode="json", exclude_defaults=True)
    if changes.cache_prefix and not any(changes.cache_prefix.values()):
        table["cache_prefix"] = list(changes.cache_prefix)
    return "\n".join(
        [f"[rollouts.{_key(name)}]", *(f"{key} = {_value(value)}" for key, value in table.items())]
    )


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    # TOML has no null, so a change that takes no value is `true`.
    return json.dumps(True if value is None else value, ensure_ascii=False).replace("\x7f", "\\u007f")

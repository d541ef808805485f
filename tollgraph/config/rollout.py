"""[rollouts]: changes that are applied to a share of live requests."""

import json
import re
from typing import Any

from tollgraph.model.changes import Changes


def rollout_toml(
    name: str, changes: Changes, share: float = 0.1, promised_saving: float | None = None
) -> str:
    """The table to paste into tollgraph.toml."""
    table: dict[str, Any] = {"share": share}
    if promised_saving is not None:
        table["promised_saving"] = round(promised_saving, 3)
    table |= changes.model_dump(mode="json", exclude_defaults=True)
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

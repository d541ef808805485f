"""Reading environment variables. An empty one means unset, as OpenTelemetry specifies."""

import os


def setting(*variables: str) -> str | None:
    """The value of the first of these that has one."""
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            return value
    return None


def positive_setting(variable: str, default: int) -> int:
    value = setting(variable) or ""
    return int(value) if value.isdecimal() and int(value) else default


def switch_setting(*variables: str) -> bool | None:
    value = setting(*variables)
    return None if value is None else value.lower() in ("true", "1")

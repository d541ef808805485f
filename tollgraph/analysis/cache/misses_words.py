"""One plain sentence for each row of cache misses."""

from tollgraph.model.rounding import to_digits
from tollgraph.profiles.question import Row

THINGS = {
    "time": "a date and time",
    "date": "a date",
    "id": "an id",
    "number": "a number",
    "text": "text that varies",
}
_SETTINGS = {
    "prompt_cache_key_changed": "The prompt_cache_key changes between calls.",
    "text_format_changed": "The answer's format changes between calls.",
    "reasoning_effort_changed": "The reasoning effort changes between calls.",
    "verbosity_changed": "The verbosity changes between calls.",
    "service_tier_changed": "The service tier changes between calls.",
}


def _duration(seconds: float) -> str:
    size, unit = (3_600, "hour") if seconds >= 7_200 else (60, "minute")
    return f"{seconds / size:,.0f} {unit}s"


def _system(row: Row) -> str:
    if not (change := row["system_change"]):
        return "The system prompt changes between calls."
    where = f"character {change['position'] + 1:,} of {row['system_chars']:,}"
    return f"The system prompt differs from {where}, at {THINGS[change['kind']]}."


def _tools(row: Row) -> str:
    match row["tool_change"]:
        case {"kind": "order"}:
            return "The tools change order."
        case {"kind": "presence", "tool": tool}:
            return f"The tool {tool} comes and goes."
        case {"tool": str(tool)}:
            return f"The definition of the tool {tool} changes."
    return "The tools' definitions change between calls."


def _not_requested(row: Row) -> str:
    if row["start_tokens"]:
        size = to_digits(row["start_tokens"], 2)
        return f"No cache mark ends the first ~{size:,.0f} tokens, which come again in a longer message."
    if row["uses_cache"]:
        return "No cache mark ends the text that is sent again."
    unmarked = "The calls do not ask for the cache."
    return f"{unmarked} {_system(row)}" if row["system_change"] else unmarked


def detail_of(row: Row) -> str:
    match row["reason"]:
        case "first_use":
            return "The text is sent for the first time."
        case "too_short":
            return (
                f"The text that is sent again is under the model's minimum of {row['min_tokens']:,} tokens."
            )
        case "not_requested":
            return _not_requested(row)
        case "expired":
            idle, lifetime = _duration(row["idle_s"]), _duration(row["lifetime_s"])
            return f"The text comes again after about {idle}, and the cache keeps it for {lifetime}."
        case "concurrent":
            return "Calls start side by side, before the first has written the cache."
        case "system_changed":
            return _system(row)
        case "tools_changed":
            return _tools(row)
        case "history_changed":
            return "Earlier messages are changed or left out as the conversation goes on."
        case "model_changed":
            change = f" from {row['models'][0]} to {row['models'][1]}" if row["models"] else ""
            return f"The model changes{change}, and each model has its own cache."
    return _SETTINGS.get(
        row["setting"], "The same text was sent shortly before, and the provider did not find it."
    )

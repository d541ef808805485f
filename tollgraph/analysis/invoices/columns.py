"""What the providers' reports and people's own tables call each column, and each kind of token."""

import re

from tollgraph.ingest.formats import values

# Our name for each column, then other names for it. Of several in one table, the first with a value wins.
_NAMES = """
    date start_time_iso starting_at start_time usage_date_utc usage_date day charge_period_start period_start
        start_date start timestamp month period
    end_date end_time_iso ending_at end_time charge_period_end period_end end
    model model_version model_name model_id x_model
    cost_usd amount_usd amount.value billed_cost cost amount total_cost spend usd total_usd total
    currency amount.currency billing_currency
    input_tokens prompt_tokens tokens_in
    output_tokens completion_tokens tokens_out usage_output_tokens
    cache_read_tokens input_cached_tokens cache_read_input_tokens usage_input_tokens_cache_read cached_tokens
        cached_input_tokens
    cache_write_tokens input_cache_write_tokens cache_creation_input_tokens cache_creation_tokens
    uncached_input_tokens input_uncached_tokens usage_input_tokens_no_cache
    cache_write_5m_tokens cache_creation.ephemeral_5m_input_tokens usage_input_tokens_cache_write_5m
    cache_write_1h_tokens cache_creation.ephemeral_1h_input_tokens usage_input_tokens_cache_write_1h
    cache_write_12h_tokens input_cache_write_12h_tokens
    token_type
    quantity consumed_quantity
    quantity_unit consumed_unit
    description line_item charge_description item
    cost_type charge_category
    provider provider_name service_provider_name vendor
    project project_name project_id workspace workspace_id api_key api_key_name api_key_id service
    service_tier usage_type
    batch
    speed
    inference_geo
    context_window
"""
COLUMNS = {names[0]: names for names in map(str.split, re.split(r"\n {4}(?=\S)", _NAMES)) if names}
COUNTS = [column for column in COLUMNS if column.endswith("_tokens")]
# Columns that only one provider's reports have.
_TELLING = {
    "anthropic": {"startingat", "usagedateutc"},
    "openai": {"starttimeiso", "nummodelrequests", "amountvalue", "results"},
}
_IN_OTHER_MONEY = re.compile(
    r"(?:cost|amount|spend|total)[\W_]*(?:in[\W_]+)?([€£¥₹]|eur|gbp|jpy|chf|cad|aud|inr|cents)\W*"
)
# The first match wins.
_TOKEN_TYPES = [
    ("cache_write_1h", r"(write|creation).*1h"),
    ("cache_write_12h", r"(write|creation).*12h"),
    ("cache_write", r"write|creation"),
    ("input", r"uncached|no.?cache"),
    ("cache_read", r"cache"),
    ("output", r"output|completion"),
    ("input", r"input|prompt"),
]


def provider_of(record: values.Record) -> str | None:
    names = set(map(values.fold, record))
    return next((provider for provider, telling in _TELLING.items() if names & telling), None)


def is_in_cents(record: values.Record) -> bool:
    """As `amount` is in Anthropic's API. Its console's files have dollars."""
    names = set(map(values.fold, record))
    return {"startingat", "amount"} <= names and names.isdisjoint({"costusd", "amountusd"})


def other_money(record: values.Record) -> str | None:
    """The name of a column of amounts that are not dollars. Folding would drop a sign such as €."""
    return next((name for name in record if _IN_OTHER_MONEY.fullmatch(name.strip().lower())), None)


def unit_of(token_type: str) -> str | None:
    return next((unit for unit, pattern in _TOKEN_TYPES if re.search(pattern, token_type.lower())), None)

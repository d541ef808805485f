"""Reads the providers' usage and cost reports, and plain tables. A row that is in doubt stops the reading."""

import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from decimal import Decimal
from typing import Any

from tollgraph.analysis.invoices import columns
from tollgraph.analysis.invoices.dates import Dates
from tollgraph.analysis.invoices.lines import Line, Statement, Stretch
from tollgraph.ingest.files.user_table import Row, known_fields, read_table
from tollgraph.ingest.formats import call_columns, values
from tollgraph.ingest.formats.numbers import Numbers
from tollgraph.ingest.formats.times import AmbiguousDate
from tollgraph.model.errors import TollgraphError, shown
from tollgraph.pricing import catalogue
from tollgraph.pricing.rates import PriceKey, Term

_NUMBERS = ("cost_usd", "quantity", *columns.COUNTS)
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|sum)\b.{0,20}|.{0,30} total:?", re.IGNORECASE).fullmatch
_NEGATIVE = re.compile(r"\((.+)\)|(?:\$\s*)?[-−](.+)|(.+)-").fullmatch
_OTHER_MONEY = re.compile(r"[€£¥₹₩]|(?<!#)\b(?!USD)[A-Z]{3}\b|\b(?!US)[A-Z]{1,2}\$")
_TOKENS = re.compile(r"(\d*|1[km])tokens?").fullmatch
_FEE_WORDS = re.compile(
    r"(?<![a-z-])(tax(es)?|vat|gst|fees?|credits?|discounts?|refunds?|search|support|subscription|storage)(?![a-z-])",
    re.IGNORECASE,
).search
_FOR_TOKENS = ("tokens", "token", "usage")
_TIERS = {"priority_on_demand": "priority", "flex_discount": "flex", "message": None}


def _text(row: Row, meaning: str) -> str | None:
    text = call_columns.cell(row.text(meaning))
    return None if text == "--" else text


def _refuse(row: Row, problem: str) -> TollgraphError:
    return TollgraphError(f"{row.place}: {problem}")


def _rows_of(place: str, record: dict[str, Any]) -> Iterator[Row]:
    """A page of a report has buckets of time, and each has results. An empty bucket gives a row too."""
    fields = values.folded(record)
    if isinstance(fields.get("data"), list):
        for bucket in fields["data"]:
            yield from _rows_of(place, values.mapping(bucket))
        return
    results = fields.get("results") if isinstance(fields.get("results"), list) else None
    for result in results or [{}]:
        whole = {**record, **values.mapping(result)} | ({} if results is None else {"results": None})
        flat: dict[str, Any] = {}
        for key, item in whole.items():
            flat |= (
                {f"{key}.{inner}": part for inner, part in item.items()}
                if isinstance(item, dict)
                else {key: item}
            )
        yield Row(place, flat, known_fields(flat, columns.COLUMNS))


def _require_dollars(row: Row) -> None:
    sign = _OTHER_MONEY.search(_text(row, "cost_usd") or "")
    currency = sign[0] if sign else _text(row, "currency") or "USD"
    column = columns.other_money(row.fields)
    if column and not {"costusd", "amountusd"} & set(map(values.fold, row.fields)):
        currency = f"the column {column}"
    if currency.upper() not in ("USD", "$", "US$"):
        raise _refuse(
            row,
            f"the amounts are in {shown(currency)}, and traces are priced in US dollars.\n"
            "Convert them at the invoice's own exchange rate, and name the column cost_usd.",
        )


def _numbers(rows: list[Row]) -> list[dict[str, float]]:
    """Each row's, by column. Whether 1.234 is over a thousand is told by the other numbers in the table."""
    reader, read = Numbers(), []
    for row in rows:
        for column in _NUMBERS:
            if (text := _text(row, column)) is not None:
                negative = _NEGATIVE(text) if column == "cost_usd" else None
                given = row.known[column]
                size = next(filter(None, negative.groups())) if negative else text
                is_typed = isinstance(given, int | float) and not isinstance(given, bool)
                value = reader.read(
                    column, abs(given) if is_typed and negative else given if is_typed else size
                )
                read.append((row, column, -1 if negative else 1, value))
    found: dict[int, dict[str, float]] = {id(row): {} for row in rows}
    for row, column, sign, value in read:
        number = reader.settle(column, value) if isinstance(value, str) else value
        if number is None or not number < 1e15:
            problem = (
                "could have a decimal point or thousands"
                if isinstance(value, str)
                else "is not a valid number"
            )
            example = "1234.50" if column == "cost_usd" else "1234"
            raise _refuse(row, f"{shown(row.known[column])} in {column} {problem}. Write it as {example}.")
        found[id(row)][column] = sign * number
    return list(found.values())


def _usage(row: Row, numbers: dict[str, float], provider: str | None) -> dict[str, float]:
    """Counts that do not overlap. OpenAI's input includes what was cached, and Anthropic's does not."""
    given = {
        column.removesuffix("_tokens"): numbers.get(column, 0)
        for column in columns.COUNTS
        if column in row.known
    }
    has_input = "input" in given or "uncached_input" in given
    if not (has_input and ("output" in given or provider) and any(given.values())):
        return {}
    counts: dict[str, float] = {
        unit: given[unit]
        for unit in ("output", "cache_read", "cache_write_1h", "cache_write_12h")
        if unit in given
    }
    if "cache_write_5m" in given:
        counts["cache_write"] = given["cache_write_5m"]
    elif "cache_write" in given:
        counts["cache_write"] = (
            given["cache_write"] - given.get("cache_write_1h", 0) - given.get("cache_write_12h", 0)
        )
    if "uncached_input_tokens" in numbers or call_columns.leaves_out_cache(values.folded(row.fields)):
        uncached = numbers.get("uncached_input_tokens", given.get("input", 0))
        return {"cache_read": 0, "cache_write": 0, **counts, "input": uncached}
    counts["input"] = given.get("input", 0) - sum(n for unit, n in counts.items() if unit != "output")
    if min(counts.values()) < 0:
        raise _refuse(
            row,
            "there are more cached tokens than input_tokens, which should include them.\n"
            "If it does not, name that column uncached_input_tokens.",
        )
    return counts


def _terms(row: Row) -> tuple[Term, ...] | None:
    tier, speed, region = (_text(row, name) for name in ("service_tier", "speed", "inference_geo"))
    said = f"{_text(row, 'batch')} {_text(row, 'description')}".lower()
    if re.match(r"true |1 ", said) or re.search(r"\bbatch\b", said):
        tier = "batch"
    if not (tier or speed or region):
        return None
    return PriceKey(service_tier=tier and _TIERS.get(tier.lower(), tier), speed=speed, region=region).terms


def _tokens_in_one(unit: str | None) -> int | None:
    """For a unit such as `1000 Tokens`. None if it is not of tokens."""
    if not (match := _TOKENS(values.fold(unit or "tokens"))):
        return None
    return {"": 1, "1k": 1_000, "1m": 1_000_000}.get(match[1]) or int(match[1])


def _name_charge(line: Line, row: Row, quantity: float | None) -> None:
    """Says what a line is for: a fee, a model, or one kind of a model's tokens."""
    description, cost_type = _text(row, "description"), _text(row, "cost_type")
    # OpenAI writes "gpt-5, cached input", at times after a product and a bar.
    named, comma, rest = (description or "").rpartition("|")[2].partition(",")
    size = _tokens_in_one(_text(row, "quantity_unit"))
    unit = columns.unit_of(_text(row, "token_type") or rest)
    says_fee = line.model and _FEE_WORDS(description or "")
    is_other_unit = unit is None and (size is None or says_fee)
    if (cost_type and values.fold(cost_type) not in _FOR_TOKENS) or (is_other_unit and not line.counts):
        line.fee, line.counts = description or cost_type or line.model or "other", {}
        return
    line.model = line.model or (named.strip() if unit and comma else description)
    if not line.counts and unit:
        line.unit = unit
        if quantity is not None and size:
            line.counts = {unit: quantity * size}


def _line(row: Row, numbers: dict[str, float], stretch: Stretch) -> Line:
    named = _text(row, "provider")
    reporter = columns.provider_of(row.fields)
    line = Line(
        stretch,
        provider=catalogue.provider_id(named) if named else reporter,
        model=_text(row, "model"),
        source=_text(row, "project"),
        counts=_usage(row, numbers, reporter),
        terms=_terms(row),
        is_long=(_text(row, "context_window") or "").lower().startswith(("200k", ">")),
    )
    if "cost_usd" in numbers:
        line.usd = Decimal(str(numbers["cost_usd"])) / (100 if columns.is_in_cents(row.fields) else 1)
    elif "cost_usd" in row.known and (line.counts or line.model or _text(row, "description")):
        raise _refuse(row, "this row has no amount. Write 0 if it was free.")
    if line.usd is not None or line.counts or "quantity" in numbers:
        _name_charge(line, row, numbers.get("quantity"))
    return line


def _is_total(row: Row) -> bool:
    """A spreadsheet's sum repeats the other rows."""
    labels = (_text(row, name) or "" for name in ("date", "model", "description", "provider", "project"))
    first = next(iter(row.fields.values()), None)
    return any(map(_TOTAL, labels)) or (not _text(row, "date") and bool(_TOTAL(str(first))))


def statement_of(name: str, records: Iterable[tuple[str, dict[str, Any]]], zone: tzinfo) -> Statement:
    """Each record comes with its place, for messages."""
    listed = list(records)
    rows = [row for place, record in listed for row in _rows_of(place, record) if not _is_total(row)]
    if not any("date" in row.known for row in rows):
        raise TollgraphError(
            f"{name} has no dates. Give a provider's report, or a table with date, model and cost_usd."
        )
    for row in rows:
        _require_dollars(row)
    starts, ends = ([text for row in rows if (text := _text(row, column))] for column in ("date", "end_date"))
    # The providers' own days are UTC days, however their times are written.
    dates = Dates(starts, ends, None if columns.provider_of(rows[0].fields) else zone)
    lines, undated = [], []
    for row, numbers in zip(rows, _numbers(rows), strict=True):
        if start := _text(row, "date"):
            try:
                lines.append(_line(row, numbers, dates.stretch(start, _text(row, "end_date"))))
            except ValueError as error:
                fix = ". Write dates as 2026-03-31" if isinstance(error, AmbiguousDate) else ""
                raise _refuse(row, f"{error}{fix}.") from None
        elif numbers:
            undated.append((row, numbers))
    for row, numbers in undated:  # such as tax on the whole invoice
        line = _line(row, numbers, max(line.stretch for line in lines)) if lines else None
        if line is None or not (line.fee or (line.model and not line.counts and is_a_fee(line.model))):
            raise _refuse(row, "this row has no date. Give it one, or remove it if it is a total.")
        lines.append(line)
    if not any(line.usd is not None or line.counts for line in lines) and not columns.provider_of(
        rows[0].fields
    ):
        raise TollgraphError(
            f"{name} has no amounts. Add a column cost_usd, or input_tokens and output_tokens."
        )
    return Statement(name, lines, has_more=values.folded(listed[-1][1]).get("hasmore") is True)


def is_a_fee(name: str) -> bool:
    """For a name that is no known model's. A model's id has no spaces."""
    return " " in name or bool(_FEE_WORDS(name))


def read_statement(path: str, zone: tzinfo) -> Statement:
    rows = read_table(path, columns.COLUMNS, "invoice lines")
    return statement_of(path, ((row.place, row.fields) for row in rows), zone)

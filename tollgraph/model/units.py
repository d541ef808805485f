"""What providers bill for. To add a unit, add a row here and count it in its provider's reader.

A count includes its parts: `input` includes `cache_read`, which would include cached audio.
"""

from collections.abc import Mapping
from typing import NamedTuple

from tollgraph.model import conventions as names


class Unit(NamedTuple):
    attribute: str | None  # on a span
    catalogue_key: str  # in genai-prices
    # Every unit that includes this one, nearest first. With no rate of its own, it takes the first's.
    part_of: tuple[str, ...] = ()
    column: str | None = None  # in the store. Units without one share the column `other_units`.
    per: int = 1_000_000  # how many of them the catalogue's price is for


# By the name in rates and snapshots. A unit comes after those that it is part of.
UNITS = {
    "input": Unit(names.INPUT_TOKENS, "input_mtok", (), "input_tokens"),
    "output": Unit(names.OUTPUT_TOKENS, "output_mtok", (), "output_tokens"),
    "cache_read": Unit(names.CACHE_READ_TOKENS, "cache_read_mtok", ("input",), "cache_read_tokens"),
    "cache_write": Unit(names.CACHE_WRITE_TOKENS, "cache_write_mtok", ("input",), "cache_write_tokens"),
    "requests": Unit(None, "requests_kcount", per=1_000),  # every call is one
    "cache_write_1h": Unit(
        names.CACHE_WRITE_1H_TOKENS, "cache_write_1h_mtok", ("cache_write", "input"), "cache_write_1h_tokens"
    ),
    "input_audio": Unit(names.INPUT_AUDIO_TOKENS, "input_audio_mtok", ("input",), "input_audio_tokens"),
    "output_audio": Unit(names.OUTPUT_AUDIO_TOKENS, "output_audio_mtok", ("output",), "output_audio_tokens"),
    "searches": Unit(names.WEB_SEARCHES, "web_searches_kcount", (), "web_searches", per=1_000),
}
# SQL names the common units. The others travel together in one map, `rare_units`, which most calls lack.
COMMON = ("input", "output", "cache_read", "cache_write", "requests")
RARE = {name: unit for name, unit in UNITS.items() if name not in COMMON}


def kind_of(name: str) -> str:
    """Cached input, other input, output, or else the unit itself, even one from a later version."""
    within = (name, *UNITS[name].part_of) if name in UNITS else ()
    return next((kind for kind in ("cache_read", "input", "output") if kind in within), name)


def billed_quantities(counts: Mapping[str, float]) -> dict[str, float]:
    """Each count without its parts, which are billed at their own rates."""
    quantities = dict(counts)
    for name in reversed(UNITS):
        if quantity := quantities.get(name):
            for whole in UNITS[name].part_of:
                quantities[whole] = quantities.get(whole, 0) - quantity
    return quantities


def rare_counts(counts: Mapping[str, int]) -> dict[str, int]:
    """Those that are above 0, each cut down to fit in the units that it is part of."""
    fitted = {
        name: min([count, *(counts.get(whole, 0) for whole in RARE[name].part_of)])
        for name, count in counts.items()
        if name in RARE
    }
    return {name: count for name, count in fitted.items() if count > 0}

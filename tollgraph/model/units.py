"""What providers bill for. To add a unit, add a row here and count it in its provider's reader.

A count includes its parts: `input` includes `cache_read` and `input_audio`, and both include `cache_audio_read`.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tollgraph.model import conventions as names


class Unit(NamedTuple):
    attribute: str | None  # on a span
    catalogue_key: str | None  # in genai-prices, if that knows the unit
    # Every unit that includes this one, nearest first. With no rate of its own, it takes the first that has one.
    part_of: tuple[str, ...] = ()
    column: str | None = None  # in the store. Units without one share the column `other_units`.
    per: int = 1_000_000  # how many of them the catalogue's price is for


MODALITIES = ("text", "audio", "image", "video")
# Each kind of token, and the kinds that include it. `{}` is where a modality goes in its name.
_TOKEN_KINDS = {
    "input{}": (),
    "output{}": (),
    "cache{}_read": ("input{}",),
    "cache{}_write": ("input{}",),
    "cache{}_write_5m": ("cache{}_write", "input{}"),
    "cache{}_write_1h": ("cache{}_write", "input{}"),
    "input{}_tool": ("input{}",),
    # Counted only where a provider lists these apart from output, and so may have a rate for them.
    "output{}_reasoning": ("output{}",),
    "output{}_citation": ("output{}",),
}
# The tokens that have a column in the store.
_TOKEN_ATTRIBUTES = {
    "input": names.INPUT_TOKENS,
    "output": names.OUTPUT_TOKENS,
    "cache_read": names.CACHE_READ_TOKENS,
    "cache_write": names.CACHE_WRITE_TOKENS,
    "cache_write_1h": names.CACHE_WRITE_1H_TOKENS,
    "input_audio": names.INPUT_AUDIO_TOKENS,
    "output_audio": names.OUTPUT_AUDIO_TOKENS,
}


def _tokens(name: str, part_of: tuple[str, ...]) -> Unit:
    if name in _TOKEN_ATTRIBUTES:
        return Unit(_TOKEN_ATTRIBUTES[name], f"{name}_mtok", part_of, f"{name}_tokens")
    return Unit(f"{names.USAGE_PREFIX}{name}_tokens", f"{name}_mtok", part_of)


def _token_units() -> Iterator[tuple[str, Unit]]:
    for kind, wholes in _TOKEN_KINDS.items():
        yield kind.format(""), _tokens(kind.format(""), tuple(whole.format("") for whole in wholes))
    yield "cache_write_12h", _tokens("cache_write_12h", ("cache_write", "input"))._replace(catalogue_key=None)
    for modality in MODALITIES:
        for kind, wholes in _TOKEN_KINDS.items():
            name = kind.format(f"_{modality}")
            around = [whole.format(part) for whole in wholes for part in (f"_{modality}", "")]
            yield name, _tokens(name, (kind.format(""), *around))


def _fee(name: str, catalogue_key: str | None, per: int = 1_000, *part_of: str) -> tuple[str, Unit]:
    return name, Unit(names.USAGE_PREFIX + name, catalogue_key, part_of, per=per)


TOKENS = dict(_token_units())
# Whatever is not billed by the token.
FEES = dict(
    [
        ("requests", Unit(None, "requests_kcount", per=1_000)),  # every call is one
        ("searches", Unit(names.WEB_SEARCHES, "web_searches_kcount", (), "web_searches", per=1_000)),
        _fee("social_searches", "social_searches_kcount"),
        _fee("storage_searches", "storage_searches_kcount"),
        _fee("rerank_searches", "rerank_searches_kcount"),
        _fee("code_executions", "code_executions_kcount"),
        _fee("input_text_messages", "input_text_messages_kcount"),
        _fee("input_characters", "input_mchars", 1_000_000),
        _fee("input_pixels", "input_gpixels", 1_000_000_000),
        _fee("audio_seconds", "audio_hours", 3_600),
        _fee("input_audio_seconds", "input_audio_hours", 3_600, "audio_seconds"),
        _fee("output_audio_seconds", "output_audio_hours", 3_600, "audio_seconds"),
        _fee("input_document_pages", "input_document_kpages"),
        _fee(
            "input_annotated_document_pages", "input_annotated_document_kpages", 1_000, "input_document_pages"
        ),
        _fee("containers", None),
        _fee("images", None),  # those whose tokens the provider does not report
    ]
)
# By the name in rates, the config and snapshots. A unit comes after those that it is part of.
UNITS = TOKENS | FEES
# SQL names the common units. The others travel together in one map, `rare_units`, which most calls lack.
COMMON = ("input", "output", "cache_read", "cache_write", "requests")
RARE = {name: unit for name, unit in UNITS.items() if name not in COMMON}
# These nearly always cost more than the unit that they are part of, so its rate is only a guess at theirs.
DEARER_PARTS = ("cache_write_1h", "cache_write_12h", "output_audio", "output_image", "output_video")
_POSITIONS = {name: position for position, name in enumerate(UNITS)}


def as_attributes(**counts: int | None) -> dict[str, int]:
    """Counts by unit, as a span's attributes. Those that are 0 or unknown are left out."""
    return {attribute: n for name, n in counts.items() if n and (attribute := UNITS[name].attribute)}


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
    """Those that are above 0. Each is cut down to fit in the common units, and is at least the sum of its parts."""
    seen = [name for name, count in counts.items() if count and name in RARE]
    if not seen:
        return {}
    fitted = dict.fromkeys((unit for name in seen for unit in (name, *RARE[name].part_of) if unit in RARE), 0)
    for name in sorted(fitted, key=_POSITIONS.__getitem__, reverse=True):
        wholes = RARE[name].part_of
        count = min([counts.get(name, 0), *(counts.get(whole, 0) for whole in wholes if whole in COMMON)])
        beyond_parts = max(count - fitted[name], 0)
        for unit in fitted.keys() & {name, *wholes}:
            fitted[unit] += beyond_parts
    return {name: count for name, count in fitted.items() if count > 0}

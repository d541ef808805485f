"""The options that name changes, which `whatif` prices and `try` applies."""

from collections.abc import Collection
from typing import Any

import click

from tollgraph.model.changes import KINDS, Kind, option_of


def _option(field: str, kind: Kind, hidden: bool) -> click.Option:
    def pairs(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
        if "[=" not in kind.metavar and not all("=" in value for value in values):
            raise click.BadParameter(f"write it as {kind.metavar}.")
        split = (value.rsplit("=", 1) if "=" in value else (value, kind.default) for value in values)
        return {str(key).strip(): _share(value) for key, value in split}

    parse = pairs if "=" in kind.metavar else None
    return click.Option(
        [option_of(field)],
        metavar=kind.metavar,
        help=kind.help,
        multiple=bool(kind.by),
        callback=parse,
        hidden=hidden,
    )


def _share(value: Any) -> Any:
    is_percentage = (
        isinstance(value, str) and value.endswith("%") and value[:-1].replace(".", "", 1).isdecimal()
    )
    return float(value[:-1]) / 100 if is_percentage else value


def change_options(listed: Collection[str] = KINDS) -> list[click.Parameter]:
    """A command gets them as keywords, ready for `Changes.given`. It takes those not `listed` too, to refuse them."""
    return [_option(field, kind, hidden=field not in listed) for field, kind in KINDS.items()]

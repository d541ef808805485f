"""Finding tollgraph.toml and parsing it. Traced apps use this too, so it loads no Pydantic."""

import codecs
import os
from pathlib import Path
from typing import Any

from tollgraph.model.errors import TollgraphError

FILE_NAME = "tollgraph.toml"
CONFIG_VARIABLE = "TOLLGRAPH_CONFIG"
MAX_BYTES = 1 << 20


def find_config(path: str | os.PathLike[str] | None = None) -> Path | None:
    """The named file, else the one that TOLLGRAPH_CONFIG names, else ./tollgraph.toml if it exists."""
    named = path or os.environ.get(CONFIG_VARIABLE)
    if named:
        return Path(named)
    return Path(FILE_NAME) if Path(FILE_NAME).exists() else None


def decode_text(data: bytes) -> str:
    """Text as editors and spreadsheets save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # an app with no config starts sooner without it

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TollgraphError(f"Cannot read {path}: {error.strerror}. Check the config's path.") from None
    if len(data) > MAX_BYTES:
        raise TollgraphError(f"{path} is over 1 MiB, the limit for a config. Is it the right file?")
    try:
        return tomllib.loads(decode_text(data).replace("\r\n", "\n").replace("\r", "\n"))
    except (ValueError, RecursionError) as error:
        raise TollgraphError(
            f"{path} is not valid TOML: {error}.\n"
            'Text needs straight quotes, and so do names with dots or spaces: [models."gpt-4.1"].'
        ) from None

"""Keeps the apps' files that could not be taken in whole, so that every later report says what it lacks."""

import re
from contextlib import suppress
from pathlib import Path

from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.store.store import Store

DAMAGED_FOLDER = "damaged"
# How many lines were left out, and the name that the file had in `incoming/`.
_NAME = re.compile(r"(\d+)-lost-.+")
_MAX_NAMED = 10


def set_aside_if_damaged(file: Path, store: Store, config: Config) -> None:
    """Call it once the file's sound lines are in the store."""
    from tollgraph.ingest.files.inputs import find_inputs
    from tollgraph.ingest.reading import Piece
    from tollgraph.store.imports.files import read_piece

    try:
        (source,) = find_inputs([file])
        _, notes = read_piece(Piece(source, growing=True), config)
    except TollgraphError:
        if file.exists():
            raise
        return  # Another reader was quicker.
    if notes.skipped:
        folder = store.folder.home / DAMAGED_FOLDER
        folder.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            file.replace(folder / f"{notes.skipped}-lost-{file.name}")


def damage_warnings(store: Store) -> list[str]:
    folder = store.folder.home / DAMAGED_FOLDER
    matches = [match for file in sorted(folder.glob("*")) if (match := _NAME.fullmatch(file.name))]
    warnings = [
        f"{folder / match[0]} has {match[1]} damaged {'line' if match[1] == '1' else 'lines'}, whose spans "
        "are not in these figures. Import a sound copy if you have one. Delete the file to end this warning."
        for match in matches[:_MAX_NAMED]
    ]
    if len(matches) > _MAX_NAMED:
        warnings.append(f"{folder} holds {len(matches):,} damaged files in all.")
    return warnings

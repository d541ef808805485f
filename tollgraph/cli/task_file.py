"""The file that `--save-tasks` adds to."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tollgraph.model.errors import TollgraphError


def _key(row: Any) -> str:
    return json.dumps(row.get("input", row), sort_keys=True)


class TaskFile:
    """Making one checks the file, so that a mistake shows before the app runs."""

    def __init__(self, name: str) -> None:
        self._path = Path(name).expanduser().absolute()
        self.name = name
        if self._path.suffix.lower() not in (".jsonl", ".ndjson"):
            raise TollgraphError(f"Tasks are saved as JSON Lines, and {name} is not. Name it tasks.jsonl.")
        if not (os.access(self._path.parent, os.W_OK | os.X_OK) and self._path.parent.is_dir()):
            raise TollgraphError(f"Cannot write {name}: its folder is missing or read-only. Choose another.")
        self._read()

    def _read(self) -> tuple[set[str], bool]:
        """The inputs that it has, and whether its last line lacks an end."""
        try:
            text = self._path.read_text(encoding="utf-8-sig") if self._path.exists() else ""
            known = {_key(json.loads(line)) for line in text.split("\n") if line.strip()}
        except (OSError, ValueError, AttributeError):
            raise TollgraphError(
                f"Cannot add tasks to {self.name}: it cannot be read as JSON Lines in UTF-8. Name a new file."
            ) from None
        return known, bool(text) and not text.endswith("\n")

    def add_from(self, folder: Path) -> int:
        """Add the inputs that it lacks, and say how many that is."""
        (known, is_unended), lines = self._read(), []
        for part in sorted(folder.iterdir()):
            for line in part.read_bytes().splitlines():
                with suppress(ValueError):  # a process was killed in the middle of it
                    if (key := _key(row := json.loads(line))) not in known:
                        known.add(key)
                        lines.append(json.dumps(row, ensure_ascii=False) + "\n")
        if lines:
            self._append("\n" * is_unended + "".join(lines))
        return len(lines)

    def start_with(self, rows: Sequence[dict[str, Any]]) -> None:
        if self._path.exists() and self._path.stat().st_size:
            raise TollgraphError(f"{self.name} already has tasks, and was left as it is. Name a new file.")
        self._append("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))

    def _append(self, text: str) -> None:
        """A new file is for its owner alone."""
        try:
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            raise TollgraphError(f"Cannot write {self.name}: {error.strerror}.") from None

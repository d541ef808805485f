"""Where a store's files live. Every write is whole or absent."""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import pyarrow as pa

# No write takes this long, so a draft of this age was left by a process that died.
STALE_DRAFT_S = 3_600


class Folder(Protocol):
    """Names are relative and use `/`. A missing file raises FileNotFoundError."""

    location: str
    home: Path  # on this machine, for unread span files and the profile cache

    def names(self, prefix: str) -> list[str]:
        """The names of the finished files directly in a subfolder, without the subfolder."""

    def write(self, name: str, data: bytes) -> None:
        """Return only when the file is durable."""

    def read(self, name: str) -> bytes:
        """All of a small file."""

    def open(self, name: str) -> "pa.NativeFile":
        """For reading parts of a file."""

    def local_path(self, name: str) -> Path:
        """A path on this machine that holds the file's bytes."""

    def drop_copy(self, name: str) -> bool:
        """Have the next read go to the file itself. Returns whether this machine had a copy."""

    def delete(self, name: str) -> None:
        """A file that is already gone is no error."""


class LocalFolder:
    def __init__(self, location: str) -> None:
        self.location = location
        self.home = Path(location).expanduser().absolute()

    def names(self, prefix: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self.home / prefix) if not name.startswith("."))
        except FileNotFoundError:
            return []

    def write(self, name: str, data: bytes) -> None:
        target = self.home / name
        created = [folder for folder in target.parents if not folder.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        for path in (target, *created):
            _sync_directory(path.parent)

    def read(self, name: str) -> bytes:
        return (self.home / name).read_bytes()

    def open(self, name: str) -> "pa.NativeFile":
        import pyarrow as pa

        return pa.OSFile(os.fspath(self.local_path(name)))

    def local_path(self, name: str) -> Path:
        path = self.home / name
        path.stat()
        return path

    def drop_copy(self, name: str) -> bool:
        return False

    def delete(self, name: str) -> None:
        (self.home / name).unlink(missing_ok=True)


def _sync_directory(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sweep_drafts(folder: Path, pattern: str = "." + "?" * 32 + ".tmp") -> None:
    for draft in folder.glob(pattern):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > STALE_DRAFT_S:
                draft.unlink()

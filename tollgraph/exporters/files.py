"""Appends spans to files in the store, where a report finds them with no import step."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan

from tollgraph.config.environment import setting
from tollgraph.exporters.encoding import encode_line
from tollgraph.model import conventions as names

MAX_UNREAD_VARIABLE = "TOLLGRAPH_MAX_UNREAD_MB"
_DEFAULT_MAX_UNREAD_MB = 1_024
_FILE_BYTES = 8 << 20


class SpanFiles:
    def __init__(self, store: Path) -> None:
        self.name = str(store)
        self._folder = store / names.INCOMING_FOLDER
        limit = setting(MAX_UNREAD_VARIABLE) or ""
        self._max_unread_bytes = (int(limit) if limit.isdecimal() else _DEFAULT_MAX_UNREAD_MB) << 20
        self.forked()

    def is_stalled(self) -> bool:
        return False

    def forked(self) -> None:
        self._file: Path | None = None
        self._opened_at = 0.0
        self._room = 0
        self._losses = self._folder / f"dropped-{os.urandom(8).hex()}{names.OPEN_SUFFIX}"

    def send(self, spans: Sequence[ReadableSpan]) -> None:
        line = encode_line(spans)
        if self._room <= 0 or time.time() - self._opened_at > names.SPAN_FILE_SECONDS:
            self.close()
        file = self._file or self._open()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with file.open("ab") as stream:
                stream.write(line)
        except OSError:
            self._file = None  # it may end in half a line, which readers forgive only at the end
            with suppress(OSError):
                # A full disk would gain an empty file with each batch, and each batch lists them all.
                if not file.stat().st_size:
                    file.unlink()
            raise
        self._room -= len(line)

    def _open(self) -> Path:
        unread = 0
        with suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    unread += entry.stat().st_size
        if unread >= self._max_unread_bytes:
            raise OSError(
                f"unread span files have reached {self._max_unread_bytes >> 20} MiB. "
                f"Run `tollgraph report` to take them in, or raise {MAX_UNREAD_VARIABLE}."
            )
        self._opened_at = time.time()
        self._room = min(_FILE_BYTES, self._max_unread_bytes - unread)
        self._file = self._folder / f"{int(self._opened_at)}-{os.urandom(8).hex()}{names.OPEN_SUFFIX}"
        return self._file

    def send_losses(self, note: ReadableSpan) -> None:
        """One small file, rewritten, so that the count gets through when the cap is reached."""
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._losses.with_suffix(".tmp")
        draft.write_bytes(encode_line([note]))
        draft.replace(self._losses)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.rename(file.with_suffix(names.SEALED_SUFFIX))

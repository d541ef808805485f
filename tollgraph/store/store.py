"""The store: a format version and a flat set of immutable span files.

Writers only add files of their own. A span may be in several files, and a trace in many; readers sort
that out, so no writer needs a lock.

Arrow and ingest are slow to import, and a report from the cache needs neither. So in this package, the
modules that such a report loads import them only in the functions that read or write spans.
"""

import copy
import io
import json
import os
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Self, TypeVar

from tollgraph.model.conventions import DEFAULT_STORE, STORE_VARIABLE
from tollgraph.model.errors import TollgraphError
from tollgraph.store.checksums import checksum
from tollgraph.store.folder import Folder, LocalFolder

if TYPE_CHECKING:
    import pyarrow as pa

    from tollgraph.ingest.model import Span

FORMAT_VERSION = 1
FORMAT_FILE = "format.json"
SPANS_FOLDER = "spans"
REVISION_FILE = "revision"
# The most spans in one file, and so in memory at once while profiling.
BUCKET_SPANS = 200_000

# The first and last second in which a span starts, the number of spans, an id, and the last prune before it.
_FILE_NAME = re.compile(r"(\d+)-(\d+)-(\d+)-[^\W_]+(?:_(\d+))?\.parquet")
# The id ends with the checksum of the file's bytes. The first release wrote none, and ignores it.
_CHECKSUM = re.compile(r"crc([0-9a-f]{8})(?:_\d+)?\.parquet$")
_PRUNE_NAME = re.compile(r"pruned-(\d+)-(\d+)")

T = TypeVar("T")


class _Damaged(Exception):
    """A file's bytes are not the ones that were written."""


class Prune(NamedTuple):
    """Removes the traces that lie wholly before its cutoff, from the files that were written before it."""

    number: int  # when it was made, in nanoseconds, and above every earlier one's
    cutoff_s: int

    @property
    def name(self) -> str:
        """The name says it all, because a full disk still takes an empty file."""
        return f"pruned-{self.number}-{self.cutoff_s}"


@dataclass(frozen=True, order=True)
class SpanFile:
    """Its name holds its period and size, so that planning a read opens no file."""

    first_s: int
    last_s: int
    spans: int
    name: str
    # Above 0 while a prune has yet to remove this file's traces from before that second.
    cutoff_s: int = field(default=0, compare=False)
    listed_after: int = field(default=0, compare=False)  # the number of the last prune

    @property
    def contents(self) -> tuple[int, int, int, int, str]:
        """Equal for files that give the same spans, such as two imports of an app's unfinished file."""
        written = _CHECKSUM.search(self.name)
        return self.first_s, self.last_s, self.spans, self.cutoff_s, written[1] if written else self.name


def _open_folder(location: str) -> Folder:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return LocalFolder(location)
    if scheme.lower() != "s3":
        raise TollgraphError(
            f"A store is a folder or s3://BUCKET/PREFIX, and {scheme}:// is neither.\n"
            "For other object storage, use s3:// and set AWS_ENDPOINT_URL to its S3 address."
        )
    from tollgraph.store.s3 import S3Folder

    return S3Folder(location)


class Store:
    def __init__(self, location: str | os.PathLike[str] | None = None, origin: "Store | None" = None) -> None:
        """Open a store, which need not exist yet. One that holds copies obeys the prunes of their `origin`."""
        self.location = os.fspath(location or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE)
        self.folder = _open_folder(self.location)
        self._origin = origin
        self._after: int | None = None
        self.check_format()

    def check_format(self) -> bool:
        """Whether the store has been written to. Raises TollgraphError if this version cannot use it."""
        try:
            version = int(json.loads(self.folder.local_path(FORMAT_FILE).read_bytes())["format"])
        except FileNotFoundError:
            return False
        except NotADirectoryError:
            raise TollgraphError(
                f"{self.location} is a file, and a store is a folder.\n"
                f"To read it as traces, run: tollgraph report {self.location}"
            ) from None
        except OSError as error:
            raise TollgraphError(
                f"Cannot open the store {self.location}: {error.strerror or error}."
            ) from None
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise TollgraphError(
                f"{self.location}/{FORMAT_FILE} is damaged. If this folder is a tollgraph store, "
                f'restore it to: {{"format": {FORMAT_VERSION}}}'
            ) from None
        if version > FORMAT_VERSION:
            raise TollgraphError(
                f"The store {self.location} has format {version}, and this tollgraph reads up to "
                f"{FORMAT_VERSION}. Upgrade tollgraph to open it."
            )
        return True

    def add(self, spans: "Sequence[Span] | pa.Table") -> SpanFile | None:
        """Write one file and return once it is durable. Raises OSError if it cannot."""
        import pyarrow as pa

        from tollgraph.store.schema import to_parquet, to_table

        table = spans if isinstance(spans, pa.Table) else to_table(spans)
        if not table.num_rows:
            return None
        at_top = self.folder.names("")
        if FORMAT_FILE not in at_top:
            self.folder.write(FORMAT_FILE, json.dumps({"format": FORMAT_VERSION}).encode())
        after = _last_number(_prunes(at_top)) if self._after is None else self._after
        starts = table["start_ns"].to_pylist()
        first_s, last_s = max(min(starts), 0) // 10**9, max(max(starts), 0) // 10**9
        data = to_parquet(table)
        unique = f"{uuid.uuid4().hex}crc{checksum(io.BytesIO(data))}"
        if after:
            unique += f"_{after}"
        name = f"{SPANS_FOLDER}/{first_s}-{last_s}-{table.num_rows}-{unique}.parquet"
        self.folder.write(name, data)
        return SpanFile(first_s, last_s, table.num_rows, name)

    def after(self, prune_number: int) -> Self:
        """This store, for adding spans that it has held since that prune: later ones still apply to them."""
        other = copy.copy(self)
        other._after = prune_number
        return other

    def remove(self, files: Sequence[SpanFile]) -> None:
        """Call it once whatever is to stay of them has been added again."""
        self.folder.write(REVISION_FILE, uuid.uuid4().hex.encode())
        for file in files:
            self.folder.delete(file.name)

    def prunes(self) -> list[Prune]:
        return self._origin.prunes() if self._origin else _prunes(self.folder.names(""))

    def files(self) -> list[SpanFile]:
        """Every span file, oldest first."""
        # A listing can miss both a file and its replacement, but only if the revision changes meanwhile.
        while True:
            revision = self._revision()
            names = self.folder.names(SPANS_FOLDER)
            prunes = self.prunes()
            if revision == self._revision():
                return sorted(_file(match, prunes) for match in map(_FILE_NAME.fullmatch, names) if match)

    def _revision(self) -> bytes:
        try:
            return self.folder.read(REVISION_FILE)
        except FileNotFoundError:
            return b""

    def path(self, file: SpanFile) -> Path:
        """Where this machine has the file, once it is checked for damage."""

        def checked_path() -> Path:
            path = self.folder.local_path(file.name)
            with path.open("rb") as source:
                _check_bytes(file, source)
            return path

        return self._undamaged(file, checked_path)

    def check(self, file: SpanFile) -> None:
        """Raise TollgraphError if the file is damaged. It needs no room on disk."""

        def check_in_place() -> None:
            with self.folder.open(file.name) as source:
                _check_bytes(file, source)

        self._undamaged(file, check_in_place)

    def read(self, file: SpanFile, columns: Sequence[str] | None = None) -> "pa.Table":
        """Every column by default, even those that this version does not know."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        def checked_table() -> pa.Table:
            with self.folder.open(file.name) as source:
                if columns is not None:
                    return _some_columns(file, source, columns)
                data = source.read()
            _check_bytes(file, io.BytesIO(data))
            return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)

        return self._undamaged(file, checked_table, OSError, pa.ArrowException, UnicodeError)

    def _undamaged(self, file: SpanFile, read: Callable[[], T], *failures: type[Exception]) -> T:
        """A damaged copy of a remote file is fetched again. Any other damage is an error."""
        signs: tuple[type[Exception], ...] = (_Damaged, *failures)
        try:
            try:
                return read()
            except signs:
                if not self.folder.drop_copy(file.name):
                    raise
            return read()
        except signs as error:
            cause = getattr(error, "strerror", None) or str(error).strip()
            raise TollgraphError(
                f"Cannot read {self.location}/{file.name}: {cause}\n"
                "If it is damaged, restore it from a backup, or move it out of the store "
                f"to go on without its {file.spans:,} spans."
            ) from None


def _check_bytes(file: SpanFile, source: BinaryIO) -> None:
    if (written := _CHECKSUM.search(file.name)) and checksum(source) != written[1]:
        raise _Damaged("it is damaged. Its bytes no longer match the checksum in its name.")


def _some_columns(file: SpanFile, source: "pa.NativeFile", columns: Sequence[str]) -> "pa.Table":
    """Only their pages are fetched, so the pages' own checksums stand in for the file's."""
    import pyarrow.parquet as pq

    from tollgraph.store.schema import SCHEMA

    table = pq.ParquetFile(source, page_checksum_verification=True).read(columns, use_threads=False)
    if table.num_rows != file.spans or set(table.schema) != {SCHEMA.field(name) for name in columns}:
        raise _Damaged("it is damaged. It does not hold the spans that its name counts.")
    table.validate(full=True)
    return table


def _prunes(names: Sequence[str]) -> list[Prune]:
    return sorted(Prune(int(m[1]), int(m[2])) for m in map(_PRUNE_NAME.fullmatch, names) if m)


def _last_number(prunes: Sequence[Prune]) -> int:
    return prunes[-1].number if prunes else 0


def _file(match: re.Match[str], prunes: Sequence[Prune]) -> SpanFile:
    first_s, last_s, spans, after = (int(part or 0) for part in match.groups())
    cutoff_s = max((p.cutoff_s for p in prunes if p.number > after and p.cutoff_s > first_s), default=0)
    return SpanFile(first_s, last_s, spans, f"{SPANS_FOLDER}/{match[0]}", cutoff_s, _last_number(prunes))

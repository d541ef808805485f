"""Runs the two units of work, reading a piece of a file and profiling a bucket, on Dask distributed.

Workers share no disk with this process. They read an S3 store themselves, and are sent everything else.
They write nothing that lasts, so Dask may run a task twice, or again after its worker died.
"""

import functools
import hashlib
import importlib.metadata
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from tollgraph.config.schema import Config
from tollgraph.ingest.files.inputs import cannot_read
from tollgraph.ingest.files.streams import zstd
from tollgraph.ingest.reading import PIECE_BYTES, Piece
from tollgraph.model.errors import TollgraphError, import_extra
from tollgraph.profiles.buckets import Bucket
from tollgraph.profiles.build.pipeline import rules
from tollgraph.profiles.cache import Fill, build_one
from tollgraph.store.folder import LocalFolder
from tollgraph.store.store import SpanFile, Store

CONNECT_S = 10
# Long enough for an autoscaler to start a worker, or to replace the last one.
NO_WORKERS_S = 120
_SAME_VERSIONS = "Install the same versions of tollgraph, duckdb and genai-prices on every machine."


class Cluster:
    """An executor for `import_paths`, and a builder for the cache."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._dask = import_extra("distributed", "cluster")

    def __enter__(self) -> Self:
        try:
            self._client = self._dask.Client(self._address, timeout=CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise TollgraphError(
                f"Cannot reach a Dask scheduler at {self._address}: {error}\n"
                "Give --cluster the address that `dask scheduler` prints, such as tcp://HOST:8786."
            ) from None
        try:
            ours = importlib.metadata.version("tollgraph")
            with self._explained():
                theirs = self._client.run(importlib.metadata.version, "tollgraph", on_error="return")
            if odd := [worker for worker, version in theirs.items() if _is_other(version, ours)]:
                raise TollgraphError(f"The Dask worker {odd[0]} lacks tollgraph {ours}. {_SAME_VERSIONS}")
        except BaseException:
            self._client.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        """The first argument is a piece of a file, whose bytes go along."""
        piece, *others = arguments
        if (excerpt := _excerpt(piece)) is None:
            return SimpleNamespace(result=functools.partial(function, *arguments))
        return SimpleNamespace(result=self._start(_read_there, function, piece, excerpt, others))

    def build(self, buckets: Sequence[Bucket], config: Config) -> Iterator[Fill]:
        # Enough to keep every worker busy, and no more, since results wait in the workers' memory.
        with self._explained():
            window = 2 * sum(self._client.nthreads().values()) + 2
        started: deque[Callable[[], dict[str, bytes]]] = deque()
        for bucket in buckets:
            started.append(self._start(_build_there, _Parcel.of(bucket), config, _digest(config)))
            if len(started) >= window:
                yield functools.partial(_unpack, started.popleft()())
        while started:
            yield functools.partial(_unpack, started.popleft()())

    def _start(self, function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Returns a function that waits for the result."""
        # As one callable, because Dask would look through the arguments for tasks of its own.
        task = _Task(function, arguments)
        with self._explained(), warnings.catch_warnings():
            # Dask advises scattering large inputs, but those are lost with the worker that holds them.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self._client.submit(task, pure=False)
        return functools.partial(self._result, future)

    def _result(self, future: Any) -> Any:
        seen_at = time.monotonic()
        with self._explained():
            while True:
                try:
                    return future.result(timeout=min(5, NO_WORKERS_S))
                except TimeoutError:
                    if future.status == "error":
                        raise
                if self._client.nthreads():
                    seen_at = time.monotonic()
                elif time.monotonic() - seen_at >= NO_WORKERS_S:
                    raise TollgraphError(
                        f"The Dask scheduler at {self._address} has had no worker for {NO_WORKERS_S} s.\n"
                        f"Start one with: dask worker {self._address}"
                    )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TollgraphError:
            raise
        except Exception as error:
            raise TollgraphError(
                f"The Dask cluster at {self._address} failed: {type(error).__name__}: {error}\n"
                "See its logs. The scheduler and the workers need tollgraph, and the workers need the AWS "
                "variables for an S3 store. Running the command again is safe."
            ) from error


def build_on_cluster(address: str, buckets: Sequence[Bucket], config: Config) -> Iterator[Fill]:
    with Cluster(address) as cluster:
        yield from cluster.build(buckets, config)


def _is_other(version: object, ours: str) -> bool:
    """A worker that has just died gives a connection error, and Dask will do without it."""
    return version != ours and not isinstance(version, OSError)


@dataclass(eq=False, repr=False)
class _Task:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    @property
    def __name__(self) -> str:
        return f"tollgraph{self.function.__name__}"

    def __call__(self) -> Any:
        with tempfile.TemporaryDirectory(prefix="tollgraph-") as scratch:
            return self.function(Path(scratch), *self.arguments)


def _excerpt(piece: Piece) -> tuple[int, bytes] | None:
    """Where the bytes that a piece needs begin, and those bytes. None if its last line is too long to send."""
    start, end = piece.range or (0, piece.size or 0)
    start = max(start - 1, 0)  # The byte before says whether a line starts here.
    try:
        with piece.input.open() as file:
            file.seek(start)
            data, rest_of_line = file.read(end - start), file.readline(PIECE_BYTES)
    except OSError as error:
        raise cannot_read(piece.input.name, error) from error
    return None if len(rest_of_line) == PIECE_BYTES else (start, zstd.compress(data + rest_of_line, 1))


def _read_there(
    scratch: Path, function: Callable[..., Any], piece: Piece, excerpt: tuple[int, bytes], others: list[Any]
) -> Any:
    path = scratch / "piece"
    with path.open("wb") as file:
        file.seek(excerpt[0])  # The hole takes no room.
        file.write(zstd.decompress(excerpt[1]))
    return function(replace(piece, input=replace(piece.input, path=str(path))), *others)


@dataclass(frozen=True)
class _Parcel:
    """A bucket, with the bytes of those of its files that only this machine has."""

    bucket: Bucket
    contents: dict[SpanFile, bytes]

    @classmethod
    def of(cls, bucket: Bucket) -> Self:
        local = [(store, file) for store, file in bucket.files if isinstance(store.folder, LocalFolder)]
        return cls(bucket, {file: store.path(file).read_bytes() for store, file in local})

    def open(self, here: Store) -> Bucket:
        for file, data in self.contents.items():
            here.folder.write(file.name, data)
        slices = (
            replace(
                part,
                files=tuple((here if file in self.contents else store, file) for store, file in part.files),
            )
            for part in self.bucket.slices
        )
        return replace(self.bucket, slices=tuple(slices))


def _digest(config: Config) -> str:
    return hashlib.sha256(rules(config).encode()).hexdigest()


def _build_there(scratch: Path, parcel: _Parcel, config: Config, digest: str) -> dict[str, bytes]:
    if _digest(config) != digest:
        raise TollgraphError(f"A Dask worker has other prices or rules than this machine. {_SAME_VERSIONS}")
    results = scratch / "results"
    results.mkdir()
    build_one(parcel.open(Store(scratch / "store")), config, results)
    return {file.name: file.read_bytes() for file in results.iterdir()}


def _unpack(results: dict[str, bytes], folder: Path) -> None:
    for name, data in results.items():
        (folder / Path(name).name).write_bytes(data)

"""A store's files in S3-compatible storage, with a bounded copy on this machine for DuckDB to read."""

import errno
import functools
import hashlib
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from tollgraph.model.errors import TollgraphError
from tollgraph.store.folder import LocalFolder

CACHE_VARIABLE = "TOLLGRAPH_CACHE_MB"
_DEFAULT_CACHE_MB = 10_240
# A copy that was asked for this recently may be open in a query.
_IN_USE_S = 300
_CREDENTIALS = (
    "access was refused. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and its rights"
)
_REGION = "the bucket is in another region. Set AWS_REGION to it"
_NO_BUCKET = "{endpoint} has no bucket named {bucket}. Check the name, or create the bucket"
# What Arrow's messages say → what to tell the user.
_CAUSES = {
    "configured region": _REGION,
    "HTTP status 301": _REGION,
    "NO_SUCH_BUCKET": _NO_BUCKET,
    "NETWORK_CONNECTION": "{endpoint} does not answer. Check AWS_ENDPOINT_URL, with its http:// or https://",
    "ACCESS_DENIED": _CREDENTIALS,
    "ACCESS_KEY": _CREDENTIALS,
    "SIGNATURE": _CREDENTIALS,
    "ExpiredToken": _CREDENTIALS,
}


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@functools.lru_cache(maxsize=4)
def _connect(endpoint: str | None, region: str | None, _identity: tuple[str | None, ...]) -> Any:
    """Arrow finds the credentials itself, as the AWS tools do."""
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region or ("us-east-1" if endpoint else None),
        connect_timeout=5,
        request_timeout=60,
        allow_delayed_open=True,  # one request for a small file
    )


class S3Folder:
    def __init__(self, location: str) -> None:
        self.location = location
        self._root = "/".join(filter(None, location.partition("://")[2].split("/")))
        self._bucket = self._root.partition("/")[0]
        if not self._bucket or "@" in self._bucket or ":" in self._bucket or "?" in self._root:
            raise TollgraphError(
                "Name an S3 store as s3://BUCKET/PREFIX. The server goes in AWS_ENDPOINT_URL, and the "
                "credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        endpoint = _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        self._endpoint = endpoint and endpoint.rstrip("/")
        identity = tuple(map(os.environ.get, ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE")))
        self._s3 = _connect(self._endpoint, _variable("AWS_REGION", "AWS_DEFAULT_REGION"), identity)
        key = hashlib.sha256(f"{self._endpoint} {self._root}".encode(errors="replace")).hexdigest()[:16]
        self.home = Path(_variable("XDG_CACHE_HOME") or "~/.cache", "tollgraph", key).expanduser().absolute()
        self._copies = LocalFolder(str(self.home))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine uses its own credentials and its own disk."""
        return S3Folder, (self.location,)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except (OSError, pa.ArrowException) as error:
            known = next((cause for sign, cause in _CAUSES.items() if sign in str(error)), None)
            cause = known and known.format(endpoint=self._endpoint or "AWS", bucket=self._bucket)
            raise OSError(errno.EIO, cause or f"{self._endpoint or 'AWS'} answered: {error}") from error

    def _list(self, prefix: str) -> list[Any]:
        """An error in a listing has a body that names its cause. One in a look at a single file has none."""
        with self._explained():
            try:
                return list(self._s3.get_file_info(fs.FileSelector(f"{self._root}/{prefix}".rstrip("/"))))
            except FileNotFoundError:
                return []

    def names(self, prefix: str) -> list[str]:
        copied = set(self._copies.names(prefix))  # first, or the copy of a brand-new file would look stale
        found = {info.base_name for info in self._list(prefix) if info.is_file}
        for name in copied - found:  # compacted or pruned since it was copied
            if name.endswith(".parquet"):
                self._copies.delete(f"{prefix}/{name}")
        return sorted(name for name in found if not name.startswith("."))

    def write(self, name: str, data: bytes) -> None:
        def upload() -> None:
            with self._explained(), self._s3.open_output_stream(f"{self._root}/{name}", None) as stream:
                stream.write(data)

        # Closing a stream publishes it, so Ctrl-C must not come between opening and writing.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(upload).result()

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return bytes(file.read())

    def open(self, name: str) -> pa.NativeFile:
        if name.endswith(".parquet"):  # the files that never change
            with suppress(FileNotFoundError):
                return self._copies.open(name)
        with self._explained():
            return self._s3.open_input_file(f"{self._root}/{name}")

    def local_path(self, name: str) -> Path:
        path = self.home / name
        if name.endswith(".parquet"):
            with suppress(FileNotFoundError):
                os.utime(path)
                return path
        try:
            file = self.open(name)
        except FileNotFoundError:
            self._list("")  # Raises if it is the bucket that is missing.
            raise
        with self._explained(), file:
            data = file.read()
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._make_room(path.parent, len(data))
            self._copies.write(name, data)
        except OSError as error:
            cause = f"cannot keep a copy in {self.home} ({error.strerror}). Set XDG_CACHE_HOME to a folder with room"
            raise OSError(errno.EIO, cause) from error
        return path

    def _make_room(self, folder: Path, size: int) -> None:
        limit = os.environ.get(CACHE_VARIABLE, "")
        excess = size - ((int(limit) if limit.isdecimal() else _DEFAULT_CACHE_MB) << 20)
        copies = []
        for path in folder.glob("*.parquet"):
            with suppress(FileNotFoundError):
                status = path.stat()
                copies.append((status.st_mtime, status.st_size, path))
                excess += status.st_size
        for used_at, freed, path in sorted(copies):
            if excess <= 0 or time.time() - used_at < _IN_USE_S:
                break
            path.unlink(missing_ok=True)
            excess -= freed

    def drop_copy(self, name: str) -> bool:
        had_copy = (self.home / name).exists()
        self._copies.delete(name)
        return had_copy

    def delete(self, name: str) -> None:
        self._copies.delete(name)
        with suppress(FileNotFoundError), self._explained():
            self._s3.delete_file(f"{self._root}/{name}")

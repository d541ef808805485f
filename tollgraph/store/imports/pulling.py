"""Importing a period from another tool's server, in a way that can be resumed."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from pydantic import BaseModel

from tollgraph.config.schema import Config
from tollgraph.ingest.apis.source import Position, TraceServer
from tollgraph.ingest.formats import records
from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError
from tollgraph.store.imports.batching import Batcher, to_tables
from tollgraph.store.imports.summary import ImportSummary, Tally
from tollgraph.store.store import Store

Saved = TypeVar("Saved", bound=BaseModel)

PULLS_FOLDER = "pulls"
CHECKPOINT_S = 10
# A span is sent when it ends, and a server takes a while to list it.
LATE = timedelta(hours=1)


class _Checkpoint(BaseModel):
    """Everything before `position` is in the store. The period is fixed, since `7d` and "now" move."""

    since: str | None
    until: str
    position: Position = {}
    begun: datetime | None = None

    def unsettled(self) -> "_Unsettled | None":
        until = datetime.fromisoformat(self.until)
        since = (self.begun or until) - LATE
        since = max(since, datetime.fromisoformat(self.since)) if self.since else since
        return _Unsettled(since=since, until=until) if since < until else None


class _Unsettled(BaseModel):
    """The end of the latest pull, in which more spans may have arrived since."""

    since: datetime
    until: datetime


def pull(
    source: TraceServer,
    store: Store,
    config: Config,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    period_name: str | None = None,
    strict: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
) -> ImportSummary:
    """A pull that stopped goes on when run again with the same `period_name`, or else the same times."""
    identity = f"{source.url} {source.account} {period_name or (since, until)}"
    name, latest_name = _file_name(identity), _file_name(f"{source.url} {source.account}")
    notes, tally = Notes(source.url, unit="page", recognised=True), Tally(strict=strict)
    checkpoint, latest = _load(store, name, _Checkpoint), _load(store, latest_name, _Unsettled)
    now = datetime.now(UTC)
    if checkpoint:
        notes.remark(f"went on with an earlier import that had stopped, of spans up to {checkpoint.until}")
    else:
        if since and latest and latest.since < since <= latest.until + LATE:
            since = latest.since
            notes.remark(f"began at {_iso(since)}, for spans that arrived after the last pull")
        checkpoint = _Checkpoint(since=_iso(since) if since else None, until=_iso(until or now), begun=now)

    with Batcher(store, hold=strict) as batcher:

        def save() -> None:
            if checkpoint.position and not strict:
                batcher.flush()
                with batcher.writing():
                    store.folder.write(name, checkpoint.model_dump_json().encode())

        saved_at = time.monotonic()
        try:
            for page, position in source.pages(checkpoint.since, checkpoint.until, checkpoint.position):
                notes.line += 1
                for table in to_tables(records.read(page, notes), config, notes):
                    batcher.add(table)
                tally.check(notes)
                checkpoint.position = position
                if time.monotonic() - saved_at >= CHECKPOINT_S:
                    save()
                    saved_at = time.monotonic()
                if progress:
                    progress(notes.spans, None)
        except KeyboardInterrupt:
            save()
            raise
        except TollgraphError as error:
            if strict or not checkpoint.position:
                raise
            save()
            raise TollgraphError(
                f"{error}\nStored {notes.spans:,} spans so far. Run the same command to go on from there."
            ) from error
        batcher.flush()
    with suppress(OSError):
        store.folder.delete(name)
    with suppress(OSError):
        if unsettled := checkpoint.unsettled():
            store.folder.write(latest_name, unsettled.model_dump_json().encode())
    notes.formats.clear()  # A pull that gives exactly 1,000 spans was not cut off.
    tally.add(notes)
    return tally.summary().model_copy(update={"files": 0})


def _iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _file_name(identity: str) -> str:
    return f"{PULLS_FOLDER}/{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:32]}.json"


def _load(store: Store, name: str, kind: type[Saved]) -> Saved | None:
    try:
        return kind.model_validate_json(store.folder.local_path(name).read_bytes())
    except (OSError, ValueError):
        return None  # Starting over only reads some pages twice.

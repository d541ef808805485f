"""What `try` and `optimize` concluded, kept in the store for the page.

The runs alone cannot tell: they have neither the margin, nor which tasks were held out.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.page.contents import Experiments
from tollgraph.analysis.results import Number, Versioned
from tollgraph.experiments.designs import digest
from tollgraph.experiments.optimized import Optimized
from tollgraph.experiments.verdict import Verdict
from tollgraph.model.changes import Changes
from tollgraph.model.conventions import EXPERIMENTS_FOLDER
from tollgraph.profiles.profile import Profile
from tollgraph.store.folder import LocalFolder

MOST_SHOWN = 5


class Tried(Verdict):
    """The part of a trial that is kept. The rest can quote an error, and so a prompt."""

    changes: Changes
    is_other_code: bool
    changed_variant: str
    planned_tasks: int
    stopped: Literal["finished", "spending cap"]
    forecast_cost_ratio: Number | None
    forecast_is_bound: bool
    promised_saving: Number | None
    shared_cache: bool
    judge_model: str | None
    error_runs: int
    unapplied_runs: int


class Record(Versioned):
    ended: datetime
    today_variant: str
    result: Tried | Optimized


def keep(store: Path, today_variant: str, result: Verdict) -> None:
    """A rerun replaces its record. A full disk must not cost the caller a result that was paid for."""
    kept: Tried | Optimized
    if isinstance(result, Optimized):
        kept = result.model_copy(update={"skipped": []})  # These can quote the provider.
        name = f"optimize-{digest(today_variant, result.variant)}"
    else:
        kept = Tried(**dict(result))
        name = f"try-{digest(today_variant, kept.changed_variant)}"
    record = Record(ended=datetime.now(UTC), today_variant=today_variant, result=kept)
    with suppress(OSError):
        LocalFolder(str(store)).write(f"{EXPERIMENTS_FOLDER}/{name}.json", record.model_dump_json().encode())


def recorded(profile: Profile) -> Experiments:
    """Those whose runs of today's design are in view, so that filters and pruning apply to them."""
    in_view = {row["variant"] for row in profile.rows("SELECT DISTINCT variant FROM requests")}
    records, unread = [], 0
    for folder in (store.folder for store in profile.stores):
        for name in folder.names(EXPERIMENTS_FOLDER):
            try:
                records.append(
                    Record.model_validate_json(folder.local_path(f"{EXPERIMENTS_FOLDER}/{name}").read_bytes())
                )
            except (OSError, ValidationError):
                unread += 1
    records = [record for record in records if record.today_variant in in_view]
    records.sort(key=lambda record: record.ended, reverse=True)
    files = f"{counted(unread, 'file')} in the store's {EXPERIMENTS_FOLDER} folder"
    lost = f"{files} cannot be read, so a result may be missing."
    return Experiments(
        latest=records[:MOST_SHOWN], earlier=len(records[MOST_SHOWN:]), warnings=[lost] if unread else []
    )

"""The two sides of a diff, from how the user named them."""

import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from tollgraph.analysis.bill.report import period_of
from tollgraph.analysis.history.diff import Diff, diff
from tollgraph.analysis.history.snapshot import Snapshot, read_snapshot, take_snapshot
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.filters import parse_moment
from tollgraph.profiles.profile import Profile

_WEEK = timedelta(days=7)
_LABELS = ("release", "variant")


def _is_file(name: str) -> bool:
    return os.path.exists(name) or name.lower().endswith(".json")


def _named(name: str, profile: Callable[[], Profile]) -> tuple[Snapshot, str | None]:
    if _is_file(name):
        return read_snapshot(name), name
    since, dots, until = name.partition("..")
    if dots and not until.startswith("/"):
        period = {"since": parse_moment(since or None), "until": parse_moment(until or None)}
        if period["since"] and period["until"] and period["since"] >= period["until"]:
            raise TollgraphError(
                f"The period {name} does not end after it starts. Write the earlier time first."
            )
        return take_snapshot(profile().narrowed(**{end: at for end, at in period.items() if at})), None
    profile().require_requests()
    seen = {
        label: [
            r[label]
            for r in profile().rows(f"SELECT DISTINCT {label} FROM all_requests WHERE {label} IS NOT NULL")
        ]
        for label in _LABELS
    }
    for label in _LABELS:
        if name in seen[label]:
            return take_snapshot(profile().narrowed(**{label: name})), f"{label} {name}"
    raise TollgraphError(
        f"{name} is no snapshot file, release or variant.{did_you_mean(name, [*seen['release'], *seen['variant']])}\n"
        "A period is written FROM..TO, as in 2026-06-01..2026-06-08 or 14d..7d."
    )


def diff_named(profile: Callable[[], Profile], old: str, new: str | None) -> Diff:
    """Each side is a snapshot file, a period, a release or a variant. With no `new`, it is all the traces."""
    before, old_label = _named(old, profile)
    after, new_label = _named(new, profile) if new else (take_snapshot(profile()), None)
    if not (new and _is_file(old) and _is_file(new)) and (only := profile().filters.request_class):
        for side, label in ((before, old_label), (after, new_label)):
            if len(side.classes) > 1:
                raise TollgraphError(
                    f"--class does not narrow a snapshot, and {label} has {len(side.classes)} classes.\n"
                    f"Leave it out, or take the snapshot with --class {only} too."
                )
    return diff(before, after, old_label, new_label)


def diff_periods(profile: Profile, since: datetime | None) -> Diff:
    """From `since` on, against as long before it. With none, the last week of traces, or their second half."""
    profile.require_requests()
    until = profile.filters.until or datetime.now(UTC)
    if since is None and (period := period_of(profile)):
        until = period.last + timedelta(seconds=1)
        since = until - min(_WEEK, (until - period.first) / 2)
    assert since is not None
    sides = [
        profile.narrowed(since=start, until=end)
        for start, end in ((since - (until - since), since), (since, until))
    ]
    for side in sides:
        if not side.value("SELECT count(*) FROM requests"):
            raise TollgraphError(
                f"No request started from {side.filters.since:%Y-%m-%d %H:%M} to {side.filters.until:%Y-%m-%d %H:%M} "
                "UTC, so there is nothing to compare.\nName the two sides: tollgraph diff OLD NEW"
            )
    return diff(take_snapshot(sides[0]), take_snapshot(sides[1]))

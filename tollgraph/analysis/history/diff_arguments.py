"""The two sides of a diff, from how the user named them."""

import os
from datetime import UTC, datetime, timedelta

from tollgraph.analysis.baseline.compare import compare
from tollgraph.analysis.history.diff import Diff, diff
from tollgraph.analysis.history.like_for_like import LikeForLike
from tollgraph.analysis.history.snapshot import Snapshot, read_snapshot, take_snapshot
from tollgraph.analysis.results import period_of
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.filters import parse_moment
from tollgraph.profiles.profile import Profile

_WEEK = timedelta(days=7)


def is_snapshot_file(name: str) -> bool:
    return os.path.exists(name) or name.lower().endswith(".json")


def _side_named(name: str, profile: Profile) -> tuple[Snapshot, str | None]:
    """The bill, and its label unless it is a period."""
    if is_snapshot_file(name):
        return read_snapshot(name), name
    since, dots, until = name.partition("..")
    if dots and not until.startswith("/"):
        period = {"since": parse_moment(since or None), "until": parse_moment(until or None)}
        if period["since"] and period["until"] and period["since"] >= period["until"]:
            raise TollgraphError(
                f"The period {name} does not end after it starts. Write the earlier time first."
            )
        return take_snapshot(profile.narrowed(**{end: at for end, at in period.items() if at})), None
    profile.require_requests()
    seen: list[str] = []
    for label in ("release", "variant"):
        seen += (
            profile.value(f"SELECT list(DISTINCT {label}) FILTER ({label} IS NOT NULL) FROM all_requests")
            or []
        )
        if name in seen:
            return take_snapshot(profile.narrowed(**{label: name})), f"{label} {name}"
    raise TollgraphError(
        f"{name} is no snapshot file, release or variant.{did_you_mean(name, sorted(seen))}\n"
        "A period is written FROM..TO, as in 2026-06-01..2026-06-08 or 14d..7d."
    )


def diff_named(profile: Profile, old: str, new: str | None) -> Diff:
    """Each side is a snapshot file, a period, a release or a variant. With no `new`, it is all the traces."""
    before, old_label = _side_named(old, profile)
    after, new_label = _side_named(new, profile) if new else (take_snapshot(profile), None)
    if not (new and is_snapshot_file(old) and is_snapshot_file(new)) and (
        only := profile.filters.request_class
    ):
        for side, label in ((before, old_label), (after, new_label)):
            if len(side.classes) > 1:
                raise TollgraphError(
                    f"--class does not narrow a snapshot, and {label} has {len(side.classes)} classes.\n"
                    f"Leave it out, or take the snapshot with --class {only} too."
                )
    compared = None
    if new and old != new and (old_label, new_label) == (f"variant {old}", f"variant {new}"):
        # Asked of `compare` itself, so that the two commands cannot disagree.
        compared = LikeForLike.of_variant(compare(profile.narrowed(variant=None), old, [new]).variants[0])
    return diff(before, after, old_label, new_label, compared)


def diff_periods(profile: Profile) -> Diff:
    """The profile's period against as long before it. By default, the last week or the second half."""
    profile.require_requests()
    since, until = profile.filters.since, profile.filters.until or datetime.now(UTC)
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

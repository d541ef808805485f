"""What a page is drawn from, to tell whether one that was drawn earlier still holds."""

import time

from tollgraph.profiles.profile import Profile

_DAY_S = 86_400


def sources(profile: Profile) -> object:
    """A period such as "the last 7 days" moves all the time, but matters only once it gains or loses a request."""
    files = sorted(file.contents for _, file in profile.files)
    requests = profile.row("SELECT count(*), min(start_ns), max(start_ns) FROM all_requests")
    # Spans are counted by day, and today's date decides which times are strays.
    days = [moment_s // _DAY_S for moment_s in (*profile.filters.period_s, time.time())]
    return files, requests, days, profile.warnings

"""What was billed other than tokens."""

from tollgraph.analysis.results import Number, Result
from tollgraph.profiles.profile import Profile


class Fee(Result):
    name: str  # a unit of model/units.py
    quantity: int
    cost_usd: Number


def fees(profile: Profile) -> list[Fee]:
    rows = profile.rows("""
        FROM (SELECT name, sum(quantity) AS quantity, sum(cost_usd) AS cost_usd FROM fee_sums GROUP BY name)
        ORDER BY cost_usd DESC, name
    """)
    return [Fee(**row) for row in rows]

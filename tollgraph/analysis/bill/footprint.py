"""Energy and CO₂e by cause, from the user's factors. Core is the workload; the rest is orchestration."""

from tollgraph.analysis.results import Causes, Number, Result
from tollgraph.model.causes import CAUSES
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile


class Footprint(Result):
    energy_wh: Number | None
    co2e_g: Number | None
    causes_wh: Causes
    causes_co2e_g: Causes
    uncounted_calls: int  # with no usage, or in a tier that has no factors


def footprint(profile: Profile) -> Footprint | None:
    if (factors := profile.config.footprint) is None:
        return None
    rows = [[tier, str(energy.input_wh), str(energy.output_wh)] for tier, energy in factors.tiers.items()]
    with profile.question() as question:
        question.add_table("energy", ["tier", "input_wh", "output_wh"], rows)
        question.run(sql("analysis/bill/footprint"))
        total_wh, uncounted = question.tuples(
            "SELECT sum(wh), coalesce(sum(calls) FILTER (wh IS NULL), 0) FROM call_energy"
        )[0]
        by_cause = dict(question.tuples("FROM cause_energy"))

    def scaled(wh: float | None, factor: float) -> float | None:
        return None if total_wh is None else float(f"{(wh or 0) * factor:.11g}")

    grams_per_wh = factors.grid_g_per_kwh / 1_000
    return Footprint(
        energy_wh=total_wh,
        co2e_g=scaled(total_wh, grams_per_wh),
        causes_wh=Causes({cause: scaled(by_cause.get(cause), 1) for cause in CAUSES}),
        causes_co2e_g=Causes({cause: scaled(by_cause.get(cause), grams_per_wh) for cause in CAUSES}),
        uncounted_calls=uncounted,
    )

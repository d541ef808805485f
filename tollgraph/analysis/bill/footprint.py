"""Energy and CO₂e by cause, from the user's factors. Core is the workload; the rest is orchestration."""

from tollgraph.analysis.results import Causes, Number, Result
from tollgraph.profiles.engine import CAUSES, sql, text_table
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
    text_table(profile.connection, "energy", ["tier", "input_wh", "output_wh"], rows)
    row = profile.row(sql("analysis/bill/footprint"))

    def scaled(name: str, factor: float) -> float | None:
        return None if row["total"] is None else float(f"{(row[name] or 0) * factor:.11g}")

    grams_per_wh = factors.grid_g_per_kwh / 1_000
    return Footprint(
        energy_wh=row["total"],
        co2e_g=scaled("total", grams_per_wh),
        causes_wh=Causes(**{cause: scaled(cause, 1) for cause in CAUSES}),
        causes_co2e_g=Causes(**{cause: scaled(cause, grams_per_wh) for cause in CAUSES}),
        uncounted_calls=row["uncounted_calls"],
    )

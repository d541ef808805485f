"""The figures that a user may give `breakeven`, and their ranges."""

from dataclasses import asdict, dataclass

from tollgraph.model.errors import TollgraphError

_LARGEST = 1e6
# Name → its least and greatest value, and what it is.
RANGES = {
    "alpha": (1 / _LARGEST, _LARGEST, "output tokens ÷ the single call's"),
    "f": (0, 1, "the share of output on cheaper models"),
    "r": (0, _LARGEST, "those models' output price ÷ the single call's"),
    "rho": (0, 1, "input's share of the single call's cost"),
    "alpha_in": (0, _LARGEST, "input tokens ÷ the single call's"),
    "f_in": (0, 1, "the share of input on cheaper models"),
    "r_in": (0, _LARGEST, "those models' input price ÷ the single call's"),
    "w": (0, _LARGEST, "those models' time per output token ÷ the single call's"),
    "theta": (-_LARGEST, _LARGEST, "fixed overhead ÷ the single call's time"),
    "q": (0, 1, "the share of cheap work that is misrouted"),
    "kappa": (0, _LARGEST, "what misrouted work costs, in strong calls"),
}
_INPUT = ("rho", "alpha_in", "f_in", "r_in")
# From numbers alone, each of these means nothing without the other.
_NEEDS = {"rho": "alpha_in", "alpha_in": "rho", "f_in": "rho", "r_in": "rho", "theta": "w", "kappa": "q"}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def check_range(name: str, value: float) -> None:
    least, most, meaning = RANGES[name]
    if not least <= value <= most:
        start = "above 0" if 0 < least < 1 else f"from {least:,.0f}"
        hint = f" For {value:g}%, write {value / 100:g}." if most == 1 < value <= 100 else ""
        raise TollgraphError(
            f"{flag(name)} is {value:g}, but it is {meaning}, which runs {start} up to {most:,.0f}.{hint}"
        )


@dataclass(frozen=True)
class Assumptions:
    r: float | None = None
    rho: float | None = None
    alpha_in: float | None = None
    f_in: float | None = None
    r_in: float | None = None
    w: float | None = None
    theta: float | None = None
    q: float | None = None
    kappa: float | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None:
                check_range(name, value)

    def require_for_numbers(self) -> None:
        for name, needed in _NEEDS.items():
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise TollgraphError(f"{flag(name)} needs {flag(needed)} too: {RANGES[needed][2]}.")

    def require_for_traces(self) -> None:
        for name in _INPUT:
            if getattr(self, name) is not None:
                raise TollgraphError(f"Traces give their own {flag(name)}. Use it with --alpha, --f and --r.")

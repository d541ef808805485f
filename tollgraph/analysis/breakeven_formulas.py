"""The break-even algebra of "The Coordination Tax and the Heterogeneity Dividend" (arXiv 2610.37700).

α is output over the baseline's, f the share of it on other models, and r their price over the baseline's.
"""

from tollgraph.analysis.results import Number, Result
from tollgraph.model.rounding import to_digits

_TABLE_ALPHAS = (1.25, 1.5, 2, 3, 5, 10)
_TABLE_PRICES = (0.025, 0.1, 0.2, 0.5)


class InputForm(Result):
    """The cost ratio with input. `rho` is input's share of the baseline's cost."""

    rho: Number
    alpha: Number
    f: Number
    r: Number | None
    input_ratio: Number
    cost_ratio: Number
    f_star: Number | None  # with input as it is


class Latency(Result):
    """`w` is the other models' time per output token over the baseline's; `theta` the fixed overhead."""

    w: Number | None
    theta: Number | None
    ratio: Number | None
    f_star: Number | None
    feasible: bool | None
    faster: bool | None


class Misrouting(Result):
    """A share `q` of the cheap work is misrouted, and costs `kappa` times the strong model's price."""

    q: Number
    kappa: Number
    observed: bool
    alpha: Number  # these three are without the escalated calls
    f: Number
    r: Number
    output_cost_ratio: Number
    f_star: Number | None
    feasible: bool
    q_limit: Number | None  # at which the cheaper models save nothing


class Cell(Result):
    alpha: Number
    r: Number
    f_star: Number | None


def blend(alpha: float, f: float, r: float | None) -> float:
    """The output cost ratio. With f = 0, r need not exist."""
    return alpha * (1 - f + f * (r or 0))


def f_star(alpha: float, r: float | None, room: float = 1) -> float | None:
    """The least f at which `blend` is within `room`. Over 1 is out of reach; None where f does not help."""
    if alpha <= room:
        return 0
    return (alpha - room) / (alpha * (1 - r)) if r is not None and r < 1 and alpha else None


def is_feasible(alpha: float, r: float | None, room: float = 1) -> bool | None:
    """Whether some f brings `blend` under `room`."""
    if alpha < room:
        return True
    return None if r is None else round(alpha * r - room, 12) < 0


def with_input(
    alpha: float, f: float, r: float | None, rho: float, alpha_in: float, f_in: float, r_in: float | None
) -> InputForm:
    input_ratio = blend(alpha_in, f_in, r_in)
    room = (1 - rho * input_ratio) / (1 - rho) if rho < 1 else None
    return InputForm(
        rho=rho,
        alpha=alpha_in,
        f=f_in,
        r=r_in,
        input_ratio=input_ratio,
        cost_ratio=rho * input_ratio + (1 - rho) * blend(alpha, f, r),
        f_star=None if room is None else f_star(alpha, r, room),
    )


def latency(alpha: float, f: float, w: float | None, theta: float | None) -> Latency:
    if theta is None or (w is None and f):
        return Latency(w=w, theta=theta, ratio=None, f_star=None, feasible=None, faster=None)
    ratio = blend(alpha, f, w) + theta
    return Latency(
        w=w,
        theta=theta,
        ratio=ratio,
        f_star=f_star(alpha, w, 1 - theta),
        feasible=is_feasible(alpha, w, 1 - theta),
        faster=round(ratio, 9) < 1,
    )


def misrouting(alpha: float, f: float, r: float, q: float, kappa: float | None, observed: bool) -> Misrouting:
    """By default, misrouted work is paid for on the cheap model and once more on the strong one."""
    kappa = 1 + r if kappa is None else kappa
    effective = r + q * (kappa - r)
    return Misrouting(
        q=q,
        kappa=kappa,
        observed=observed,
        alpha=alpha,
        f=f,
        r=r,
        output_cost_ratio=blend(alpha, f, effective),
        f_star=f_star(alpha, effective),
        feasible=bool(is_feasible(alpha, effective)),
        q_limit=(1 - r) / (kappa - r) if r < 1 <= kappa else None,
    )


def table(alpha: float | None, r: float | None) -> list[Cell]:
    """f* at round values, and at these."""
    alphas = sorted({*_TABLE_ALPHAS, *([to_digits(alpha, 3)] if alpha else [])})
    prices = sorted({*_TABLE_PRICES, *([] if r is None else [to_digits(r, 3)])})
    return [Cell(alpha=a, r=price, f_star=f_star(a, price)) for a in alphas for price in prices]

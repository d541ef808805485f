"""Rounding for figures that are known only roughly."""


def to_digits(value: float, digits: int) -> float:
    """Keeps so many significant digits: 8,140 to two is 8,100."""
    return float(f"{value:.{digits}g}")

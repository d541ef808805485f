"""The errors of enforced contracts and caps. As RuntimeErrors, LangGraph's retry policy leaves them alone."""

from tollgraph.tracer.guard import Enforced


class ContractViolation(Enforced, RuntimeError):
    def __init__(self, edge: str, codes: list[str]) -> None:
        super().__init__(edge, codes)
        self.edge = edge
        self.codes = codes

    def __str__(self) -> str:
        return f"{self.edge} broke its contract: {', '.join(self.codes)}."


class CapExceeded(Enforced, RuntimeError):
    """`cap` is "cost_usd", "calls", "rounds" or "repeats"."""

    def __init__(self, cap: str, limit: float, used: float) -> None:
        super().__init__(cap, limit, used)
        self.cap = cap
        self.limit = limit
        self.used = used

    def __str__(self) -> str:
        if self.cap == "cost_usd":
            return f"The request has spent ${_plain(self.used)}, and its cap is ${_plain(self.limit)}."
        if self.cap == "repeats":
            return (
                f"An agent has made the same tool call {self.used:,.0f} times with the same result, "
                f"and its cap is {self.limit:,.0f}."
            )
        return f"The request has used {self.used:,.0f} {self.cap}, and its cap is {self.limit:,.0f}."


def _plain(usd: float) -> str:
    return f"{usd:.8f}".rstrip("0").rstrip(".")

"""An edge of the agent graph, and the three ways in which it is written."""

from collections.abc import Iterable
from typing import NamedTuple


class Edge(NamedTuple):
    caller: str
    callee: str

    def __str__(self) -> str:
        """As in the config and in JSON."""
        return f"{self.caller} -> {self.callee}"

    @property
    def option(self) -> str:
        """As on the command line, where > would need quotes."""
        return f"{self.caller}:{self.callee}"

    @property
    def label(self) -> str:
        """As on a screen."""
        return self.caller if self.caller == self.callee == "(unattributed)" else " → ".join(self)

    @staticmethod
    def has_arrow(text: str) -> bool:
        """Whether text that could also name a class is an edge. A class may have a colon in its name."""
        return "->" in text or "→" in text

    @classmethod
    def parse(cls, text: str) -> "Edge":
        parts = text.replace("→", "->").split("->" if cls.has_arrow(text) else ":")
        ends = [part.strip() for part in parts]
        if len(ends) != 2 or not all(ends):
            raise ValueError('an edge is written "caller -> callee"')
        return cls(*ends)

    @staticmethod
    def find(text: str, edges: Iterable["Edge"]) -> "Edge | None":
        """The edge that the text names. Unlike `parse`, it copes with a colon or an arrow in an agent's name."""
        joiners = (":", " -> ", "->", " → ", "→")
        return next((edge for edge in edges if any(joiner.join(edge) == text for joiner in joiners)), None)

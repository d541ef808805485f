"""What came up while reading one input, in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field

from tollgraph.model.errors import shown

MAX_PROBLEMS = 10
_MAX_DISTINCT = 200


@dataclass
class Notes:
    name: str
    unit: str = "line"  # what `line` counts
    line: int = 0
    skipped: int = 0
    doubted: int = 0
    problems: list[tuple[int, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    spans: int = 0
    calls: int = 0
    has_usage: bool = False
    described: int = 0  # spans that went into `contents`
    # Set when the input is traces, even if none could be read.
    recognised: bool = False
    # A session may well have ended before its first call.
    is_transcript: bool = False
    # On the files that were read with this one.
    companions: list["Notes"] = field(default_factory=list)
    # What it is instead, as the rest of a sentence.
    instead: str | None = None
    # Why the bytes ended early. Decompression runs ahead of `line`, so this has no place.
    broken: str | None = None
    formats: Counter[str] = field(default_factory=Counter)
    # For an input with no calls: what it holds instead, by kind.
    contents: dict[str, Counter[str]] = field(default_factory=dict)

    def place(self, line: int | None = None) -> str:
        line = self.line if line is None else line
        return f"{self.name}, {self.unit} {line:,}" if line else self.name

    def skip(self, reason: str) -> None:
        self.skipped += 1
        self._add_problem(self.line, reason)

    def doubt(self, reason: str) -> None:
        """A value was refused, and its span kept."""
        self.doubted += 1
        self._add_problem(self.line, f"{reason}, so it counts as unknown")

    def _add_problem(self, line: int, reason: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append((line, shown(reason, 300)))

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def saw(self, kind: str, name: object, count: int = 1) -> None:
        counts, text = self.contents.setdefault(kind, Counter()), shown(name)
        if name and (text in counts or len(counts) < _MAX_DISTINCT):
            counts[text] += count

    def extend(self, later: "Notes") -> None:
        """Add the notes on the next piece of the same input, whose lines count from its own start."""
        for line, reason in later.problems:
            self._add_problem(self.line + line, reason)
        for text in later.remarks:
            self.remark(text)
        for kind, counts in later.contents.items():
            for name, count in counts.items():
                self.saw(kind, name, count)
        self.unit = later.unit
        self.line += later.line
        self.skipped += later.skipped
        self.doubted += later.doubted
        self.spans += later.spans
        self.calls += later.calls
        self.has_usage |= later.has_usage
        self.recognised |= later.recognised
        self.is_transcript |= later.is_transcript
        self.companions += later.companions
        self.instead, self.broken = later.instead, later.broken
        self.formats += later.formats

    def describe_contents(self) -> str:
        parts = []
        for kind, counts in self.contents.items():
            if names := ", ".join(name for name, _ in counts.most_common(5)):
                parts.append(f"{kind} {names} and more" if len(counts) > 5 else f"{kind} {names}")
        return "; ".join(parts)

    def located_problems(self) -> list[str]:
        sentences = [f"{self.place(line)}: {reason}." for line, reason in sorted(self.problems)]
        if more := self.skipped + self.doubted - len(self.problems):
            sentences.append(f"{self.name} has {more:,} more such {'problems' if more > 1 else 'problem'}.")
        if self.broken:
            sentences.append(f"{self.name}: {self.broken}.")
        return sentences

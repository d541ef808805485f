"""Importing OTLP JSON on all cores against `json.loads` over the same lines on one, for each kind of file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import prompt_text, wire
from benchmarks.figures import Figure
from benchmarks.generate import Ledger
from benchmarks.processes import probe
from benchmarks.reporting import checked_report


def _lines(batches: Iterable[list[wire.Row]]) -> Iterator[bytes]:
    return (wire.as_json(rows) + b"\n" for rows in batches)


def _document(batches: Iterable[list[wire.Row]]) -> Iterator[bytes]:
    """One export request on one line, with a resource for each batch."""
    opening, closing = b'{"resourceSpans":[', b"]}"
    for number, request in enumerate(map(wire.as_json, batches)):
        yield (b"," if number else opening) + request.removeprefix(opening).removesuffix(closing)
    yield closing


def _lines_with_text(dialect: prompt_text.Dialect, batches: Iterable[list[wire.Row]]) -> Iterator[bytes]:
    return _lines(wire.with_text(batches, dialect))


# What the file holds → how many spans, and how they are written.
KINDS: dict[str, tuple[int, Callable[[Iterable[list[wire.Row]]], Iterator[bytes]]]] = {
    "GenAI lines": (250_000, _lines),
    "One document": (50_000, _document),
    "GenAI lines with text": (15_000, partial(_lines_with_text, prompt_text.as_genai)),
    "OpenInference lines with text": (15_000, partial(_lines_with_text, prompt_text.as_openinference)),
}


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    for number, (kind, (spans, written)) in enumerate(KINDS.items()):
        folder, ledger = scratch / str(number), Ledger()
        folder.mkdir()
        file = folder / "spans.json"
        with file.open("wb") as out:
            out.writelines(written(wire.batches(spans // 10 if quick else spans, ledger)))
        runs = [probe("import_", file, folder / str(run), folder=folder) for run in range(1 if quick else 3)]
        checked_report(folder / "0", ledger)
        ratios = {
            unit: median(ours[unit] / parsing[unit] for parsing, ours in runs)
            for unit in ("seconds", "cpu_s")
        }
        rate = ledger.spans / median(ours["seconds"] for _, ours in runs)
        yield Figure(
            f"{kind}: {ledger.spans:,} spans, {file.stat().st_size / 1e6:.0f} MB ÷ `json.loads`",
            ratios["seconds"],
            f"{round(rate, -2):,.0f} spans/s; {ratios['cpu_s']:.2f}× its CPU",
            at_most=1,
        )
        file.unlink()

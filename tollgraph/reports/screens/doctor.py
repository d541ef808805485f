"""`tollgraph doctor`."""

from tollgraph.analysis.bill.doctor import Checkup
from tollgraph.analysis.gaps import counted
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import count, percent


def _answer(checkup: Checkup) -> list[str]:
    if not checkup.spans:
        return ["There are no traces to check yet."]
    seen = " · ".join(
        map(counted, (checkup.spans, checkup.requests, checkup.calls), ("span", "request", "call"))
    )
    if not checkup.calls:
        return ["No model call was found: add an instrumentation for the model's client.", seen]
    problems = len(checkup.gaps) + len(checkup.warnings)
    if not problems:
        return ["No gap was found: every call has usage, a price and an agent.", seen]
    return [
        f"The data has {counted(problems, 'gap')}; {percent(checkup.priced_share)} of calls have a known cost.",
        seen,
    ]


def doctor_screen(checkup: Checkup) -> Document:
    merged = {
        "came more than once": checkup.repeated_spans,
        "described a call again": checkup.merged_descriptions,
    }
    once = [f"{counted(spans, 'span')} {how}." for how, spans in merged.items() if spans]
    installed = [
        [library.name, library.version, "yes" if library.instrumented else f"no: {library.problem}"]
        for library in checkup.libraries
        if library.version
    ]
    absent = ", ".join(library.name for library in checkup.libraries if not library.version)
    return [
        Paragraph(_answer(checkup), lead=True),
        *(Labelled([("Gap", [gap.problem]), ("Fix", [gap.fix])]) for gap in checkup.gaps),
        Labelled([("Files", checkup.warnings), ("Merged", once)]),
        Table(
            ["Dialect", "Spans", "Model spans"],
            "lrr",
            [[d.name, count(d.spans), count(d.call_spans)] for d in checkup.dialects],
        ),
        Table(["Library", "Version", "Traced by instrument()"], "llw", installed),
        Labelled([("Notes", [f"Not installed here: {absent}."] if absent else [])]),
    ]

"""One request as a bounded list of rows: a row for each call, and for each run that made none."""

from tollgraph.analysis.bill.request import CallDetail, RequestDetail, RunDetail, request_detail
from tollgraph.analysis.page.trimmed_graph import amount_of, measure_of, sum_of
from tollgraph.analysis.results import Figures, Result
from tollgraph.profiles.profile import Profile

MOST_ROWS = 40


class TimelineRow(Result):
    run: RunDetail  # without its calls
    call: CallDetail | None

    @property
    def figures(self) -> Figures:
        return self.call or self.run


class Timeline(Result):
    kind: str
    request: RequestDetail  # without its runs
    rows: list[TimelineRow]
    folded_rows: int
    folded_cost_usd: float | None


def timeline(profile: Profile, kind: str) -> Timeline:
    """`kind` is "typical" or "costliest". A long request keeps its costliest rows, in their order."""
    request = request_detail(profile, kind, runs_only=True)
    rows = []
    for run in request.runs:
        bare = run.model_copy(update={"own_calls": []})
        rows += [TimelineRow(run=bare, call=call) for call in run.own_calls] or [
            TimelineRow(run=bare, call=None)
        ]
    measure = measure_of(request)
    ranked = sorted(range(len(rows)), key=lambda index: -(amount_of(rows[index].figures, measure) or 0))
    rest = [rows[index].figures for index in ranked[MOST_ROWS:]]
    return Timeline(
        kind=kind,
        request=request.model_copy(update={"runs": []}),
        rows=[rows[index] for index in sorted(ranked[:MOST_ROWS])],
        folded_rows=len(rest),
        folded_cost_usd=sum_of(rest, "cost"),
    )

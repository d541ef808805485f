import re

import pytest

from tests.support.graphs import agent, call, profile_of, trace
from tollgraph.analysis.bill.report import build_report
from tollgraph.analysis.breakeven.verdict import breakeven
from tollgraph.analysis.page.contents import build_page
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.html.page import to_html
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.report import report_screen


def test_split_requests_are_said_first_and_get_no_multiple(tmp_path):
    pieces = [trace(agent("lead", call(model=model))) for model in ("large", "small", "small", "small")]
    profile = profile_of(tmp_path, *pieces)
    report = build_report(profile)
    markdown, html = to_markdown(report_screen(report)), to_html(build_page(profile, report))
    first, second = markdown.splitlines()[:2]
    assert first.startswith("**The requests look split") and "tollgraph.request()" in second
    assert html.split("<h1", 1)[1].partition(">")[2].startswith("The requests look split")
    assert not re.search(r"\d× a single call", markdown + html)
    assert (report.requests_are_split, report.baseline.low) == (True, None)
    with pytest.raises(TollgraphError, match="look split"):
        breakeven(profile)
